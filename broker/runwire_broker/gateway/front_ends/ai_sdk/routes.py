"""The routes of the Vercel AI SDK's UI message stream."""

import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any, Literal, cast

from msgspec import Meta, Struct

from runwire import Message, Question, Run, RunState, RunwireError, ToolCall, ToolResult
from runwire.sync.message_diff import fetch
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ai_sdk.messages import (
    ANSWER,
    Listing,
    Writer,
    error,
    question_part,
    stored_result,
    stored_step,
)
from runwire_broker.gateway.front_ends.following import call_id, follow, is_live, split_questions
from runwire_broker.gateway.front_ends.loading import Loader
from runwire_broker.gateway.front_ends.relay import Chunk, Chunks, Dialect, Fragments, JsonStream, Relay
from runwire_broker.gateway.front_ends.transcript import Transcript
from runwire_broker.gateway.http.parsing import convert
from runwire_broker.gateway.request_context import Visit
from runwire_broker.gateway.routes.sse import EventStream
from runwire_broker.gateway.routing import Routes
from runwire_protocol.ids import AnyId, Label, Title, new_id

route = Routes()

DIALECT = Dialect(error, {"x-vercel-ai-ui-message-stream": "v1"}, b"data: [DONE]\n\n")
JUST_ENDED_S = 30
"""A page loads its messages and then resumes. An answer that ends in between must still be replayed."""
_OWN_FIELDS = ("id", "messages", "trigger", "messageId")

_Steps = AsyncIterator[tuple[Message, dict[str, Message]]]


class Chat(Struct, frozen=True, rename="camel"):
    """Only the user's new messages are sent. Other fields are their metadata."""

    id: AnyId
    messages: Annotated[list[Any], Meta(min_length=1)]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None


class _Approval(Struct, frozen=True):
    id: str
    approved: bool | None = None
    reason: Title | None = None


class _Part(Struct, frozen=True, rename="camel"):
    type: str
    text: str = ""
    url: str = ""
    media_type: Label = "application/octet-stream"
    filename: Label | None = None
    tool_call_id: AnyId | None = None
    state: str = ""
    input: Any = None
    approval: _Approval | None = None


class _Message(Struct, frozen=True):
    id: AnyId
    role: Literal["user", "assistant"]
    parts: list[_Part]


@route("POST", "/ai-sdk/{agent}")
async def ai_sdk_send(visit: Visit, body: Chat) -> EventStream:
    """For `useChat`: send, edit, regenerate or approve, and stream the answer."""
    last: _Message = convert(body.messages[-1], _Message)
    if last.role == "assistant":
        return await _carry_on(visit, body.id, last)
    metadata = {name: value for name, value in visit.fields.items() if name not in _OWN_FIELDS}
    again = body.trigger == "regenerate-message" or body.message_id == last.id
    run, id = await sending.submit(
        visit,
        body.id,
        body.messages,
        _prompt,
        metadata or None,
        again=again,
        request_id=visit.key or new_id(),
    )
    return Relay(visit, DIALECT, _chunks(visit, run, id, Writer()))


@route("GET", "/ai-sdk/{agent}/{id}/stream")
async def ai_sdk_resume(visit: Visit) -> EventStream | None:
    """For `useChat`: the answer that is under way, from its start."""
    run = visit.client.run(visit.path["id"])
    state = await transcript.state_of(run)
    id = state and await transcript.find_prompt(run, state)
    if not state or not id or not (is_live(state) or await _just_ended(visit, state)):
        return None
    return Relay(visit, DIALECT, _chunks(visit, run, id, Writer()))


@route("GET", "/ai-sdk/{agent}/{id}/messages")
async def ai_sdk_messages(visit: Visit) -> list[Any]:
    """For `useChat`: the whole transcript, as `UIMessage`s."""
    run = visit.client.run(visit.path["id"])
    if not (state := await transcript.state_of(run)):
        return []
    loader = Loader(visit, run, patient=False)
    approvals, questions = split_questions(state)
    messages = _with_results(await Transcript.through(loader, state), transcript.early_results(state))
    return cast(list[Any], JsonStream(visit, _listing(loader, messages, approvals, questions)))


async def _with_results(messages: Transcript, early: dict[str, Message]) -> _Steps:
    """Each message with the results of its calls, by call. Those come later, so it reads ahead to them."""
    held: deque[tuple[Message, list[str]]] = deque()
    results = dict(early)

    def take() -> tuple[Message, dict[str, Message]]:
        message, calls = held.popleft()
        return message, {id: results.pop(id) for id in calls if id in results}

    async for message in messages:
        results |= {str(part.call_id): message for part in message.parts if isinstance(part, ToolResult)}
        if message.role in ("user", "assistant"):
            held.append((message, [str(part.id) for part in message.parts if isinstance(part, ToolCall)]))
        while held and all(id in results for id in held[0][1]):
            yield take()
    while held:
        yield take()


async def _listing(
    loader: Loader, steps: _Steps, approvals: list[Question], questions: list[Question]
) -> Fragments:
    listing, asked = Listing(), {call_id(approval): approval.id for approval in approvals}

    async def through_next_result(parts: deque[Chunk], results: dict[str, Message]) -> bytes:
        fragment, id = bytearray(), None
        while parts and id not in results:
            part = parts.popleft()
            if (id := part.get("toolCallId")) in results:
                part |= stored_result(id, await loader.whole(results[id]))
            elif id in asked:
                part |= {"state": "approval-requested", "approval": {"id": asked[id]}}
            fragment += listing.answer_part(part)
        return bytes(fragment)

    async for message, results in steps:
        if message.role == "user":
            yield listing.prompt(await loader.whole(message))
            continue
        parts = deque(stored_step(await loader.whole(message)))
        while parts:
            yield await through_next_result(parts, results)
    for question in questions:
        yield listing.answer_part(question_part(await loader.run._whole(question), is_open=True))
    yield listing.end()


def _prompt(fields: Any) -> sending.Prompt:
    message: _Message = convert(fields, _Message)
    if other := next((part for part in message.parts if part.type not in ("text", "file")), None):
        raise RunwireError("invalid", f"A user's message takes text and files, not {other.type[:100]!r}.")
    text = "\n\n".join(part.text for part in message.parts if part.type == "text")
    files = [sending.file_at(p.url, p.media_type, p.filename) for p in message.parts if p.type == "file"]
    return sending.Prompt(message.id, text, tuple(files))


async def _carry_on(visit: Visit, chat: str, answer: _Message) -> EventStream:
    """Pass on the approvals in an answer, and stream what the client lacks of it."""
    run, state = await sending.open_run(visit, chat, create=False)
    if not (id := await transcript.find_prompt(run, state, answer.id.removesuffix(ANSWER))):
        raise RunwireError("not_found", f"Run {chat!r} no longer has {answer.id!r}. Load its messages again.")
    await sending.answer(visit, run, await _replies(run, state, answer))
    steps = [place for place, part in enumerate(answer.parts) if part.type == "step-start"]
    calls = [p.tool_call_id for p in answer.parts if p.tool_call_id and not p.state.startswith("output-")]
    # Calls end a step. One without any may have grown since.
    unsealed = bool(steps) and not any(part.tool_call_id for part in answer.parts[steps[-1] :])
    return Relay(visit, DIALECT, _chunks(visit, run, id, Writer(len(steps), calls, redo_last=unsealed)))


async def _replies(run: Run, state: RunState, answer: _Message) -> dict[str, sending.Reply]:
    """A page that has changed a call's `input` has approved that, and not what the model wrote."""
    asked, replies = {question.id: question.call for question in state.questions}, {}
    for part in answer.parts:
        if (said := part.approval) and said.approved is not None and said.id in asked:
            changed = said.approved and await _is_changed(run, asked[said.id], part.input)
            replies[said.id] = sending.Reply(said.approved, said.reason, part.input if changed else None)
    return replies


async def _is_changed(run: Run, call: ToolCall | None, shown: Any) -> bool:
    """Compared as JavaScript reads them, which is with every number as a float."""
    if not call or shown is None:
        return False
    whole: Any = (await run.message(str(call.id))).parts[0] if call.dropped_chars else call
    ours, theirs = (json.loads(json.dumps(each), parse_int=float) for each in (whole.arguments, shown))
    return bool(ours != theirs)


async def _just_ended(visit: Visit, state: RunState) -> bool:
    since = visit.client.now() - JUST_ENDED_S
    rows = [row for row in await visit.client.list_runs() if row.id == state.id]
    return any(row.activity != "idle" or row.updated_at > since for row in rows)


async def _chunks(visit: Visit, run: Run, prompt_id: str, writer: Writer) -> Chunks:
    yield writer.start(prompt_id)
    loader = Loader(visit, run, patient=True)
    async with aclosing(follow(visit, loader, prompt_id)) as updates:
        async for update in updates:
            yield writer.write(update)
            if not update.state:
                continue
            # The client sends approvals only once the other calls of their step have results.
            for call, result in transcript.early_results(update.state).items():
                if call in writer.open_calls:
                    yield writer.results((await fetch(partial(loader.whole, result)) or result).parts)
            yield writer.ask(update.approvals, update.questions)
            if update.ending or update.blocked:
                yield writer.end(update.ending)
                return
