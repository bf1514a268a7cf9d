"""Finished messages: how they are shortened for views, take their place, leave the window, and are removed.

A message takes the next place in the transcript, and never moves. Views get it with large values shortened.
Where that loses anything, the whole message is stored beside it.
"""

import hashlib

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage, Prompt, WholeMessage
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.state.shortened_parts import shorten
from runwire_protocol import events as e
from runwire_protocol.content.parts import File, Part, Reasoning, Text
from runwire_protocol.replicas.tail import trim
from runwire_protocol.state import Message
from runwire_protocol.wire import pack


def size_of(part: Part) -> int:
    """How many bytes a part counts toward `max_message_bytes`."""
    if isinstance(part, Text | Reasoning) and part.provider_data is None:
        return len(part.text) if part.text.isascii() else len(part.text.encode())
    return len(pack(part))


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
    run.put(keys.whole(message.id), WholeMessage(replace(message, parts=tuple(parts)), files))


def place(run: LoadedRun, message: Message, has_whole: bool, prompt: Prompt | None = None) -> None:
    """Give a message the next place in the transcript, and show it to views."""
    ordinal = run.head.next_ordinal
    run.head.next_ordinal += 1
    if message.role == "user" and not message.to_run_id:
        run.head.last_user_message = message.id
    run.put(keys.place(ordinal), PlacedMessage(message, has_whole))
    run.put(keys.index(message.id), MessageIndex(ordinal, prompt))
    run.emit(e.MessageAdded(message))


def page_out(run: LoadedRun) -> None:
    """Tell views to drop the oldest messages that no longer fit in a snapshot. They stay in the store."""
    if ids := run.window.overflow(run.replica.tails):
        run.emit(e.MessagesPaged(ids))


class RemovalFacts(Struct, frozen=True):
    """What a rule must know to remove one message, whether it is placed or still pending."""

    id: str
    index: MessageIndex | None
    """Where the message is in the transcript, or None if it has no place there."""
    file_keys: tuple[str, ...]
    """The keys of the stored files, and of the references to files, that go with the message."""


async def read_for_removal(store: RunStore, id: str) -> RemovalFacts:
    return RemovalFacts(id, await store.index(id), await store.file_keys(id))


def remove(run: LoadedRun, id: str, ordinal: int, file_keys: tuple[str, ...] = ()) -> None:
    """Take one message out of the transcript, in the store and in views."""
    erase(run, id, ordinal, file_keys)
    if id in run.replica.messages:
        run.emit(e.MessageRemoved(id))


def erase(run: LoadedRun, id: str, ordinal: int, file_keys: tuple[str, ...]) -> None:
    """Erase a placed message's records from the store, without telling views."""
    for key in (keys.place(ordinal), keys.index(id), keys.whole(id), *file_keys):
        run.erase(key)
