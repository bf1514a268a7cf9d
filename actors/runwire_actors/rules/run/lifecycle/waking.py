"""Waking: rebuilding a run in memory from the store.

Waking reads the run's state records, its recent messages, and the deltas of any streaming message, never its
whole history. It builds what views see by the same events as the rules do, and then throws those events away:
the run has a new epoch, so every view takes a snapshot.
"""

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
from runwire_actors.rules.run.lifecycle import creating, marks
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.buffer import Buffer
from runwire_actors.rules.run.state.details import for_views
from runwire_actors.rules.run.state.loaded_run import IMPORT_ID, LoadedRun
from runwire_actors.rules.run.state.run_records import RunRecords
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_actors.rules.run.tools import remembered_approvals, screen_offers
from runwire_actors.rules.run.transcript import drafts, live_data, messages, pending, streaming
from runwire_protocol import events as e
from runwire_protocol.content.parts import Data
from runwire_protocol.state import Message
from runwire_protocol.wire import decoder, pack


class StoredStream(NamedTuple):
    """A streaming message's records of deltas, and the latest value of each of its parts that has an id."""

    delta_records: list[bytes]
    live_data: list[Data]


class StoredRun(Struct, frozen=True):
    """What waking reads of a run."""

    records: list[r.Record] = []
    """The state records, the head first. There are none if the run does not exist."""
    messages: list[Message] = []
    """The recent messages, after any streaming message that is older than those."""
    streams: dict[str, StoredStream] = {}
    """What is stored of each streaming message, by the id of its turn."""
    versions_ahead: int = 0
    overdue: int = 0
    """How many of `messages` are older than the recent ones, and there only because they are streaming."""


async def read_stored_run(store: RunStore, append_log: AppendLog) -> StoredRun:
    bounds = keys.state(0), keys.state(keys.LAST_NUMBER)
    records = [record async for record in store.values(*bounds, r.AnyRecord)]
    if not records:
        return StoredRun()
    limits = store.run.limits
    transcript = StoredTranscript(store.reads, store.space, store.run_id, records[0])
    streams = {}
    for turn in records:
        if isinstance(turn, r.TurnRecord) and turn.open_message:
            streams[turn.id] = await _read_stream(transcript, append_log, turn)

    recent = await transcript.recent(limits, limits.snapshot_bytes)
    older = []
    for turn in records:
        is_shown = isinstance(turn, r.TurnRecord) and turn.open_message and not turn.silent
        if is_shown and turn.open_message.ordinal < recent[0].ordinal:
            older.append(await transcript.message_at(turn.open_message.ordinal))
    messages = [for_views(each.message, limits) for each in sorted(filter(None, older))]
    messages += [each.message for each in recent]
    versions_ahead = 0 if transcript.is_plain else await transcript.versions_ahead()
    return StoredRun(records, messages, streams, versions_ahead, len(older))


async def _read_stream(records: RunRecords, append_log: AppendLog, turn: r.TurnRecord) -> StoredStream:
    stream = StoredStream([], [])
    prefix = keys.delta_prefix(turn.id)
    async for key, value in records.scan(prefix, prefix + keys.END):
        if key < keys.live_data(turn.id, 0):
            stream.delta_records.append(append_log.whole(records.space, records.topic, key, value))
        else:
            stream.live_data.append(decoder(Data).decode(value))
    return stream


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
    run.stored_marks = marks.needed(run)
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
            screen_offers.show(run, record)
        case r.DraftRecord():
            drafts.show(run, record.stretch)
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
    messages.show_added(run, stored.messages)
    run.window.overdue = {message.id for message in stored.messages[: stored.overdue]}
    run.versions_ahead = stored.versions_ahead
    for turn_id, stream in stored.streams.items():
        turn = run.turns[turn_id]
        buffer = run.buffers[turn.id] = Buffer()
        buffer.record_count = len(stream.delta_records)
        for delta in chain.from_iterable(map(deltas_in, stream.delta_records)):
            streaming.add_to_buffer(run, turn, delta.addition, streaming.size_added(delta.addition))
            turn.batch = max(turn.batch, delta.batch)
        for part in stream.live_data:
            live_data.replace_in_buffer(run, turn, part)


def _restart_deadlines(run: LoadedRun) -> None:
    if run.head.open_import:
        run.set_deadline(IMPORT_ID, run.now.up + run.limits.silence_s)
    for turn in run.turns.values():
        if turn.holder:
            deadlines.start(run, turn)
    for call in run.calls.values():
        if call_states.state_of(run, call) in call_states.TIMED:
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
