"""A turn's streaming message: how it opens, grows by deltas, and is closed or taken back.

The message takes its place in the transcript when the turn first writes. Each delta is appended to a small
record in the store, and added to the run's buffer. Closing the message stores it in one piece and erases
those records, and the turn's next write opens a new message. A silent turn's message has no place, and no
view sees it.
"""

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import StoredDelta
from runwire_actors.records.store import SMALL_BYTES, Append, Put
from runwire_actors.records.types import EarlierAnswers, LatestText, MessagePlace, OpenMessage, TurnRecord
from runwire_actors.rules.run.state.buffer import Buffer
from runwire_actors.rules.run.state.details import without_details
from runwire_actors.rules.run.state.indexes import LIVE_DATA_OF_TURN
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.shortened_parts import shorten
from runwire_actors.rules.run.transcript import drafts, indexing, messages
from runwire_protocol import events as e
from runwire_protocol.content.parts import Part, Reasoning, Text
from runwire_protocol.operations import AddPart
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Delta

DELTA_RECORD_BYTES = 1800
"""A record of deltas grows to this size. Each merge rewrites it, and PostgreSQL compresses a larger one."""
ANSWERS_PER_RECORD = 32
"""How many ids of answers an exchange's record holds before they move to an `EarlierAnswers`."""


def append(
    run: LoadedRun, turn: TurnRecord, addition: Delta | AddPart, stored_as: AddPart | None = None
) -> None:
    """Store a delta or a whole part, and add it to the turn's streaming message, opening one if need be.

    `stored_as` holds the place of a part that the caller stores in a record of its own.
    """
    limits = run.limits
    buffer = run.buffers.get(turn.id)
    size = size_added(addition)
    if buffer is None:
        run.check_size("The answer", size)
        buffer = _open(run, turn)
    elif (
        buffer.size_bytes + size > limits.max_message_bytes
        or len(buffer.closed_parts) >= limits.max_message_parts
    ):
        limits.check_size("The answer", buffer.size_bytes + size)
        limits.check_count("parts in one answer", len(buffer.closed_parts) + 1, "max_message_parts")
    elif size > SMALL_BYTES:
        run.check_size("The answer", buffer.size_bytes + size)
    _store(run, turn, buffer, StoredDelta(turn.batch, stored_as or addition).encode())
    add_to_buffer(run, turn, addition, size)


def _store(run: LoadedRun, turn: TurnRecord, buffer: Buffer, delta: bytes) -> None:
    """Append an encoded delta to the message's last record, or start a record if it does not fit there."""
    offset = buffer.record_bytes
    if offset and offset + len(delta) <= DELTA_RECORD_BYTES:
        run.decision.changes.append(Append(run.topic, buffer.record_key, offset, delta))
        buffer.record_bytes += len(delta)
    else:
        buffer.record_key = keys.delta(turn.id, turn.first_delta_record + buffer.record_count)
        run.decision.changes.append(Put(run.topic, buffer.record_key, delta))
        buffer.record_count += 1
        buffer.record_bytes = len(delta)


def size_added(addition: Delta | AddPart) -> int:
    """How many bytes a delta or a part adds toward its message's `max_message_bytes`."""
    if isinstance(addition, AddPart):
        return messages.size_of(addition.part)
    return len(addition.text) if addition.text.isascii() else len(addition.text.encode())


def _open(run: LoadedRun, turn: TurnRecord) -> Buffer:
    turn.open_message = OpenMessage(run.mint("m"), run.head.next_ordinal, run.now.wall)
    turn.unused_annotations = {}
    run.save(turn)
    if turn.id in run.awaiting_first_output:
        run.decision.first_deltas += (run.awaiting_first_output.pop(turn.id),)
    if not turn.silent:
        messages.place(run, replace(turn.message_with(), annotations=turn.annotations), has_whole=False)
    run.buffers[turn.id] = Buffer()
    return run.buffers[turn.id]


def add_to_buffer(run: LoadedRun, turn: TurnRecord, addition: Delta | AddPart, size_bytes: int) -> None:
    """Put a delta or a part that is already stored in the turn's buffer, and show it to views."""
    assert turn.open_message
    id = turn.open_message.id
    buffer = run.buffers[turn.id]
    buffer.size_bytes += size_bytes
    event: e.RunEvent | None
    if isinstance(addition, Delta):
        buffer.write(addition.kind, addition.text)
        event = e.TextAppended(id, addition.text, addition.kind)
    else:
        part = addition.part
        buffer.add(part)
        buffer.history_digest = buffer.history_digest or addition.history_digest
        if isinstance(part, Text | Reasoning):
            event = e.TextAppended(id, part.text, part.type) if part.text else None
        else:
            event = e.PartsAdded(id, (shorten(part, run.window.allowance()),))
    if event is not None and not turn.silent:
        run.emit(event)


def close(
    run: LoadedRun, turn: TurnRecord, status: str = "complete", calls: tuple[Part, ...] = ()
) -> Message | None:
    """End the turn's streaming message and keep it, with any `calls` as its last parts.

    Returns the message as views have it, or None if the turn has no streaming message and no calls.
    """
    if turn.open_message is None and not calls:
        return None
    buffer = run.buffers[turn.id] if turn.open_message else _open(run, turn)
    assert turn.open_message
    id, ordinal, _ = turn.open_message
    status = "partial" if turn.is_cut_short else status
    whole = replace(turn.message_with(buffer.parts() + calls, status), history_digest=buffer.history_digest)
    turn.last_message = MessagePlace(id, ordinal)
    turn.has_text = turn.has_text or _any_text(whole.parts)
    _drop_buffer(run, turn)
    if turn.silent:
        messages.store_whole(run, whole)
        return whole
    if calls:
        allowance = run.window.allowance(len(calls))
        run.emit(e.PartsAdded(id, tuple(shorten(call, allowance) for call in calls)))
    run.emit(e.MessageEnded(id, status))
    shown = run.replica.messages[id]
    has_whole = without_details(shown) != whole
    if has_whole:
        messages.store_whole(run, whole)
    messages.store_parts(run, ordinal, shown, has_whole)
    indexing.index_message(run, ordinal, shown)
    messages.log_added(run, shown)
    _count_as_answer(run, id)
    if run.on_task:
        _keep_text_for_parent(run, whole, is_narration=bool(calls))
    return shown


def has_text(run: LoadedRun, turn: TurnRecord) -> bool:
    """Whether any of a turn's messages, finished or streaming, has text that is not blank."""
    return turn.has_text or _any_text(run.buffers[turn.id].parts() if turn.open_message else ())


def _any_text(parts: tuple[Part, ...]) -> bool:
    return any(isinstance(part, Text) and part.text.strip() for part in parts)


def _count_as_answer(run: LoadedRun, id: str) -> None:
    """Add a message to the exchange's answers, whose ids are the result of the exchange's sends."""
    exchange = run.exchange
    assert exchange
    if len(exchange.answers) >= ANSWERS_PER_RECORD:
        run.save(EarlierAnswers(id=id, answers=exchange.answers))
        exchange.answers = []
    exchange.answers.append(id)
    run.save(exchange)


def _keep_text_for_parent(run: LoadedRun, message: Message, *, is_narration: bool) -> None:
    """Keep the text of a child's latest message as its answer so far.

    A message that ends in tool calls is narration and no answer, so it only clears the earlier text.
    """
    for earlier in list(run.latest_texts.values()):
        run.drop(earlier)
    if not is_narration:
        run.save(LatestText(id=message.id, text=message.text))


def discard(run: LoadedRun, turn: TurnRecord) -> None:
    """Take back the turn's streaming message, if it has one, so that nothing of it stays."""
    drafts.end_all(run, turn)
    turn.is_cut_short = False
    if turn.open_message:
        id, ordinal, _ = turn.open_message
        _drop_buffer(run, turn)
        for data in [data for data in run.find(LIVE_DATA_OF_TURN, turn.id) if data.message.id == id]:
            run.drop(data)
        if not turn.silent:
            messages.remove(run, id, ordinal)


def _drop_buffer(run: LoadedRun, turn: TurnRecord) -> None:
    buffer = run.buffers.pop(turn.id)
    turn.first_delta_record += buffer.record_count
    turn.written_chars += buffer.prose_chars()
    run.erase_under(keys.delta_prefix(turn.id))
    turn.open_message = None
    turn.is_cut_short = False
    run.save(turn)
