"""Pending entries. Each leaves by `remove`, once, and a promotion adds its message in the same step."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from runwire_actors.records.types import Facts, PendingRecord, Prompt
from runwire_actors.rules.run import identity, transcript
from runwire_actors.rules.run.indexes import SENT_ENTRIES, WAKING_ENTRIES
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol.content.parts import File, Part, Text
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Origin, ResultReady


def entry_for(
    run: LoadedRun, kind: str, message: Message, keep_chars: int | None = None, **fields: Any
) -> PendingRecord:
    shown = transcript.show(run, message, keep_chars)
    return PendingRecord(id=message.id, kind=kind, message=shown, has_whole=shown != message, **fields)


def add(run: LoadedRun, kind: str, message: Message, **fields: Any) -> PendingRecord:
    entry = run.save(entry_for(run, kind, message, _inline_chars(run, message), **fields))
    announce(run, entry)
    return entry


def announce(run: LoadedRun, entry: PendingRecord) -> None:
    run.emit(e.PendingAdded(entry.shown()))
    run.window.reserve(entry.message)


def _inline_chars(run: LoadedRun, message: Message) -> int:
    ascii_only = all(part.text.isascii() for part in message.parts if isinstance(part, Text))
    return run.window.allowance() // (1 if ascii_only else 4)


def check_room(run: LoadedRun, count: int = 1) -> None:
    run.limits.check_count("pending entries", len(run.find(SENT_ENTRIES)) + count, "max_pending")
    run.window.check_room("pending entry")


def remove(run: LoadedRun, entry: PendingRecord, *, promoted: bool) -> None:
    run.drop(entry)
    run.emit(e.PendingRemoved(entry.shown(with_text=False), promoted))


def promote(run: LoadedRun, entries: Iterable[PendingRecord]) -> None:
    """A message that is answered as soon as it is sent has an entry too, which was never pending."""
    for entry in entries:
        if entry.id in run.entries:
            remove(run, entry, promoted=True)
        transcript.place(run, entry.message, entry.has_whole, entry.prompt)


def discard(
    run: LoadedRun, entry: PendingRecord, file_keys: Iterable[str] = (), result: Ending | None = None
) -> None:
    """Remove an entry that will never be a message."""
    remove(run, entry, promoted=False)
    for key in (f"whole/{entry.id}", *file_keys):
        run.erase(key)
    if result:
        set_result(run, entry.id, c.Result(result))
    set_held(run, run.head.held)


def first_in_queue(run: LoadedRun) -> Prompt | None:
    return next((entry.prompt for entry in run.find(WAKING_ENTRIES)), None)


def set_held(run: LoadedRun, held: bool) -> None:
    """An empty queue is never held."""
    held = held and first_in_queue(run) is not None
    if held != run.head.held:
        run.head.held = held
        run.emit(e.QueueHeld(held))


def hold(run: LoadedRun) -> None:
    """Keep the queue from starting an exchange until the next send."""
    set_held(run, True)
    run.out.signals += [
        ResultReady(run.space, run.id, id) for id, entry in run.entries.items() if entry.prompt
    ]


def set_result(run: LoadedRun, send: str, result: c.Result) -> None:
    run.put(f"result/{send}", result)
    run.out.signals.append(ResultReady(run.space, run.id, send))


def add_context(run: LoadedRun, command: c.AddContext, facts: Facts) -> str:
    text = Text(command.text)
    run.check_size("The context", transcript.size_of(text))
    check_room(run)
    note = Message(run.mint("x"), "context", (text,), author=command.author)
    return add(run, "context", note, source=command.author).id


def edit(run: LoadedRun, command: c.EditPending, facts: Facts) -> Message:
    entry = queued(run, command.id)
    assert facts.message
    parts: tuple[Part, ...] = (
        Text(command.text),
        *(part for part in facts.message.parts if isinstance(part, File)),
    )
    run.check_size("The message", sum(map(transcript.size_of, parts)))
    editor = identity.origin_of(run, command)
    if editor != Origin():
        entry.source = editor.author
        entry.prompt = entry.prompt and identity.taken_over(entry.prompt, editor)
    whole = replace(facts.message, parts=parts, author=entry.source)
    run.erase(f"whole/{entry.id}")
    entry.message = transcript.show(run, whole, _inline_chars(run, whole))
    entry.has_whole = entry.message != whole
    run.emit(e.PendingEdited(run.save(entry).shown()))
    run.window.reserve(entry.message)
    return whole


def queued(run: LoadedRun, id: str) -> PendingRecord:
    if (entry := run.entries.get(id)) is None:
        raise RunwireError("not_found", f"{id!r} is not pending: it was promoted or recalled, or never sent.")
    if entry.kind not in ("user", "context"):
        raise RunwireError("invalid", f"{id!r} is a {entry.kind} entry, which cannot be edited or recalled.")
    return entry
