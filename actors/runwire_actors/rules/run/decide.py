"""One step of a run: `read_facts`, then `decide`. The run's actor and the rules' tests both call these.

`decide` applies the message's rule from `table.py`. A rule does only its own part, such as ending a turn.
What follows from any change is then done in one place, `_conclude`, in the same step: the next agent starts,
the queue is promoted, the parent and the list of runs are told, and the changed records are stored.

Nearly all steps only add deltas, from which nothing follows. `decide_write` is the short way for those.
"""

from collections.abc import Iterable
from typing import Any

from runwire_actors.records import keys
from runwire_actors.records.store import Put
from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.decision import Decision, Now
from runwire_actors.rules.run.jobs import fence, holding, questions
from runwire_actors.rules.run.lifecycle import listing, marks, restoring
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.sub_agents import status
from runwire_actors.rules.run.table import RUN_TABLE, CommandRow
from runwire_actors.rules.run.transcript import messages
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.users import permissions
from runwire_actors.rules.run.workers import writing
from runwire_protocol.commands import Query, Request
from runwire_protocol.errors import RunwireError
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Write


def not_found(run: LoadedRun) -> RunwireError:
    return RunwireError("not_found", f"There is no run {run.id!r} in this space. Create it first.")


def _lacks_run(run: LoadedRun, row: CommandRow[Any, Any]) -> bool:
    """Whether a message is for a run that does not exist, and has a rule that needs one."""
    return not (run.exists or row.creates_run or row.without_run)


async def read_facts(store: RunStore, message: Any) -> Any:
    """Read what the message's row says that it needs, or give None if it needs nothing."""
    row = RUN_TABLE[type(message)]
    if row.reads is None or not row.reads_if(store.run, message) or _lacks_run(store.run, row):
        return None
    return await row.reads(store, message)


def decide(
    run: LoadedRun, message: Any, now: Now, facts: Any = None, *, along_with: Iterable[Any] = ()
) -> tuple[Any, Decision]:
    """Apply one request, notice or signal to a run, and give the reply and all that the message causes.

    A refusal is raised as a `RunwireError`, and has changed nothing. `along_with` are later notices of the
    same type, which need no facts, to be applied in the same step.
    """
    row = RUN_TABLE[type(message)]
    rule: Any = row.rule
    existed = run.exists
    if not existed and _lacks_run(run, row):
        if isinstance(message, Request):
            raise not_found(run)
        return None, Decision()
    if rule is None:
        return facts, Decision()

    run.now = now
    run.author = getattr(message, "author", None) or now.caller.author
    _check_caller(run, row, message, facts)
    was_unfinished = existed and run.unfinished
    try:
        reply = rule(run, message, facts) if row.reads else rule(run, message)
    except RunwireError as error:
        if run.changed_records or run.decision.events or run.decision.changes or run.decision.logged:
            raise AssertionError("A rule changed the run and then refused") from error
        raise
    for notice in along_with:
        rule(run, notice)

    if (existed or run.exists) and not isinstance(message, Query):
        _conclude(run, was_unfinished)
    return reply, run.take_decision()


def _check_caller(run: LoadedRun, row: CommandRow[Any, Any], message: Any, facts: Any) -> None:
    """Refuse a message that goes beyond the limits that came with it."""
    caller = run.now.caller
    if caller.only_repeat:
        permissions.check_is_repeat(facts)
    if caller.agents is not None:
        permissions.check_agents(run, row.needs_agents(run, message, facts))
    if caller.workload and row.workload:
        permissions.check_workload(run, row.workload(run, message, facts))


def decide_write(run: LoadedRun, write: Write, now: Now) -> Decision | None:
    """Apply a write that is its turn's next batch. For any other, change nothing and give None.

    Such a write then comes again through `decide`, where `writing.write` ignores or refuses it.
    """
    turn = fence.job_of(run, write)
    if type(turn) is not TurnRecord or write.number != turn.batch + 1:
        return None
    run.now = now
    writing.add_deltas(run, turn, write)
    if run.changed_records:  # it has opened a message, or ended the turn
        _conclude(run, was_unfinished=True)
    return run.take_decision()


def _conclude(run: LoadedRun, was_unfinished: bool) -> None:
    """Bring up to date all that follows from what a rule has done, and add the changes to the decision."""
    if run.exists:
        if run.now.restored:
            restoring.halt(run)
        exchanges.advance(run)
        questions.show_waiting(run)
        messages.page_out(run)
        status.tell_parent(run)
    listing.update_row(run)
    listing.mark_unfinished(run, was_unfinished)
    _store_changed_records(run)
    if run.exists:
        marks.update(run)
        _store_head(run)
    else:
        run.erase_under(keys.STATE_PREFIX)
        marks.mark_absent(run, is_deleted=True)
        run.clear()


def _store_changed_records(run: LoadedRun) -> None:
    """Store or erase each record that the step has saved or dropped, and signal each such job's new state."""
    for number, (record, exists) in run.changed_records.items():
        if isinstance(record, TurnRecord | CallRecord):
            run.decision.signals.append(holding.dispatcher_signal(run, record))
        if exists:
            run.put(keys.state(number), record)
        else:
            run.erase(keys.state(number))
    run.changed_records.clear()


def _store_head(run: LoadedRun) -> None:
    head = pack(run.head)
    if head != run.stored_head:
        run.stored_head = head
        run.decision.changes.append(Put(run.topic, keys.HEAD, head))
