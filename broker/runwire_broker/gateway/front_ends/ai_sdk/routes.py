"""The routes of the Vercel AI SDK's UI message stream."""

import json
import sys
from collections import deque
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, cast

from msgspec import Meta, Struct

from runwire import Message, Question, Run, RunState, RunwireError, ToolCall, ToolResult
from runwire.internal import read_patiently, request, whole_question
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ai_sdk.messages import (
    ANSWER_SUFFIX,
    UiChunkWriter,
    UiMessageListing,
    error,
    file_parts,
    listed_result,
    listed_step,
    question_part,
)
from runwire_broker.gateway.front_ends.ai_sdk.paging import read_page
from runwire_broker.gateway.front_ends.chunks import Chunk, Chunks, Fragments
from runwire_broker.gateway.front_ends.following import call_id, follow, is_live, split_questions
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.opening import open_to_answer, open_to_read
from runwire_broker.gateway.front_ends.responses import ChunkStream, JsonStream, StreamFormat
from runwire_broker.gateway.front_ends.transcript import TranscriptRange
from runwire_broker.gateway.http.parsing import MAX_MESSAGES, convert
from runwire_broker.gateway.http.sse import EventStream
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RequestBody, RouteTable
from runwire_protocol.commands import ListRuns
from runwire_protocol.ids import AnyId, Label, Title, new_id, parent_of

route = RouteTable()

FORMAT = StreamFormat(error, {"x-vercel-ai-ui-message-stream": "v1"}, b"data: [DONE]\n\n")
JUST_ENDED_S = 30
"""For how long after it ends an answer is still replayed to a page that resumes.

A page loads its messages and then resumes, and must not miss an answer that ends in between.
"""
_OWN_FIELDS = ("id", "messages", "trigger", "messageId")
"""The fields of a request that the AI SDK itself sends. All others become the message's metadata."""

_MessagesWithResults = AsyncIterator[tuple[Message, dict[str, Message]]]
"""Messages, each with the messages that hold the results of its tool calls, by the calls' ids."""


class Chat(Struct, frozen=True, rename="camel"):
    """What `useChat` posts. Only the user's new messages go to the run, with any extra fields as metadata."""

    id: AnyId
    messages: Annotated[list[Any], Meta(min_length=1)]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None


class UiPage(RequestBody, frozen=True):
    """Which `UIMessage`s to list: the last `limit` before the one with the id `before`. By default, all."""

    before: Annotated[str, Meta(min_length=1, max_length=400)] | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_MESSAGES)] = sys.maxsize


class _UiApproval(Struct, frozen=True):
    """A tool call's approval in a `UIMessage`. `approved` is None until the person has decided."""

    id: str
    approved: bool | None = None
    reason: Title | None = None


class _UiPart(Struct, frozen=True, rename="camel"):
    """The fields that the gateway reads of a part of a `UIMessage`, whatever the part's type."""

    type: str
    text: str = ""
    url: str = ""
    media_type: Label = "application/octet-stream"
    filename: Label | None = None
    tool_call_id: AnyId | None = None
    state: str = ""
    input: Any = None
    approval: _UiApproval | None = None


class _UiMessage(Struct, frozen=True):
    """The fields that the gateway reads of a `UIMessage`."""

    id: AnyId
    role: Literal["user", "assistant"]
    parts: list[_UiPart]


@route("POST", "/ai-sdk/{agent}", "read", run_in="id")
async def ai_sdk_send(context: RequestContext, body: Chat) -> EventStream:
    """For `useChat`: send, edit, regenerate or approve, and stream the answer."""
    last: _UiMessage = convert(body.messages[-1], _UiMessage)
    if last.role == "assistant":
        return await _continue_answer(context, body.id, last)
    metadata = {name: value for name, value in context.fields.items() if name not in _OWN_FIELDS}
    again = body.trigger == "regenerate-message" or body.message_id == last.id
    loader, id = await sending.submit(
        context,
        body.id,
        body.messages,
        _prompt,
        metadata or None,
        again=again,
        request_id=context.idempotency_key or new_id(),
    )
    return ChunkStream(context, FORMAT, _chunks(context, loader, id, UiChunkWriter()))


@route("GET", "/ai-sdk/{agent}/{id}/stream", "read", run_in="id")
async def ai_sdk_resume(context: RequestContext) -> EventStream | None:
    """For `useChat`: stream the answer that is under way, from its start."""
    loader, state = await open_to_read(context, context.path["id"], patient=True)
    id = state and await transcript.find_prompt(loader.run, state)
    if not state or not id or not (is_live(state) or await _just_ended(context, state)):
        return None
    return ChunkStream(context, FORMAT, _chunks(context, loader, id, UiChunkWriter()))


@route("GET", "/ai-sdk/{agent}/{id}/messages", "read", run_in="id")
async def ai_sdk_messages(context: RequestContext, query: UiPage) -> list[Any]:
    """For `useChat`: list the transcript as `UIMessage`s: all, or the last `limit` before `before`."""
    loader, state = await open_to_read(context, context.path["id"], patient=False)
    if not state:
        return []
    approvals, questions = split_questions(state)
    page = await read_page(loader, state, query.before, query.limit)
    messages = _with_results(page.messages, transcript.early_results(state))
    listing = UiMessageListing(page.prompt_id)
    fragments = _listing(loader, listing, messages, approvals, [] if query.before else questions)
    return cast(list[Any], JsonStream(context, fragments))


class _HeldMessage(NamedTuple):
    """A message that is held back until the results of its tool calls have been read."""

    message: Message
    call_ids: list[str]


async def _with_results(messages: TranscriptRange, early: dict[str, Message]) -> _MessagesWithResults:
    """Yield each user's or agent's message with the results of its calls, which it reads ahead to find.

    `early` has the results that are not in the transcript yet.
    """
    held: deque[_HeldMessage] = deque()
    results = dict(early)

    def take() -> tuple[Message, dict[str, Message]]:
        message, calls = held.popleft()
        return message, {id: results.pop(id) for id in calls if id in results}

    async for message in messages:
        results |= {str(part.call_id): message for part in message.parts if isinstance(part, ToolResult)}
        if message.role in ("user", "assistant"):
            call_ids = [str(part.id) for part in message.parts if isinstance(part, ToolCall)]
            held.append(_HeldMessage(message, call_ids))
        while held and all(id in results for id in held[0].call_ids):
            yield take()
    while held:
        yield take()


async def _listing(
    loader: MessageLoader,
    listing: UiMessageListing,
    steps: _MessagesWithResults,
    approvals: list[Question],
    questions: list[Question],
) -> Fragments:
    """Yield a transcript as the JSON array of `UIMessage`s, with its open approvals and questions."""
    asked = {call_id(approval): approval.id for approval in approvals}

    async def through_next_result(parts: deque[Chunk], results: dict[str, Message]) -> bytes:
        """Take parts up to the next call that has a result, so that only one result is held at a time."""
        fragment = bytearray()
        id = None
        while parts and id not in results:
            part = parts.popleft()
            id = part.get("toolCallId")
            if id in results:
                result = await loader.load_whole(results[id])
                part |= listed_result(id, result)
                parts += file_parts(result.parts)
            elif id in asked:
                part |= {"state": "approval-requested", "approval": {"id": asked[id]}}
            fragment += listing.answer_part(part)
        return bytes(fragment)

    async for message, results in steps:
        if message.role == "user":
            yield listing.prompt(await loader.load_whole(message))
            continue
        parts = deque(listed_step(await loader.load_whole(message)))
        while parts:
            yield await through_next_result(parts, results)
    for question in questions:
        yield listing.answer_part(question_part(await whole_question(loader.run, question), is_open=True))
    yield listing.end()


def _prompt(fields: Any) -> sending.PostedMessage:
    """Parse a user's `UIMessage`, which may have only text and files."""
    message: _UiMessage = convert(fields, _UiMessage)
    if other := next((part for part in message.parts if part.type not in ("text", "file")), None):
        raise RunwireError("invalid", f"A user's message takes text and files, not {other.type[:100]!r}.")
    text = "\n\n".join(part.text for part in message.parts if part.type == "text")
    files = [
        sending.file_from_url(p.url, p.media_type, p.filename) for p in message.parts if p.type == "file"
    ]
    return sending.PostedMessage(message.id, text, tuple(files))


async def _continue_answer(context: RequestContext, chat: str, answer: _UiMessage) -> EventStream:
    """Pass on the approvals in a posted assistant message, and stream the rest of that answer."""
    loader, state = await open_to_answer(context, chat)
    run = loader.run
    id = await transcript.find_prompt(run, state, answer.id.removesuffix(ANSWER_SUFFIX))
    if not id:
        raise RunwireError("not_found", f"Run {chat!r} no longer has {answer.id!r}. Load its messages again.")
    await sending.answer(context, run, await _replies(run, state, answer))
    steps = [place for place, part in enumerate(answer.parts) if part.type == "step-start"]
    calls = [p.tool_call_id for p in answer.parts if p.tool_call_id and not p.state.startswith("output-")]
    # A step with tool calls is complete. A last step without any may have grown since the client got it.
    unsealed = bool(steps) and not any(part.tool_call_id for part in answer.parts[steps[-1] :])
    return ChunkStream(
        context, FORMAT, _chunks(context, loader, id, UiChunkWriter(len(steps), calls, redo_last=unsealed))
    )


async def _replies(run: Run, state: RunState, answer: _UiMessage) -> dict[str, sending.PostedAnswer]:
    """Return the person's decisions in an assistant message on approvals that are still open, by id.

    If the page has changed a call's `input`, the person has approved that input and not the model's.
    """
    asked = {question.id: question.call for question in state.questions}
    replies = {}
    for part in answer.parts:
        approval = part.approval
        if approval and approval.approved is not None and approval.id in asked:
            changed = approval.approved and await _is_changed(run, asked[approval.id], part.input)
            replies[approval.id] = sending.PostedAnswer(
                approval.approved, approval.reason, part.input if changed else None
            )
    return replies


async def _is_changed(run: Run, call: ToolCall | None, shown: Any) -> bool:
    """Return whether the arguments that a page has `shown` differ from the call's own.

    They are compared as JavaScript reads them, with every number as a float.
    """
    if not call or shown is None:
        return False
    whole: Any = (await run.message(str(call.id))).parts[0] if call.dropped_chars else call
    ours, theirs = (json.loads(json.dumps(each), parse_int=float) for each in (whole.arguments, shown))
    return bool(ours != theirs)


async def _just_ended(context: RequestContext, state: RunState) -> bool:
    """Return whether the run is not idle, or was updated within the last `JUST_ENDED_S`.

    A transcript that was forked, imported or selected has no turns, and so no answer that has just ended.
    """
    if not state.turns:
        return False
    since = context.client.now() - JUST_ENDED_S
    tree = await request(context.client, ListRuns(within=(state.id,), roots_only=not parent_of(state.id)))
    return any(row.id == state.id and (row.activity != "idle" or row.updated_at > since) for row in tree)


async def _chunks(
    context: RequestContext, loader: MessageLoader, prompt_id: str, writer: UiChunkWriter
) -> Chunks:
    """Yield the chunks of the answer to a prompt, until it ends or waits for nothing but approvals."""
    yield writer.start(prompt_id)
    async with aclosing(follow(context, loader, prompt_id)) as updates:
        async for update in updates:
            yield writer.write(update)
            if not update.state:
                continue
            # The client sends approvals only once the other calls of their step have results.
            for call, result in transcript.early_results(update.state).items():
                if call in writer.open_calls:
                    yield writer.results(
                        (await read_patiently(partial(loader.load_whole, result)) or result).parts
                    )
            yield writer.ask(update.approvals, update.questions)
            if update.ending or update.blocked:
                yield writer.end(update.ending)
                return
