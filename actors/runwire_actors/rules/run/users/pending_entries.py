"""What people do to pending entries: add a note, and edit or recall a message that is still queued."""

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.types import PendingRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.sub_agents import asides
from runwire_actors.rules.run.transcript import messages, pending, who_acts
from runwire_protocol import commands as c
from runwire_protocol.content.parts import Part, Text
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.events import PendingEdited
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Origin


def add_context(run: LoadedRun, command: c.AddContext) -> str:
    """Add a note, and give its id. It never wakes the run: it is pending until an exchange starts."""
    text = Text(command.text)
    run.check_size("The context", messages.size_of(text))
    pending.check_room(run)
    note = Message(run.mint("x"), "context", (text,), author=command.author, created_at=run.now.wall)
    return pending.add(run, "context", note, source=command.author).id


async def read_whole_entry(store: RunStore, command: c.EditPending) -> Message | None:
    return await store.whole_message(command.id)


def edit_pending(run: LoadedRun, command: c.EditPending, old: Message | None) -> None:
    """Replace a pending entry's text, and keep its other parts and its position in the queue.

    If the command has an author or claims, they replace the entry's own.
    """
    entry = _sent_entry(run, command.id)
    assert old
    kept = (part for part in old.parts if not isinstance(part, Text))
    parts: tuple[Part, ...] = (Text(command.text), *kept)
    run.check_size("The message", sum(map(messages.size_of, parts)))
    editor = who_acts.origin_of(run, command)
    if editor != Origin():
        entry.source = editor.author
        entry.prompt = entry.prompt and who_acts.taken_over(entry.prompt, editor)
    entry.prompt = entry.prompt and replace(entry.prompt, trace=run.now.caller.trace)

    whole = replace(old, parts=parts, author=entry.source, annotations=entry.message.annotations)
    run.erase(keys.whole(entry.id))
    entry.message = messages.shorten_for_views(run, whole, pending.shown_chars(run, whole))
    entry.has_whole = entry.message != whole
    run.save(entry)
    run.emit(PendingEdited(entry.shown()))
    run.window.reserve(entry.message)
    if whole.role == "user":
        asides.tell_parent_of_removal(run, whole.id)
        asides.tell_parent_of_send(run, whole)


async def read_file_keys(store: RunStore, command: c.Recall) -> tuple[str, ...]:
    return await store.file_keys(command.id)


def recall(run: LoadedRun, command: c.Recall, file_keys: tuple[str, ...]) -> None:
    """Take back a pending message or note, with the files that only it has."""
    pending.discard(run, _sent_entry(run, command.id), file_keys, Ending("stopped", "recalled"))
    asides.tell_parent_of_removal(run, command.id)


def _sent_entry(run: LoadedRun, id: str) -> PendingRecord:
    """Find a pending entry that a person made: a message or a note. Any other id is refused."""
    entry = run.entries.get(id)
    if entry is None:
        raise RunwireError("not_found", f"{id!r} is not pending: it was promoted or recalled, or never sent.")
    if entry.kind not in ("user", "context"):
        raise RunwireError("invalid", f"{id!r} is a {entry.kind} entry, which cannot be edited or recalled.")
    return entry
