"""Waking: rebuilding a run in memory from the store.

Waking reads the run's state records, its recent messages, and the deltas of any streaming message, never its
whole history. It builds what views see by the same events as the rules do, and then throws those events away:
the run has a new epoch, so every view takes a snapshot.
"""

from functools import partial
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from runwire_actors.records import keys
from runwire_actors.records import types as r
from runwire_actors.records.appends import AppendLog
from runwire_actors.records.messages import deltas_in
from runwire_actors.records.signals import SignalFromRun, WakeUp
from runwire_actors.rules.decision import Decision, Now
from runwire_actors.rules.run.jobs import children, deadlines, holding, questions
from runwire_actors.rules.run.lifecycle import creating
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.buffer import Buffer
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.tools import remembered_approvals
from runwire_actors.rules.run.transcript import messages, pending, streaming
from runwire_protocol import events as e
from runwire_protocol.state import CallState, Message
from runwire_protocol.wire import pack


class StoredRun(Struct, frozen=True):
    """What waking reads of a run."""

    records: list[r.Record]
    """The state records, the head first. There are none if the run does not exist."""
    recent_messages: list[Message]
    delta_records: dict[str, list[bytes]]
    """The records of each streaming message, by the id of its turn."""


async def read_stored_run(store: RunStore, append_log: AppendLog) -> StoredRun:
    records = [record async for record in store.scan(keys.state, r.AnyRecord)]
    if not records:
        return StoredRun([], [], {})
    head = records[0]
    store.cuts = head.cuts
    delta_records = {}
    for turn in records:
        if isinstance(turn, r.TurnRecord) and turn.open_message:
            delta_records[turn.id] = await _read_delta_records(store, append_log, turn)
    recent = await store.recent_messages(keys.LAST_NUMBER, store.run.limits.snapshot_bytes)
    return StoredRun(records, recent, delta_records)


async def _read_delta_records(store: RunStore, append_log: AppendLog, turn: r.TurnRecord) -> list[bytes]:
    key_of = partial(keys.delta, turn.id)
    values = [value async for value in store.scan(key_of, None)]
    return [
        append_log.whole(store.run.space, store.run.topic, key_of(number), value)
        for number, value in enumerate(values, turn.first_delta_record)
    ]


def wake(run: LoadedRun, now: Now, stored: StoredRun) -> list[SignalFromRun]:
    """Fill an empty `LoadedRun` from what was read, and give the dispatcher's signals for its live jobs."""
    run.now = now
    for record in stored.records:
        _load_record(run, record)
    if not run.exists:
        return []
    _load_messages(run, stored)
    questions.show_waiting(run)
    messages.page_out(run)
    _restart_deadlines(run)
    run.decision = Decision()
    run.changed_records.clear()
    run.stored_head = pack(run.head)
    jobs: list[r.TurnRecord | r.CallRecord] = [*run.turns.values(), *run.calls.values()]
    return [holding.dispatcher_signal(run, job) for job in jobs if job.live]


def _load_record(run: LoadedRun, record: r.Record) -> None:
    if isinstance(record, r.RunHead):
        _load_head(run, record)
        return
    run.save(record)
    match record:
        case r.TurnRecord(silent=False):
            run.emit(e.TurnChanged(record.shown()))
        case r.CallRecord(live=True):
            run.emit(e.CallChanged(CallState(record.id, record.part.name)))
        case r.PendingRecord():
            pending.show(run, record)
        case r.QuestionRecord():
            questions.track(run, record)
        case r.ChildRecord():
            children.track(run, record)


def _load_head(run: LoadedRun, head: r.RunHead) -> None:
    creating.install_head(run, head)
    run.emit(e.RunStopped(head.generation))  # the event that sets the generation and nothing else
    run.emit(e.QueueHeld(head.held))
    run.emit(e.UsageChanged(head.usage))
    remembered_approvals.set_allowed(run, head.allowed)


def _load_messages(run: LoadedRun, stored: StoredRun) -> None:
    """Load the recent messages, any streaming message that is older than those, and then the deltas."""
    writing_turns = [turn for turn in run.turns.values() if turn.open_message]
    recent = {message.id: message for message in stored.recent_messages}
    for turn in writing_turns:
        message = turn.message_with()
        if not turn.silent and message.id not in recent:
            run.emit(e.MessageAdded(message))
    for message in recent.values():
        run.emit(e.MessageAdded(message))
    for turn in writing_turns:
        records = stored.delta_records[turn.id]
        buffer = run.buffers[turn.id] = Buffer()
        buffer.record_count = len(records)
        for delta in chain.from_iterable(map(deltas_in, records)):
            streaming.add_to_buffer(run, turn, delta.addition, streaming.size_added(delta.addition))
            turn.batch = max(turn.batch, delta.batch)


def _restart_deadlines(run: LoadedRun) -> None:
    for turn in run.turns.values():
        if turn.holder:
            deadlines.start(run, turn)
    for call in run.calls.values():
        if call_states.state_of(run, call) in (call_states.RUNNING, call_states.REPORTED):
            deadlines.start(run, call, call.used_s)


class HeldJob(NamedTuple):
    """An attempt at a turn or a call, and the id of the worker that has claimed it."""

    id: str
    attempt: int
    holder: str


def list_held_jobs(run: LoadedRun, signal: WakeUp) -> tuple[HeldJob, ...]:
    """Tell recovery which jobs workers hold, so that it can take back those of workers that are gone."""
    jobs = (*run.calls.values(), *run.turns.values())
    return tuple(HeldJob(job.id, job.attempt, job.holder) for job in jobs if job.holder)
