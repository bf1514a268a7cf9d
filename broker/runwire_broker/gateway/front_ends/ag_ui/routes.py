"""The routes of AG-UI. Its thread is our run, and its run is our answer up to the next question."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from runwire import File, Message, Question, Run, RunwireError
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ag_ui.events import Writer, error, state_events
from runwire_broker.gateway.front_ends.following import SUPERSEDED, Update, follow
from runwire_broker.gateway.front_ends.loading import Loader
from runwire_broker.gateway.front_ends.relay import Chunks, Dialect, Relay, present
from runwire_broker.gateway.front_ends.transcript import Transcript
from runwire_broker.gateway.http.parsing import convert
from runwire_broker.gateway.request_context import Visit
from runwire_broker.gateway.routes.sse import EventStream
from runwire_broker.gateway.routing import Routes
from runwire_protocol.ids import AnyId, Id, Label, Title, new_id

route = Routes()

DIALECT = Dialect(error, {}, b"")
_METADATA = ("runId", "state", "context", "forwardedProps")
"""With `runId` in it, a repeated request differs from running a message again."""


class RunAgentInput(Struct, frozen=True, rename="camel"):
    """Only the user's new messages are sent. `state`, `context` and `forwardedProps` are their metadata."""

    thread_id: AnyId
    run_id: Id
    messages: list[Any]
    resume: Any = None


class _Known(Struct, frozen=True):
    id: str
    role: str


class _Source(Struct, frozen=True, rename="camel"):
    type: Literal["data", "url"]
    value: str
    mime_type: Label = "application/octet-stream"


class _Content(Struct, frozen=True):
    type: Literal["text", "image", "audio", "video", "document"]
    text: str = ""
    source: _Source | None = None
    metadata: Any = None


class _UserMessage(Struct, frozen=True):
    id: AnyId
    content: str | list[_Content]


class _Resume(Struct, frozen=True, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None

    def __post_init__(self) -> None:
        if self.status == "resolved" and self.payload is None:
            raise ValueError("An interrupt that is `resolved` needs a `payload`")


class _Approval(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A field that is not understood may be a change to the call, so it is refused."""

    approved: bool
    reason: Title | None = None
    edited_args: dict[str, Any] | None = None


@route("POST", "/ag-ui/{agent}")
async def ag_ui_run(visit: Visit, body: RunAgentInput) -> EventStream:
    """For AG-UI's `runAgent`: send, send again or resume, and stream the answer."""
    known: list[_Known] = convert(body.messages, list[_Known])
    resume: list[_Resume] = convert(body.resume or [], list[_Resume])
    has = [message.id for message in known if message.id.isascii()]
    id: str | None
    # An agent may ask before it has said anything, so a resume too can end with the user's message.
    if (
        known
        and known[-1].role == "user"
        and (not resume or await _is_new(visit, body.thread_id, known[-1].id))
    ):
        metadata = present(**{name: visit.fields.get(name) for name in _METADATA})
        run, id = await sending.submit(
            visit, body.thread_id, body.messages, _prompt, metadata, again=False, request_id=body.run_id
        )
    else:
        run, id = await _resume(visit, body.thread_id, resume)
    return Relay(visit, DIALECT, _events(visit, run, id, Writer(run.id, body.run_id, has), has))


@route("GET", "/ag-ui/{agent}/{id}/stream")
async def ag_ui_connect(visit: Visit) -> EventStream:
    """For AG-UI's `connectAgent`: the messages and the state, then the answer that is under way."""
    run = visit.client.run(visit.path["id"])
    state = await transcript.state_of(run)
    id = await transcript.find_prompt(run, state) if state else None
    return Relay(visit, DIALECT, _events(visit, run, id, Writer(run.id, new_id(), ()), ()))


def _prompt(fields: Any) -> sending.Prompt:
    message: _UserMessage = convert(fields, _UserMessage)
    content = [_Content("text", message.content)] if isinstance(message.content, str) else message.content
    text = "\n\n".join(part.text for part in content if part.type == "text")
    return sending.Prompt(message.id, text, tuple(_file(part) for part in content if part.type != "text"))


def _file(part: _Content) -> File:
    if not (source := part.source):
        raise RunwireError("invalid", f"A part of type {part.type!r} needs a `source`.")
    name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
    if source.type == "url":
        return sending.file_at(source.value, source.mime_type, name)
    return File(source.mime_type, sending.decoded(source.value), name=name)


async def _is_new(visit: Visit, thread: str, message: str) -> bool:
    run = visit.client.run(thread)
    state = await transcript.state_of(run)
    return not (state and await transcript.find_prompt(run, state, message))


async def _resume(visit: Visit, thread: str, resume: list[_Resume]) -> tuple[Run, str | None]:
    """A cancelled approval is a denial. No other question has a way to say no, so that stops the run."""
    run, state = await sending.open_run(visit, thread, create=False)
    entries = {entry.interrupt_id: entry for entry in resume}
    asked = [(question, entries[question.id]) for question in state.questions if question.id in entries]
    if any(entry.status == "cancelled" and not question.call for question, entry in asked):
        await run.stop(generation=state.generation)
    else:
        await sending.answer(visit, run, {question.id: _reply(question, entry) for question, entry in asked})
    return run, await transcript.find_prompt(run, state)


def _reply(question: Question, entry: _Resume) -> sending.Reply:
    if entry.status == "cancelled":
        return sending.Reply(False)
    if not question.call or isinstance(entry.payload, bool):
        return sending.Reply(entry.payload)
    said: _Approval = convert(entry.payload, _Approval)
    return sending.Reply(said.approved, said.reason, said.edited_args if said.approved else None)


async def _events(
    visit: Visit, run: Run, prompt_id: str | None, writer: Writer, has: Sequence[str]
) -> Chunks:
    yield writer.start()
    if not prompt_id:
        yield writer.end(Update([]))
        return
    needs_snapshot = True
    loader = Loader(visit, run, patient=True)
    async with aclosing(follow(visit, loader, prompt_id)) as updates:
        async for update in updates:
            needs_snapshot |= update.retracted
            if not needs_snapshot:
                yield writer.write(update.pieces)
            # A snapshot would show an expired token what has replaced its answer.
            elif update.state and not (update.ending is SUPERSEDED and visit.identity.has_expired):
                async for chunks in _catch_up(loader, update, writer, has):
                    yield chunks
                needs_snapshot, has = False, ()
            if update.ending or update.blocked or update.questions:
                yield writer.end(update)
                return


async def _catch_up(loader: Loader, update: Update, writer: Writer, has: Sequence[str]) -> Chunks:
    """The messages and the state up to the end of an update whose pieces each start a message."""
    assert update.state
    earlier = await loader.ask(partial(Transcript.through, loader, update.state, update.after))
    latest = [replace(piece.message, parts=piece.parts, dropped_chars=0) for piece in update.pieces]

    async def shown() -> AsyncIterator[Message]:
        async for message in earlier:
            yield message
        for message in latest:
            yield message

    async for chunks in writer.snapshots(shown, loader.whole):
        yield chunks
    if changes := await _state_changes(shown(), set(has)):
        async for message in shown():
            if message.id in changes:
                yield state_events(await loader.whole(message))


async def _state_changes(messages: AsyncIterator[Message], has: set[str]) -> set[str]:
    """The messages that bring a client's state up to date.

    That already holds what came with the messages that it `has`, and perhaps changes of its own.
    """
    ids: set[str] = set()
    async for message in messages:
        if transcript.their_id(message.id) in has:
            ids.clear()
        elif events := state_events(message):
            if "snapshot" in events[0]:
                ids.clear()
            ids.add(message.id)
    return ids
