"""`why`: for each unfinished thing in a run, what it waits for, who holds it, and until when."""

from collections.abc import Iterator

from runwire_actors.records import keys
from runwire_actors.records.types import CallRecord, PendingRecord, RoundRecord, TurnRecord
from runwire_actors.rules.run.state import call_states, turn_states
from runwire_actors.rules.run.state.loaded_run import IMPORT_ID, LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_protocol.commands import Query, ToRun, Why
from runwire_protocol.state import Wait

_ALL = 2**30

_HELD_TURN_WAITS_FOR = {
    "spawning": "the agent to start",
    "running": "the agent's next write",
    "waiting": "a free slot",
}


class WaitForWorker(Wait, frozen=True):
    """The wait of a job that needs a worker. The dispatcher knows why it has none, and fills that in."""


class FindQueues(ToRun[tuple[str, ...]], Query, frozen=True, tag="find_queues"):
    """Asks which children in this run's tree have pending entries and no turn.

    They may be out of memory, and `why` must ask them too.
    """


async def find_queues(store: RunStore, query: FindQueues) -> tuple[str, ...]:
    prefix = keys.descendants_prefix(query.run)
    rows = await store.reads.scan(store.run.space, keys.QUEUES, prefix, prefix + keys.END, limit=_ALL)
    return tuple(id for id, _ in rows)


def why(run: LoadedRun, query: Why) -> tuple[Wait, ...]:
    """List this run's own waits. The runtime adds those of the runs below it."""
    return tuple(_waits(run))


def _waits(run: LoadedRun) -> Iterator[Wait]:
    for turn in run.turns.values():
        if turn.live:
            yield _turn_wait(run, turn)
    for round in run.rounds.values():
        yield from _round_waits(run, round)
    for question in run.questions.values():
        if question.job:
            yield Wait(run.id, "question", question.id, "a person's answer", part_of=question.job)
    for entry in run.entries.values():
        waits_for = _entry_waits_for(run, entry)
        yield Wait(run.id, "pending", entry.id, waits_for, name=entry.kind, part_of=entry.round)
    if opened := run.head.open_import:
        yield Wait(run.id, "import", opened.id, "its next messages", deadline=_deadline(run, IMPORT_ID))


def _turn_wait(run: LoadedRun, turn: TurnRecord) -> Wait:
    if blockers := turn_states.blockers(run, turn):
        waits_for = " and ".join(blocker.value for blocker in blockers)
        return Wait(run.id, "turn", turn.id, waits_for, turn.holder, name=turn.agent)
    if turn.holder is None:
        return WaitForWorker(run.id, "turn", turn.id, "a worker", name=turn.agent)
    waits_for = "its resource to open" if turn.shown().awaits_resource else _HELD_TURN_WAITS_FOR[turn.state]
    return Wait(run.id, "turn", turn.id, waits_for, turn.holder, _deadline(run, turn.id), turn.agent)


def _round_waits(run: LoadedRun, round: RoundRecord) -> Iterator[Wait]:
    """Give the wait of a round, and then that of each of its calls that has no result."""
    unfinished = [run.calls[id] for id in round.calls if run.calls[id].live]
    waits_for = f"{len(unfinished)} of {len(round.calls)} results"
    yield Wait(run.id, "round", round.id, waits_for, part_of=round.turn)
    for call in unfinished:
        yield _call_wait(run, call)


def _call_wait(run: LoadedRun, call: CallRecord) -> Wait:
    state = call_states.state_of(run, call)
    if state is call_states.QUEUED:
        return WaitForWorker(run.id, "call", call.id, "a worker", name=call.part.name, part_of=call.round)
    job = run.turn_of(call) if run.is_reported(call) else call
    if state in (call_states.ASKING, call_states.REPORTED_ASKING):
        waits_for = "a person's approval"
    elif job.id in run.waits_for_person:
        waits_for = "a person's answer below it"
    elif state is call_states.HELD:
        waits_for = "its agent to start it" if job.holder else "a worker"
    elif call.on_screen:
        waits_for = "its screen's result" if call.claimant else "a screen to claim it"
    else:
        waits_for = "the tool's result"
    return Wait(
        run.id, "call", call.id, waits_for, job.holder, _deadline(run, call.id), call.part.name, call.round
    )


def _entry_waits_for(run: LoadedRun, entry: PendingRecord) -> str:
    if entry.round:
        return "the rest of its round"
    if run.head.held or not entry.prompt:
        return "a person's next send"
    return "the agent to take it, or the exchange to end" if entry.steer else "the exchange to end"


def _deadline(run: LoadedRun, job: str) -> float | None:
    """A job's deadline in Unix seconds, or None if it has none or its timeout is paused."""
    return run.now.wall + run.deadlines[job] - run.now.up if job in run.deadlines else None
