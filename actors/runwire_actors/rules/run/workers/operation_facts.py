"""What the few operations that need something from the store have read for them."""

from collections.abc import Iterator

from msgspec import Struct

from runwire_actors.records.types import MessagePlace
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import live_data
from runwire_actors.rules.run.workers import memory
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import Data


class OperationFacts(Struct):
    """What was read for one batch."""

    ancestors: Ancestors = ()
    """For an approval in a child, since a run above it may have remembered that approval."""
    finished: dict[str, live_data.FinishedMessage] = {}
    """The finished messages in which a part is to be replaced, by id."""
    coverage: dict[ops.Compact, memory.Coverage | None] = {}
    """What each summary covers."""
    last_checkpoint_key: str | None = None
    """For a checkpoint that overwrites the agent's last."""


def are_needed(run: LoadedRun, batch: w.Operate) -> bool:
    """Whether a batch needs anything read. Nearly all need nothing, and are decided at once."""
    reads_memory = any(type(each) is ops.Compact or _overwrites(each) for each in batch.operations)
    return reads_memory or _asks_approval_in_child(run, batch) or any(_finished_holders(run, batch))


async def read(store: RunStore, batch: w.Operate) -> OperationFacts | None:
    if not store.run.exists:
        return None
    facts = OperationFacts()
    if _asks_approval_in_child(store.run, batch):
        facts.ancestors = await store.ancestors()
    for holder in set(_finished_holders(store.run, batch)):
        facts.finished[holder.id] = await live_data.read_finished(store, holder)
    for operation in batch.operations:
        if isinstance(operation, ops.Compact):
            facts.coverage[operation] = await memory.read_coverage(store, operation)
    if any(map(_overwrites, batch.operations)) and (turn := store.run.turns.get(batch.job)):
        facts.last_checkpoint_key = await memory.read_last_checkpoint_key(store, turn.agent)
    return facts


def _overwrites(operation: ops.Operation) -> bool:
    return type(operation) is ops.SaveCheckpoint and operation.overwrites


def _asks_approval_in_child(run: LoadedRun, batch: w.Operate) -> bool:
    approvals = ops.RequestApproval, ops.AskApproval
    return run.parent is not None and any(type(operation) in approvals for operation in batch.operations)


def _finished_holders(run: LoadedRun, batch: w.Operate) -> Iterator[MessagePlace]:
    for operation in batch.operations if run.live_data else ():
        part = operation.part if isinstance(operation, ops.AddPart) else None
        if isinstance(part, Data) and (holder := live_data.finished_holder(run, batch.job, part)):
            yield holder
