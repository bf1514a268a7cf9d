"""The routes of AG-UI. Its *thread* is a runwire run, and its *run* is an answer up to the next question."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from runwire import File, Message, Question, RunwireError
from runwire_broker.gateway.auth.identity import has_expired
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ag_ui.events import AgUiEventWriter, error, state_events
from runwire_broker.gateway.front_ends.chunks import Chunks, without_nulls
from runwire_broker.gateway.front_ends.following import SUPERSEDED, AnswerUpdate, follow
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.opening import open_to_answer, open_to_read
from runwire_broker.gateway.front_ends.responses import ChunkStream, StreamFormat
from runwire_broker.gateway.front_ends.transcript import TranscriptRange
from runwire_broker.gateway.http.parsing import convert
from runwire_broker.gateway.http.sse import EventStream
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RouteTable
from runwire_protocol.ids import AnyId, Id, Label, Title, new_id

route = RouteTable()

FORMAT = StreamFormat(error, {}, b"")
_METADATA = ("runId", "state", "context", "forwardedProps")
"""The fields of a request that become its message's metadata.

`runId` is among them so that the same message under a new `runId` counts as changed, and gets a new answer.
Under the same `runId` it is a retry.
"""


class RunAgentInput(Struct, frozen=True, rename="camel"):
    """The body that AG-UI posts.

    Of `messages`, only the user's new ones go to the run, with `state`, `context` and `forwardedProps` as
    metadata.
    """

    thread_id: AnyId
    run_id: Id
    messages: list[Any]
    resume: Any = None


class _ClientMessage(Struct, frozen=True):
    """The id and the role of a message that the client has."""

    id: str
    role: str


class _ContentSource(Struct, frozen=True, rename="camel"):
    """Where a file in a user's message is: in `value` as base64, or at the URL in `value`."""

    type: Literal["data", "url"]
    value: str
    mime_type: Label = "application/octet-stream"


class _ContentPart(Struct, frozen=True):
    """One part of a user's message: text or a file."""

    type: Literal["text", "image", "audio", "video", "document"]
    text: str = ""
    source: _ContentSource | None = None
    metadata: Any = None


class _UserMessage(Struct, frozen=True):
    """A user's message as AG-UI posts it."""

    id: AnyId
    content: str | list[_ContentPart]


class _ResumeEntry(Struct, frozen=True, rename="camel"):
    """The client's response to one interrupt, which is a runwire question."""

    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None

    def __post_init__(self) -> None:
        if self.status == "resolved" and self.payload is None:
            raise ValueError("An interrupt that is `resolved` needs a `payload`")


class _ApprovalPayload(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A person's decision on a tool call. An unknown field might change the call, so it is refused."""

    approved: bool
    reason: Title | None = None
    edited_args: dict[str, Any] | None = None


@route("POST", "/ag-ui/{agent}", "read", run_in="thread_id")
async def ag_ui_run(context: RequestContext, body: RunAgentInput) -> EventStream:
    """For AG-UI's `runAgent`: send, send again or resume, and stream the answer."""
    known: list[_ClientMessage] = convert(body.messages, list[_ClientMessage])
    resume: list[_ResumeEntry] = convert(body.resume or [], list[_ResumeEntry])
    client_ids = [message.id for message in known if message.id.isascii()]
    id: str | None
    # An agent may ask before it has said anything, so a resume too can end with the user's message.
    ends_with_user = known and known[-1].role == "user"
    if ends_with_user and (not resume or await _is_new(context, body.thread_id, known[-1].id)):
        metadata = without_nulls(**{name: context.fields.get(name) for name in _METADATA})
        loader, id = await sending.submit(
            context, body.thread_id, body.messages, _prompt, metadata, again=False, request_id=body.run_id
        )
    else:
        loader, id = await _resume(context, body.thread_id, resume)
    writer = AgUiEventWriter(loader.run.id, body.run_id, client_ids)
    return ChunkStream(context, FORMAT, _events(context, loader, id, writer, client_ids))


@route("GET", "/ag-ui/{agent}/{id}/stream", "read", run_in="id")
async def ag_ui_connect(context: RequestContext) -> EventStream:
    """For AG-UI's `connectAgent`: stream the messages and the state, then the answer that is under way."""
    loader, state = await open_to_read(context, context.path["id"], patient=True)
    id = await transcript.find_prompt(loader.run, state) if state else None
    writer = AgUiEventWriter(loader.run.id, new_id(), ())
    return ChunkStream(context, FORMAT, _events(context, loader, id, writer, ()))


def _prompt(fields: Any) -> sending.PostedMessage:
    """Parse a user's message."""
    message: _UserMessage = convert(fields, _UserMessage)
    content = [_ContentPart("text", message.content)] if isinstance(message.content, str) else message.content
    text = "\n\n".join(part.text for part in content if part.type == "text")
    return sending.PostedMessage(
        message.id, text, tuple(_file(part) for part in content if part.type != "text")
    )


def _file(part: _ContentPart) -> File:
    source = part.source
    if not source:
        raise RunwireError("invalid", f"A part of type {part.type!r} needs a `source`.")
    name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
    if source.type == "url":
        return sending.file_from_url(source.value, source.mime_type, name)
    return File(source.mime_type, sending.decode_base64(source.value), name=name)


async def _is_new(context: RequestContext, thread: str, message: str) -> bool:
    """Return whether the user's message with this id is not in the thread's transcript yet."""
    loader, state = await open_to_read(context, thread, patient=False)
    return not (state and await transcript.find_prompt(loader.run, state, message))


async def _resume(
    context: RequestContext, thread: str, resume: list[_ResumeEntry]
) -> tuple[MessageLoader, str | None]:
    """Pass on the responses to interrupts. Return the run's loader and the id of its last prompt.

    A cancelled approval is a denial. No other question has a way to say no, so cancelling one stops the run.
    """
    loader, state = await open_to_answer(context, thread)
    run = loader.run
    entries = {entry.interrupt_id: entry for entry in resume}
    asked = [(question, entries[question.id]) for question in state.questions if question.id in entries]
    if any(entry.status == "cancelled" and not question.call for question, entry in asked):
        await context.authorize(context.action("stop", run.id))
        await run.stop(generation=state.generation)
    else:
        await sending.answer(
            context, run, {question.id: _reply(question, entry) for question, entry in asked}
        )
    return loader, await transcript.find_prompt(run, state)


def _reply(question: Question, entry: _ResumeEntry) -> sending.PostedAnswer:
    """Translate the response to an interrupt into the answer to its question."""
    if entry.status == "cancelled":
        return sending.PostedAnswer(False)
    if not question.call or isinstance(entry.payload, bool):
        return sending.PostedAnswer(entry.payload)
    approval: _ApprovalPayload = convert(entry.payload, _ApprovalPayload)
    return sending.PostedAnswer(
        approval.approved, approval.reason, approval.edited_args if approval.approved else None
    )


async def _events(
    context: RequestContext,
    loader: MessageLoader,
    prompt_id: str | None,
    writer: AgUiEventWriter,
    client_ids: Sequence[str],
) -> Chunks:
    """Yield the events of one AG-UI run: a snapshot, then the answer until it ends or asks a person."""
    yield writer.start()
    if not prompt_id:
        yield writer.end(AnswerUpdate([]))
        return
    needs_snapshot = True
    async with aclosing(follow(context, loader, prompt_id)) as updates:
        async for update in updates:
            needs_snapshot |= update.retracted
            if not needs_snapshot:
                yield writer.write(update.messages)
            # No snapshot goes to an expired token whose answer was replaced: it would show the new one.
            elif update.state and not (update.ending is SUPERSEDED and has_expired(context.identity)):
                async for chunks in _catch_up(loader, update, writer, client_ids):
                    yield chunks
                needs_snapshot = False
                client_ids = ()
            if update.ending or update.blocked or update.questions:
                yield writer.end(update)
                return


async def _catch_up(
    loader: MessageLoader, update: AnswerUpdate, writer: AgUiEventWriter, client_ids: Sequence[str]
) -> Chunks:
    """Yield the events that bring a client's messages and shared state up to the end of `update`.

    `update` must hold each of its messages from the start, and not only what was added to one.
    """
    assert update.state
    earlier = await loader.read(partial(TranscriptRange.through, loader, update.state, update.after))
    latest = [
        replace(message_update.message, parts=message_update.parts, dropped_chars=0)
        for message_update in update.messages
    ]

    async def shown() -> AsyncIterator[Message]:
        async for message in earlier:
            yield message
        for message in latest:
            yield message

    async for chunks in writer.snapshots(shown, loader.load_whole):
        yield chunks
    if changes := await _state_changes(shown(), set(client_ids)):
        async for message in shown():
            if message.id in changes:
                yield state_events(await loader.load_whole(message))


async def _state_changes(messages: AsyncIterator[Message], client_ids: set[str]) -> set[str]:
    """Return the ids of the messages whose changes to the shared state a client must be sent.

    The client's state already holds the changes of the messages that it has, and perhaps changes of its own.
    """
    ids: set[str] = set()
    async for message in messages:
        if transcript.front_end_id(message.id) in client_ids:
            ids.clear()
        elif events := state_events(message):
            if "snapshot" in events[0]:
                ids.clear()
            ids.add(message.id)
    return ids
