"""Reading the transcript: a page of history, one whole message, or one file.

What an agent is given of these pages is decided in the client, by `runwire_protocol.messages.history`.
"""

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_protocol import commands as c
from runwire_protocol.content.parts import File, ToolCall
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

PAGE_MESSAGES = 500


def no_such_message(run: LoadedRun, id: str) -> RunwireError:
    return RunwireError("not_found", f"Run {run.id!r} has no message {id!r}.")


async def get_history(store: RunStore, query: c.GetHistory) -> c.Page:
    """Read the latest messages, or those before `query.before`, up to the limit or `snapshot_bytes`."""
    run = store.run
    last = keys.LAST_NUMBER
    if query.before:
        index = await store.index(query.before)
        if index is None:
            raise no_such_message(run, query.before)
        last = index.ordinal - 1
    limit = min(query.limit, PAGE_MESSAGES)
    messages: list[Message] = []
    size = 0
    more = False
    async for place in store.places(last=last, backwards=True):
        message = place.message
        if message.status == "streaming":
            if message.id not in run.replica.messages:
                continue  # it has been taken back since it was read
            message = replace(run.replica.message(message.id), status="streaming")
        elif query.for_agent and place.has_whole:
            message = await store.whole_message(message.id, encoded=True) or message
        size += len(pack(message))
        if len(messages) == limit or (messages and size > run.limits.snapshot_bytes):
            more = True
            break
        messages.append(message)
    return c.Page(tuple(messages[::-1]), more, run.head.generation, store.had_steering)


async def get_message(store: RunStore, query: c.GetMessage) -> Message:
    """Read a message with nothing shortened. The id of a call gives a message with only that call."""
    message = await store.whole_message(query.id, encoded=True) or await _recent_call(store, query.id)
    if message is None:
        raise no_such_message(store.run, query.id)
    return message if query.for_agent else _without_provider_data(message)


async def _recent_call(store: RunStore, id: str) -> Message | None:
    """Find a call in the messages that views have. Only a shortened, open call has a record of its own."""

    def calls_in(message: Message) -> tuple[ToolCall, ...]:
        return tuple(part for part in message.parts if isinstance(part, ToolCall) and part.id == id)

    for shown in store.run.replica.messages.values():
        if calls_in(shown):
            whole = await store.whole_message(shown.id, encoded=True) or shown
            return replace(whole, id=id, parts=calls_in(whole))
    return None


async def get_outline(store: RunStore, query: c.GetOutline) -> c.Outline:
    """Read a whole message without the bytes of its stored files, and give each file's SHA-256 instead."""
    if turn := store.turn_writing(query.id):
        buffer = store.run.buffers[turn.id]
        parts = (replace(part, data=None) if isinstance(part, File) else part for part in buffer.parts())
        message = turn.message_with(tuple(parts))
        files = [sha256 for sha256, _ in buffer.files]
    elif record := await store.whole_record(query.id, encoded=True):
        message = record.message
        files = [sha256 for _, sha256 in sorted(record.files.items())]
    elif whole := await store.whole_message(query.id, encoded=True):
        message = whole
        files = []
    else:
        raise no_such_message(store.run, query.id)
    return c.Outline(_without_provider_data(message), tuple(files))


async def get_file(store: RunStore, query: c.GetFile) -> bytes:
    """Read a file's bytes by its SHA-256, from a streaming message or from the store."""
    run = store.run
    streaming = dict(file for buffer in run.buffers.values() for file in buffer.files)
    data: bytes | None = streaming.get(query.digest) or await store.get(keys.file(query.digest), bytes)
    if data is None:
        raise RunwireError("not_found", f"No message of run {run.id!r} has that file any more.")
    return data


def _without_provider_data(message: Message) -> Message:
    return replace(message, parts=tuple(replace(part, provider_data=None) for part in message.parts))
