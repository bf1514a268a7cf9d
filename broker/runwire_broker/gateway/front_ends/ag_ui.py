"""The routes of AG-UI. Its thread is our run, and its run is our answer up to the next question."""

from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from runwire import File, Message, Question, Run, RunwireError
from runwire.pieces import fetch
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ag_ui_events import Writer, error, state_events
from runwire_broker.gateway.front_ends.following import Update, follow
from runwire_broker.gateway.front_ends.relay import Chunks, Dialect, Relay, present
from runwire_broker.gateway.parsing import convert
from runwire_broker.gateway.routing import Routes
from runwire_broker.gateway.sse import EventStream
from runwire_broker.gateway.visits import Visit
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
    first = True
    async with aclosing(follow(visit, run, prompt_id)) as updates:
        async for update in updates:
            if first or update.retracted:
                messages = await _so_far(run, update)
                chunks = writer.snapshot(messages) + state_events(_unseen(messages, has if first else ()))
            else:
                chunks = writer.write(update.pieces)
            first = False
            if update.ending or update.blocked or update.questions:
                yield chunks + writer.end(update)
                return
            yield chunks


async def _so_far(run: Run, update: Update) -> list[Message]:
    """The transcript up to the end of an update whose pieces each start a message."""
    assert update.state
    earlier = await fetch(partial(transcript.whole_transcript, run, update.state, through=update.after))
    if earlier is None:
        raise RunwireError("not_found", f"Run {run.id!r} was edited or deleted meanwhile. Connect again.")
    return earlier + [replace(piece.message, parts=piece.parts) for piece in update.pieces]


def _unseen(messages: list[Message], has: Sequence[str]) -> list[Message]:
    """A client's state already holds what came with its messages, and perhaps changes of its own."""
    known = set(has)
    places = [place for place, message in enumerate(messages) if transcript.their_id(message.id) in known]
    return messages[places[-1] + 1 :] if places else messages
