"""Messages: where they are placed, how they stream, and how an edit cuts them back."""

import hashlib

from msgspec.structs import replace

from runwire_actors.records.store import SMALL_BYTES
from runwire_actors.records.types import (
    Cut,
    Delta,
    EarlierAnswers,
    Facts,
    Index,
    LatestText,
    Place,
    Prompt,
    TurnRecord,
    Whole,
    numbered,
)
from runwire_actors.rules.run.buffer import Buffer
from runwire_actors.rules.run.state import LoadedRun
from runwire_actors.rules.run.window import cut
from runwire_protocol import events as e
from runwire_protocol.content.parts import File, Part, Reasoning, Text
from runwire_protocol.replicas.tail import trim
from runwire_protocol.state import Message
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import AddPart, Write

ANSWERS_PER_RECORD = 32


def size_of(part: Part) -> int:
    """What a part counts toward `max_message_bytes`."""
    if isinstance(part, Text | Reasoning) and part.provider_data is None:
        return len(part.text) if part.text.isascii() else len(part.text.encode())
    return len(pack(part))


def show(run: LoadedRun, message: Message, keep_chars: int | None = None) -> Message:
    """A finished message as views get it. If that is not all of it, the whole is stored beside it."""
    allowance = run.window.allowance(len(message.parts) or 1)
    parts = tuple(cut(part, allowance) for part in message.parts)
    shown = replace(message, parts=parts, dropped_chars=sum(part.dropped_chars for part in parts))
    most = run.replica.fields.buffer_chars
    shown = trim(shown, min(keep_chars or most, most))
    if shown != message:
        keep_whole(run, message)
    return shown


def keep_whole(run: LoadedRun, message: Message) -> None:
    parts, files = list(message.parts), {}
    for position, part in enumerate(parts):
        if isinstance(part, File) and part.data is not None:
            files[position] = hashlib.sha256(part.data).hexdigest()
            run.put(f"file/{files[position]}", part.data)
            run.put(f"file/{files[position]}/{message.id}", None)
            parts[position] = replace(part, data=None)
    run.put(f"whole/{message.id}", Whole(replace(message, parts=tuple(parts)), files))


def place(run: LoadedRun, message: Message, has_whole: bool, prompt: Prompt | None = None) -> int:
    """Give a message the next place in the transcript, which it never leaves."""
    ordinal = run.head.next_ordinal
    run.head.next_ordinal += 1
    if message.role == "user" and not message.to_run_id:
        run.head.last_user_message = message.id
    run.put(numbered("place", ordinal), Place(message, has_whole))
    run.put(f"index/{message.id}", Index(ordinal, prompt))
    run.emit(e.MessageAdded(message))
    return ordinal


def draft_of(turn: TurnRecord, parts: tuple[Part, ...] = (), status: str = "streaming") -> Message:
    assert turn.draft
    return Message(turn.draft[0], "assistant", parts, status, turn.agent, turn_id=turn.id)


def append(run: LoadedRun, turn: TurnRecord, addition: Write | AddPart) -> None:
    """Add a delta or a whole part to the turn's streaming message, opening one if there is none."""
    limits, buffer, size = run.limits, run.buffers.get(turn.id), size_added(addition)
    if buffer is None:
        run.check_size("The answer", size)
        buffer = _open(run, turn)
    elif buffer.size + size > limits.max_message_bytes or len(buffer.joined) >= limits.max_message_parts:
        limits.check_size("The answer", buffer.size + size)
        limits.check_count("parts in one answer", len(buffer.joined) + 1, "max_message_parts")
    elif size > SMALL_BYTES:
        run.check_size("The answer", buffer.size + size)
    run.put(numbered(f"delta/{turn.id}", buffer.deltas), Delta(turn.batch, addition))
    take(run, turn, addition, size)


def size_added(addition: Write | AddPart) -> int:
    if isinstance(addition, AddPart):
        return size_of(addition.part)
    return len(addition.text) if addition.text.isascii() else len(addition.text.encode())


def _open(run: LoadedRun, turn: TurnRecord) -> Buffer:
    turn.draft = run.mint("m"), run.head.next_ordinal
    run.save(turn)
    if turn.id in run.unheard:
        run.out.first_deltas += (run.unheard.pop(turn.id),)
    if not turn.silent:
        place(run, draft_of(turn), has_whole=False)
    run.buffers[turn.id] = Buffer()
    return run.buffers[turn.id]


def take(run: LoadedRun, turn: TurnRecord, addition: Write | AddPart, size: int) -> None:
    """Put a stored delta in the buffer, and show it."""
    assert turn.draft
    buffer, id = run.buffers[turn.id], turn.draft[0]
    buffer.size += size
    buffer.deltas += 1
    event: e.AnyEvent | None
    if isinstance(addition, Write):
        buffer.write(addition.kind, addition.text)
        event = e.TextAppended(id, addition.text, addition.kind)
    else:
        buffer.add(part := addition.part)
        if isinstance(part, Text | Reasoning):
            event = e.TextAppended(id, part.text, part.type) if part.text else None
        else:
            event = e.PartsAdded(id, (cut(part, run.window.allowance()),))
    if event is not None and not turn.silent:
        run.emit(event)


def close(
    run: LoadedRun, turn: TurnRecord, status: str = "complete", calls: tuple[Part, ...] = ()
) -> Message | None:
    """End the turn's streaming message and keep it, with the `calls` that seal it. It replaces its deltas."""
    if turn.draft is None and not calls:
        return None
    buffer = run.buffers[turn.id] if turn.draft else _open(run, turn)
    assert turn.draft
    id, ordinal = turn.draft
    whole = draft_of(turn, buffer.parts() + calls, status)
    _release(run, turn)
    if turn.silent:
        keep_whole(run, whole)
        return whole
    if calls:
        allowance = run.window.allowance(len(calls))
        run.emit(e.PartsAdded(id, tuple(cut(call, allowance) for call in calls)))
    run.emit(e.MessageEnded(id, status))
    shown = run.replica.messages[id]
    if shown != whole:
        keep_whole(run, whole)
    run.put(numbered("place", ordinal), Place(shown, shown != whole))
    exchange = run.exchange
    assert exchange
    if len(exchange.answers) >= ANSWERS_PER_RECORD:
        run.save(EarlierAnswers(id=id, answers=exchange.answers))
        exchange.answers = []
    exchange.answers.append(id)
    if run.on_task:
        for earlier in list(run.said.values()):
            run.drop(earlier)
        if not calls:  # what comes before a call is narration
            run.save(LatestText(id=id, text=whole.text))
    run.save(exchange)
    return shown


def discard(run: LoadedRun, turn: TurnRecord) -> None:
    """Take the turn's streaming message back."""
    if turn.draft:
        id, ordinal = turn.draft
        _release(run, turn)
        if not turn.silent:
            remove(run, id, ordinal)


def remove(run: LoadedRun, id: str, ordinal: int, file_keys: tuple[str, ...] = ()) -> None:
    _erase(run, id, ordinal, file_keys)
    if id in run.replica.messages:
        run.emit(e.MessageRemoved(id))


def _erase(run: LoadedRun, id: str, ordinal: int, file_keys: tuple[str, ...]) -> None:
    for key in (numbered("place", ordinal), f"index/{id}", f"whole/{id}", *file_keys):
        run.erase(key)


def _release(run: LoadedRun, turn: TurnRecord) -> None:
    del run.buffers[turn.id]
    run.erase_under(f"delta/{turn.id}/")
    turn.draft = None
    run.save(turn)


def cut_back(run: LoadedRun, facts: Facts, *, keep_target: bool) -> None:
    """Remove what follows an edited message, and roll checkpoints back to before it was answered.

    Those are only hidden here, so that the step is small however many they are. They are erased later.
    """
    assert facts.index
    assert facts.message
    head, ordinal = run.head, facts.index.ordinal
    if not keep_target:
        _erase(run, facts.message.id, ordinal, facts.file_keys)
    head.cuts = (*(cut for cut in head.cuts if cut.last < ordinal), Cut(ordinal + 1, head.next_ordinal))
    head.next_ordinal += 1  # a checkpoint may have that ordinal
    run.removals += 1
    run.mark_erasing()
    if facts.first_cut:
        kept = tuple(message for message in facts.kept if message.status != "streaming")
        run.emit(e.TranscriptCut(facts.first_cut, kept))
