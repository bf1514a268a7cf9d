"""The routes of the Vercel AI SDK's UI message stream."""

import json
import sys
from functools import partial
from typing import Annotated, Any, Literal, cast

from msgspec import Meta, Struct

from runwire import Run, RunState, RunwireError, ToolCall
from runwire.internal import request
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ai_sdk.listing import list_page
from runwire_broker.gateway.front_ends.ai_sdk.paging import read_page
from runwire_broker.gateway.front_ends.ai_sdk.parts import NOT_IMPORTED, user_message
from runwire_broker.gateway.front_ends.ai_sdk.posted import UiMessage, read_history, read_prompt, read_tools
from runwire_broker.gateway.front_ends.ai_sdk.recent_loads import LoadedAnswer, note_load, take_load
from runwire_broker.gateway.front_ends.ai_sdk.shown import HeldAnswer
from runwire_broker.gateway.front_ends.ai_sdk.streaming import AnswerStream
from runwire_broker.gateway.front_ends.ai_sdk.versions import version_of
from runwire_broker.gateway.front_ends.chunks import Chunk
from runwire_broker.gateway.front_ends.following import is_live
from runwire_broker.gateway.front_ends.opening import open_to_answer, open_to_read
from runwire_broker.gateway.front_ends.responses import JsonStream
from runwire_broker.gateway.front_ends.screen_calls import give_results
from runwire_broker.gateway.http.parsing import MAX_MESSAGES, convert
from runwire_broker.gateway.http.sse import EventStream
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RequestBody, RouteTable
from runwire_protocol.commands import ListRuns
from runwire_protocol.ids import AnyId, new_id, parent_of
from runwire_protocol.messages.front_end_ids import ANSWER_SUFFIX, front_end_id

route = RouteTable()

JUST_ENDED_S = 30
"""For how long after it ends an answer is still replayed to a page that resumes.

A page loads its messages and then resumes, and must not miss an answer that ends in between.
"""
_OWN_FIELDS = ("id", "trigger", "messageId", "importMessages")
"""The small fields of a request that the gateway reads. All others become the message's metadata."""

Trigger = Literal[
    "submit-message",
    "regenerate-message",
    "resume-stream",  # from `RunwireTransport`, with what it has of an answer whose stream it has lost
    # The names that the SDK's guides give these, in a body that a page prepares itself:
    "submit-user-message",
    "submit-tool-result",
    "regenerate-assistant-message",
]


class Chat(Struct, frozen=True, rename="camel"):
    """What `useChat` posts: its whole chat as `messages`, or only the last as `message`.

    Only the user's new messages go to the run, with any extra fields as metadata. With `importMessages`,
    the earlier ones are imported into a run that has none.
    """

    id: AnyId
    messages: list[Any] = []
    message: Any = None
    trigger: Trigger = "submit-message"
    message_id: str | None = None
    import_messages: bool = False


class UiPage(RequestBody, frozen=True):
    """Which `UIMessage`s to list: the last `limit` before the one with the id `before`. By default, all."""

    before: Annotated[str, Meta(min_length=1, max_length=400)] | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_MESSAGES)] = sys.maxsize


@route("POST", "/ai-sdk/{agent}", "read", run_in="id")
async def ai_sdk_send(context: RequestContext, body: Chat) -> EventStream:
    """For `useChat`: send, edit, regenerate, approve or give a tool's result, and stream the answer."""
    version_of(context.request.headers)  # a bad one is refused before anything is done
    messages = body.messages or ([] if body.message is None else [body.message])
    regenerates = body.trigger.startswith("regenerate")
    if not messages and not regenerates:
        raise RunwireError("invalid", "Give the chat as `messages`, or its last message as `message`.")
    if not messages:
        stored = await _stored_prompt(context, body.id, body.message_id)
        return await _send(context, body, [stored], again=True)
    last: UiMessage = convert(messages[-1], UiMessage)
    if last.role == "assistant":
        return await _continue_answer(context, body, last)
    return await _send(context, body, messages, again=regenerates or body.message_id == last.id)


@route("GET", "/ai-sdk/{agent}/{id}/stream", "read", run_in="id")
async def ai_sdk_resume(context: RequestContext) -> EventStream | None:
    """For `useChat`: stream the answer that is under way, from its start."""
    loader, state = await open_to_read(context, context.path["id"], patient=True)
    id = state and await transcript.find_prompt(loader.run, state)
    if not state or not id:
        return None
    version = version_of(context.request.headers)
    says_what_it_has = version.is_runwires or "last-event-id" in context.request.headers
    load = None if version.can_reset or says_what_it_has else take_load(context, front_end_id(id))
    if not (load or is_live(state) or await _may_lack_answer(context, state, id)):
        return None
    shown = load.parts() if load and version.adds_to_loaded else ()
    return AnswerStream(context, loader, HeldAnswer(shown)).response(id)


@route("GET", "/ai-sdk/{agent}/{id}/messages", "read", run_in="id")
async def ai_sdk_messages(context: RequestContext, query: UiPage) -> list[Any]:
    """For `useChat`: list the transcript as `UIMessage`s: all, or the last `limit` before `before`."""
    version = version_of(context.request.headers)
    loader, state = await open_to_read(context, context.path["id"], patient=False)
    if not state:
        return []
    before = query.before
    if not before and not version.can_reset and is_live(state):  # it would add the resumed answer to this
        prompt_id = await transcript.find_prompt(loader.run, state)
        before = prompt_id and front_end_id(prompt_id) + ANSWER_SUFFIX
    page = await read_page(loader, state, before, query.limit)
    load = LoadedAnswer() if is_live(state) and not query.before else None
    if not query.before:
        note_load(context, load)
    return cast(list[Any], JsonStream(context, list_page(loader, state, page, version, load)))


async def _send(context: RequestContext, body: Chat, messages: list[Any], *, again: bool) -> EventStream:
    """Send the last of `messages`, and stream its answer."""
    metadata = {name: value for name, value in context.fields.items() if name not in _OWN_FIELDS}
    if body.messages and body.message is not None:
        metadata["message"] = body.message
    history = sending.history_in(messages)
    loader, id = await sending.submit(
        context,
        body.id,
        messages,
        read_prompt,
        metadata or None,
        again=again,
        request_id=context.idempotency_key or new_id(),
        tools=read_tools(context.fields.get("tools")),
        history=partial(read_history, history) if body.import_messages else None,
    )
    may_be_lost = history and not body.import_messages
    notices = partial(_not_imported, loader.run, messages, len(history)) if may_be_lost else None
    return AnswerStream(context, loader).response(id, notices)


async def _not_imported(run: Run, messages: list[Any], earlier: int, state: RunState) -> list[Chunk]:
    """Return a notice if the run starts with a request's new messages, and so lacks the `earlier` ones."""
    first = state.messages[0].id if state.messages else ""
    if front_end_id(first) != messages[earlier].get("id") or await run.history(before=first, limit=1):
        return []
    return [{"type": NOT_IMPORTED, "data": {"messages": earlier}, "transient": True}]


async def _stored_prompt(context: RequestContext, chat: str, message_id: str | None) -> Chunk:
    """Return as a `UIMessage` the prompt that `message_id` names or answers, or else the last prompt."""
    loader, state = await open_to_read(context, chat, patient=False)
    is_reached = message_id is None
    if state:
        async for message in transcript.backwards(loader.run, state):
            id = front_end_id(message.id)
            is_reached = is_reached or message_id in (id, id + ANSWER_SUFFIX)
            if is_reached and transcript.is_prompt(message):
                return user_message(await loader.load_whole(message))
    raise RunwireError("not_found", f"Run {chat!r} has no such message to answer again. Load its messages.")


async def _continue_answer(context: RequestContext, body: Chat, answer: UiMessage) -> EventStream:
    """Pass on the approvals and results in a posted assistant message, and stream the rest of that answer."""
    only_reads = body.trigger == "resume-stream"
    loader, state = await (
        open_to_read(context, body.id, patient=True) if only_reads else open_to_answer(context, body.id)
    )
    run = loader.run
    id = state and await transcript.find_prompt(run, state, answer.id.removesuffix(ANSWER_SUFFIX))
    if not state or not id:
        raise RunwireError(
            "not_found", f"Run {run.id!r} no longer has {answer.id!r}. Load its messages again."
        )
    if not only_reads:
        await sending.answer(context, run, await _replies(run, state, answer))
        results = {p.tool_call_id: p.result for p in answer.parts if p.tool_call_id and p.result}
        await give_results(context, run.id, {c.id: results[c.id] for c in state.calls if c.id in results})
    return AnswerStream(context, loader, HeldAnswer(answer.parts)).response(id)


async def _replies(run: Run, state: RunState, answer: UiMessage) -> dict[str, sending.PostedAnswer]:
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


async def _may_lack_answer(context: RequestContext, state: RunState, prompt_id: str) -> bool:
    """Return whether a page that resumes may have loaded its messages before the last answer ended.

    A version that would show the answer twice must say so, by naming the prompt as its `Last-Event-ID`.
    Any other may if the run is not idle, or was updated within the last `JUST_ENDED_S`. A transcript that
    was forked, imported or selected has no turns, and so no answer that has just ended.
    """
    if not state.turns:
        return False
    if not version_of(context.request.headers).can_reset:
        return context.request.headers.get("last-event-id") == front_end_id(prompt_id)
    since = context.client.now() - JUST_ENDED_S
    tree = await request(context.client, ListRuns(within=(state.id,), roots_only=not parent_of(state.id)))
    return any(row.id == state.id and (row.activity != "idle" or row.updated_at > since) for row in tree)
