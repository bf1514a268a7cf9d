"""Finished messages: how they are shortened for views, take their place, leave the window, and are removed.

A message takes the next place in the transcript, and never moves. Views get it with large values shortened.
Where that loses anything, the whole message is stored beside it.
"""

import hashlib
from collections.abc import Iterable

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage, Prompt, WholeMessage
from runwire_actors.records.notices import DetailsShifted
from runwire_actors.records.paths import gap_after
from runwire_actors.rules.run.state.details import for_views, without_details
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.shortened_parts import shorten
from runwire_actors.rules.run.transcript import changed_details, indexing, places
from runwire_protocol import events as e
from runwire_protocol.content.parts import File, Part, Reasoning, Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.replicas.tail import trim
from runwire_protocol.state import Message
from runwire_protocol.wire import pack


def size_of(part: Part) -> int:
    """How many bytes a part counts toward `max_message_bytes`."""
    if isinstance(part, Text | Reasoning) and part.provider_data is None:
        return len(part.text) if part.text.isascii() else len(part.text.encode())
    return len(pack(part))


def is_malformed(file: File) -> bool:
    """Whether a file has both its data and a url, or neither."""
    return (file.data is None) == (file.url is None)


def check_files(files: Iterable[File]) -> None:
    if any(map(is_malformed, files)):
        raise RunwireError("invalid", "A file needs either its data or its url.")


def shorten_for_views(run: LoadedRun, message: Message, keep_chars: int | None = None) -> Message:
    """Give a finished message as views get it. If that is not all of it, store the whole message too."""
    allowance = run.window.allowance(len(message.parts) or 1)
    parts = tuple(shorten(part, allowance) for part in message.parts)
    shown = replace(message, parts=parts, dropped_chars=sum(part.dropped_chars for part in parts))
    buffer_chars = run.replica.fields.buffer_chars
    shown = trim(shown, min(keep_chars or buffer_chars, buffer_chars))
    if shown != message:
        store_whole(run, message)
    return shown


def store_whole(run: LoadedRun, message: Message) -> None:
    """Store a message with nothing shortened. Its files' bytes go apart, so equal files are kept once."""
    parts = list(message.parts)
    files = {}
    for position, part in enumerate(parts):
        if isinstance(part, File) and part.data is not None:
            sha256 = hashlib.sha256(part.data).hexdigest()
            run.put(keys.file(sha256), part.data)
            run.put(keys.file_reference(sha256, message.id), None)
            files[position] = sha256
            parts[position] = replace(part, data=None)
    run.put(
        keys.whole(message.id), WholeMessage(replace(without_details(message), parts=tuple(parts)), files)
    )


def place(run: LoadedRun, message: Message, has_whole: bool, prompt: Prompt | None = None) -> int:
    """Give a message the next place in the transcript, show it to views, and give its ordinal."""
    ordinal = places.take_ordinal(run)
    store(run, ordinal, message, has_whole, prompt)
    if run.versions_ahead:
        count = run.versions_ahead + 1
        message = replace(message, version=count, version_count=count)
        run.versions_ahead = 0
    run.emit(e.MessageAdded(for_views(message, run.limits)))
    if message.status != "streaming":
        log_added(run, message)
    return ordinal


def log_added(run: LoadedRun, message: Message) -> None:
    """Tell the change log of a message that is finished and has its place."""
    turn = run.turns.get(message.turn_id or "")
    author = turn.prompt.origin.author if turn else message.author
    names = {"role": message.role, "agent": message.agent, "turn_id": message.turn_id}
    run.log("message_added", author, message_id=message.id, **names)


def store(run: LoadedRun, ordinal: int, message: Message, has_whole: bool, prompt: Prompt | None) -> None:
    """Store a new message at an ordinal, with any details that it comes with."""
    store_parts(run, ordinal, message, has_whole)
    run.put(keys.index(message.id), MessageIndex(ordinal, prompt))
    if message.annotations:
        run.put(keys.annotations(ordinal), message.annotations)
    if message.ending:
        run.put(keys.at_point(gap_after(ordinal), keys.ENDING), message.ending)
    for question in message.questions:
        changed_details.store_question(run, ordinal, question)
    if message.status != "streaming":
        indexing.index_message(run, ordinal, message)


def store_parts(run: LoadedRun, ordinal: int, message: Message, has_whole: bool) -> None:
    """Store what a message at its place now says, and leave its details as they are."""
    run.put(keys.place(ordinal), PlacedMessage(without_details(message), has_whole))


def show_added(run: LoadedRun, added: Iterable[Message]) -> None:
    """Show views messages that were stored earlier, and have now come to the end of the transcript."""
    for message in added:
        run.emit(e.MessageAdded(message))


def page_out(run: LoadedRun) -> None:
    """Tell views to drop the oldest messages that no longer fit in a snapshot. They stay in the store."""
    if ids := run.window.overflow(run.replica.tails):
        run.emit(e.MessagesPaged(ids))


def page_out_all(run: LoadedRun) -> None:
    """Tell views to drop all their messages, because those to come do not follow them directly."""
    if run.replica.messages:
        run.emit(e.MessagesPaged(tuple(run.replica.messages)))


def remove(run: LoadedRun, id: str, ordinal: int, file_keys: tuple[str, ...] = ()) -> None:
    """Take one message out of the store, and out of views.

    Its versions become the next message's, and its closed questions those of the message before.
    """
    for key in (*own_keys(id, ordinal), *file_keys):
        run.erase(key)
    shown = run.replica.message(id) if id in run.replica.messages else None
    if shown and not shown.questions and id == next(reversed(run.replica.messages)):
        run.versions_ahead += shown.version_count - 1
    elif shown is None or shown.questions or shown.version_count > 1:
        run.notify(run.topic, DetailsShifted())
    run.emit(e.MessageRemoved(id))


def own_keys(id: str, ordinal: int) -> tuple[str, ...]:
    """The keys of a placed message's records, but for those of its files."""
    return (*keys_at(ordinal), keys.index(id), keys.whole(id))


def keys_at(ordinal: int) -> tuple[str, ...]:
    """Those of a message's keys that go by its place, and not by its id."""
    return keys.place(ordinal), keys.annotations(ordinal), keys.words(ordinal)
