"""Reading the transcript: a page of history or of an export, one whole message, or one file.

What an agent is given of these pages is decided in the client, by `runwire_protocol.messages.history`.
"""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import Summary
from runwire_actors.records.paths import FIRST_POINT, LAST_POINT, gap_after, gap_before, point_of
from runwire_actors.rules.run.state.details import for_views, with_details
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore, no_such_message
from runwire_actors.rules.run.state.stored_transcript import StoredMessage, StoredTranscript
from runwire_protocol import commands as c
from runwire_protocol.content.parts import File, ToolCall
from runwire_protocol.conversation_commands import Export
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

PAGE_MESSAGES = 500


async def get_history(store: RunStore, query: c.GetHistory) -> c.Page:
    """Read the latest messages, or those before `query.before`, up to the limit or `snapshot_bytes`."""
    run = store.run
    last = LAST_POINT
    if query.before and query.agent:  # an agent must learn that its message is gone, not get an edit of it
        last = gap_before((await store.existing_index(query.before)).ordinal)
    elif query.before:
        last = gap_before((await store.named_places(query.before))[0].ordinal)
    summary = await store.summary(query.agent) if query.agent else None

    async def newest_first() -> AsyncIterator[Message]:
        async for stored in _not_summed_up(store.transcript, summary, last):
            if stored.message.status == "streaming":
                if stored.message.id in run.replica.messages:  # else it was taken back since it was read
                    yield replace(run.replica.message(stored.message.id), status="streaming")
            elif query.agent:
                yield _as_inherited(run, query.agent, stored.ordinal, await store.transcript.whole_of(stored))
            else:
                yield for_views(stored.message, run.limits)
        if summary:
            yield summary.message

    messages, more = await _first_page(run, newest_first(), query.limit)
    return c.Page(tuple(messages[::-1]), more, run.head.generation, store.had_steering)


async def _not_summed_up(
    transcript: StoredTranscript, summary: Summary | None, last: int
) -> AsyncIterator[StoredMessage]:
    """Read the messages up to the point `last` that a summary does not cover, newest first."""
    first = gap_after(summary.through) if summary else FIRST_POINT
    async for stored in transcript.messages(first, last, backwards=True):
        yield stored
    for ordinal in reversed(summary.uncovered) if summary else ():
        if point_of(ordinal) <= last and (earlier := await transcript.message_at(ordinal)):
            yield earlier


async def export(store: RunStore, query: Export) -> c.Page:
    """Read the first finished messages, or those after `query.after`, with nothing shortened."""
    first = (await store.existing_index(query.after)).ordinal + 1 if query.after else 0
    stored = store.transcript.messages_from(first)
    finished = (
        await store.transcript.whole_of(each) async for each in stored if each.message.status != "streaming"
    )
    messages, more = await _first_page(store.run, finished, PAGE_MESSAGES)
    return c.Page(tuple(messages), more)


async def _first_page(
    run: LoadedRun, messages: AsyncIterator[Message], limit: int
) -> tuple[list[Message], bool]:
    """Take as many messages as make a page, and say whether there are more."""
    page: list[Message] = []
    size = 0
    async for message in messages:
        size += len(pack(message))
        if len(page) == min(limit, PAGE_MESSAGES) or (page and size > run.limits.snapshot_bytes):
            return page, True
        page.append(message)
    return page, False


def _as_inherited(run: LoadedRun, reader: str, ordinal: int, message: Message) -> Message:
    """Give an answer or a result the name of the agent that reads it, if that agent has inherited it."""
    if message.role in ("assistant", "tool"):
        for heir, agent, until in run.head.inherited:
            if (heir, agent) == (reader, message.agent) and ordinal < until:
                return replace(message, agent=reader)
    return message


async def get_message(store: RunStore, query: c.GetMessage) -> Message:
    """Read a message with nothing shortened. The id of a call gives a message with only that call."""
    if whole := await store.whole_message(query.id, encoded=True):
        message = await _with_its_details(store, whole)
    elif call := await _recent_call(store, query.id):
        message = call
    elif not query.for_agent and (id := (await store.named_places(query.id))[-1].id) != query.id:
        return await get_message(store, replace(query, id=id))
    else:
        raise no_such_message(store.run_id, query.id)
    return message if query.for_agent else _without_provider_data(message)


async def _with_its_details(store: RunStore, message: Message) -> Message:
    """Add a message's details: from memory if views have them all, and else from the store."""
    run = store.run
    id = message.id
    if id in run.entries:
        return with_details(message, run.entries[id].message)
    if id in run.replica.messages and not run.head.closed_questions:
        return with_details(message, run.replica.message(id))
    index = await store.transcript.index(id)
    stored = await store.transcript.message_at(index.ordinal) if index else None
    return with_details(message, stored.message) if stored else message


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
        raise no_such_message(store.run_id, query.id)
    return c.Outline(_without_provider_data(await _with_its_details(store, message)), tuple(files))


async def get_file(store: RunStore, query: c.GetFile) -> bytes:
    """Read a file's bytes by its SHA-256, from a streaming message or from the store."""
    run = store.run
    streaming = dict(file for buffer in run.buffers.values() for file in buffer.files)
    data: bytes | None = streaming.get(query.digest) or await store.get(keys.file(query.digest), bytes)
    if data is None:
        raise RunwireError("not_found", f"No message of run {run.id!r} has that file any more.")
    return data


def _without_provider_data(message: Message) -> Message:
    parts = tuple(replace(part, provider_data=None) for part in message.parts)
    return replace(message, parts=parts, history_digest=None)
