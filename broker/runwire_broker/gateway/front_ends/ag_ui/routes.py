"""The routes of AG-UI. Its *thread* is a runwire run, and its *run* is an answer until the page must act."""

from functools import partial
from typing import Any

from msgspec import Struct

from runwire import RunwireError, ToolSpec
from runwire_broker.gateway.front_ends import sending, transcript
from runwire_broker.gateway.front_ends.ag_ui import posted
from runwire_broker.gateway.front_ends.ag_ui.events import AgUiClient, AgUiEventWriter, error
from runwire_broker.gateway.front_ends.ag_ui.importing import read_history
from runwire_broker.gateway.front_ends.ag_ui.streams import answer_events
from runwire_broker.gateway.front_ends.chunks import without_nulls
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.opening import open_to_answer, open_to_read
from runwire_broker.gateway.front_ends.responses import ChunkStream, StreamFormat
from runwire_broker.gateway.front_ends.screen_calls import give_results
from runwire_broker.gateway.http.parsing import convert
from runwire_broker.gateway.http.sse import EventStream
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RouteTable
from runwire_protocol.ids import AnyId, Id, new_id

route = RouteTable()

FORMAT = StreamFormat(error, {}, b"")
_METADATA = ("runId", "state", "context", "forwardedProps")
"""The fields of a request that become its message's metadata.

`runId` is among them so that the same message under a new `runId` counts as changed, and gets a new answer.
Under the same `runId` it is a retry.
"""


class RunAgentInput(Struct, frozen=True, rename="camel"):
    """The body that AG-UI posts.

    Of `messages`, only the user's new ones and the results of the page's tools go to the run, with `state`,
    `context` and `forwardedProps` as metadata. A client before AG-UI 1.0 has no `protocolVersion`.
    """

    thread_id: AnyId
    run_id: Id
    messages: list[Any]
    resume: Any = None
    tools: Any = None
    protocol_version: Any = None
    import_messages: bool = False


@route("POST", "/ag-ui/{agent}", "read", run_in="thread_id")
async def ag_ui_run(context: RequestContext, body: RunAgentInput) -> EventStream:
    """For AG-UI's `runAgent`: send, send again, resume or give results, and stream the answer."""
    known: list[posted.Heading] = convert(body.messages, list[posted.Heading])
    resume: list[posted.ResumeEntry] = convert(body.resume or [], list[posted.ResumeEntry])
    tools = posted.tools(body.tools, context.backend.limits)
    results = posted.results(body.messages)
    thread = body.thread_id
    to_send = posted.ending_with_send(body.messages, has_resume=bool(resume))
    id: str | None
    left_out = {}
    if posted.gives_only_results(context.fields.get("forwardedProps")):
        await _offer_results(context, thread, results)
        loader, id = MessageLoader(context, context.client.run(thread), patient=False), None
    # An agent may ask before it has said anything, so a resume too can end with the user's message.
    elif to_send and (not resume or await _is_new(context, thread, to_send[-1]["id"])):
        await _offer_results(context, thread, results)
        loader, id = await _send(context, body, to_send, tools)
        left_out = posted.left_out(body.tools, tools, to_send[-1].get("metadata"), context.backend.limits)
    else:
        loader, id = await _resume(context, thread, resume, results)
    client = AgUiClient(
        is_legacy=not body.protocol_version,
        tools=frozenset(tool.name for tool in tools),
        has_posted=True,
        message_ids=[message.id for message in known if message.id.isascii()],
        left_out=left_out,
    )
    writer = AgUiEventWriter(thread, body.run_id, client)
    return ChunkStream(context, FORMAT, answer_events(context, loader, id, writer))


@route("GET", "/ag-ui/{agent}/{id}/stream", "read", run_in="id")
async def ag_ui_connect(context: RequestContext) -> EventStream:
    """For AG-UI's `connectAgent`: stream the messages and the state, then the answer that is under way."""
    loader, state = await open_to_read(context, context.path["id"], patient=True)
    id = await transcript.find_prompt(loader.run, state) if state else None
    query = context.request.query_params  # not a struct, as a page's address may have a query of its own
    client = AgUiClient(
        is_legacy="protocolVersion" not in query,
        tools=frozenset(query.getlist("tool")),
        claimed=query.getlist("claimed"),
    )
    writer = AgUiEventWriter(loader.run.id, new_id(), client)
    return ChunkStream(context, FORMAT, answer_events(context, loader, id, writer))


async def _send(
    context: RequestContext, body: RunAgentInput, messages: list[Any], tools: list[ToolSpec]
) -> tuple[MessageLoader, str]:
    """Send the user's new messages. Return the run's loader and the id of the last of them."""
    limits = context.backend.limits
    return await sending.submit(
        context,
        body.thread_id,
        messages,
        partial(posted.prompt, limits),
        without_nulls(**{name: context.fields.get(name) for name in _METADATA}),
        again=False,
        request_id=body.run_id,
        tools=tools,
        history=partial(read_history, sending.history_in(messages), limits) if body.import_messages else None,
    )


async def _is_new(context: RequestContext, thread: str, message: str) -> bool:
    """Return whether the user's message with this id is not in the thread's transcript yet."""
    loader, state = await open_to_read(context, thread, patient=False)
    return not (state and await transcript.find_prompt(loader.run, state, message))


async def _offer_results(context: RequestContext, thread: str, results: posted.Results) -> None:
    """Give results if the caller may. They may be old ones, so they must not fail a send or a connect."""
    if results and await context.may("answer", thread):
        try:
            await give_results(context, thread, results)
        except RunwireError as refusal:
            if refusal.code not in ("not_found", "forbidden"):
                raise


async def _resume(
    context: RequestContext, thread: str, resume: list[posted.ResumeEntry], results: posted.Results
) -> tuple[MessageLoader, str | None]:
    """Pass on results and responses to interrupts. Return the run's loader and the id of its last prompt.

    A cancelled approval is a denial. No other question has a way to say no, so cancelling one stops the run.
    """
    loader, state = await open_to_answer(context, thread)
    run = loader.run
    await give_results(context, thread, results)
    entries = {entry.interrupt_id: entry for entry in resume}
    asked = [(question, entries[question.id]) for question in state.questions if question.id in entries]
    if any(entry.status == "cancelled" and not question.call for question, entry in asked):
        await context.authorize(context.action("stop", run.id))
        await run.stop(generation=state.generation)
    else:
        await sending.answer(
            context, run, {question.id: posted.reply(question, entry) for question, entry in asked}
        )
    return loader, await transcript.find_prompt(run, state)
