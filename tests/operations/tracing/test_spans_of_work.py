import asyncio
from contextlib import asynccontextmanager, nullcontext

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai
from opentelemetry.trace import SpanKind

import runwire
from runwire import ToolCall
from runwire.agents.spans import UNTRACED
from runwire_broker import Broker
from runwire_broker.testing import serving
from tests.support.processes import ROOT
from tests.support.spans import SECRET, SEND, SPAN_ID, TRACE_ID, TRACEPARENT, verdict
from tests.support.stage import until


async def test_one_trace_holds_the_request_the_turn_its_tools_and_its_sub_agents(
    spans, client, http, web, worker, serve
):
    elsewhere, woken = runwire.Worker(), asyncio.Event()

    @elsewhere.tool
    def plain(text: str):
        with spans.open("in a thread"):
            return text

    @elsewhere.tool
    async def delegate(call: runwire.Call):
        return await (await call.spawn("of_tool", SECRET)).result()

    async def answer(turn):
        return SECRET

    for name in ("of_tool", "of_reported", "background"):
        worker.agent(name=name)(answer)

    @worker.agent(tools=["plain", "delegate"])
    async def lead(turn):
        if woken.is_set():
            return
        woken.set()
        for _ in range(100):
            yield SECRET
        with spans.open("plan"):
            await turn.call_tools([ToolCall("plain", {"text": SECRET}, "model-1"), ToolCall("delegate", {})])
        reported = await turn.report_call(ToolCall("own\ud800", {"text": SECRET}))
        await (await reported.spawn("of_reported", SECRET)).result()
        await reported.finish(SECRET)
        await turn.add_usage(input_tokens=3, output_tokens=5)
        await turn.add_usage(input_tokens=4, output_tokens=6, model="small")
        await turn.spawn("background", SECRET, background=True)

    await serve(worker)
    await serve(elsewhere)
    await client.create_run(id="chat", agents=["lead"])
    headers = {"traceparent": TRACEPARENT, "tracestate": "a=1, b@c=x y"}
    sent = await web.post(f"{http}/v1/runs/chat/messages", json={"text": SECRET}, headers=headers)
    first, _ = await spans.all("invoke_agent lead", 2)
    await spans.one("invoke_agent background")
    request = await spans.one(SEND)

    assert (request.kind, f"{request.parent.span_id:016x}") == (SpanKind.SERVER, SPAN_ID)
    assert request.attributes["http.response.status_code"] == sent.status_code
    assert {f"{span.context.trace_id:032x}" for span in spans.ended} == {TRACE_ID}
    assert {span.context.trace_state.to_header() for span in spans.ended} == {"a=1,b@c=x y"}
    names = {span.context.span_id: span.name for span in spans.ended}
    assert sorted((span.name, names[span.parent.span_id]) for span in spans.ended if span is not request) == [
        ("execute_tool delegate", "plan"),
        ("execute_tool own\ufffd", "invoke_agent lead"),
        ("execute_tool plain", "plan"),
        ("in a thread", "execute_tool plain"),
        ("invoke_agent background", "invoke_agent lead"),
        ("invoke_agent lead", SEND),
        ("invoke_agent lead", "invoke_agent lead"),
        ("invoke_agent of_reported", "execute_tool own\ufffd"),
        ("invoke_agent of_tool", "execute_tool delegate"),
        ("plan", "invoke_agent lead"),
    ]
    assert {verdict(span) for span in spans.ended if "runwire.space" in span.attributes} == {
        ("completed", None)
    }
    assert (
        dict(first.attributes).items()
        >= {
            gen_ai.GEN_AI_OPERATION_NAME: gen_ai.GenAiOperationNameValues.INVOKE_AGENT.value,
            gen_ai.GEN_AI_CONVERSATION_ID: "chat",
            gen_ai.GEN_AI_AGENT_NAME: "lead",
            gen_ai.GEN_AI_USAGE_INPUT_TOKENS: 7,
            gen_ai.GEN_AI_USAGE_OUTPUT_TOKENS: 11,
            gen_ai.GEN_AI_RESPONSE_MODEL: "small",
            "runwire.message.id": sent.json()["id"],
        }.items()
    )
    assert (
        dict((await spans.one("execute_tool plain")).attributes).items()
        >= {
            gen_ai.GEN_AI_OPERATION_NAME: gen_ai.GenAiOperationNameValues.EXECUTE_TOOL.value,
            gen_ai.GEN_AI_TOOL_NAME: "plain",
            gen_ai.GEN_AI_TOOL_CALL_ID: "model-1",
        }.items()
    )
    page = (ROOT / "docs/tracing.md").read_text()
    assert not {name for span in spans.ended for name in span.attributes if f"`{name}`" not in page}


async def test_each_turn_is_in_the_trace_of_what_it_answers(spans, client, worker, serve):
    release = asyncio.Event()

    @worker.agent
    async def helper(turn):
        await release.wait()
        return turn.text

    with spans.open("startup"):
        await serve(worker)
    run = await client.create_run(agents=["helper"])
    for name in ("first", "queued", "queued later"):
        with spans.open(name):
            sent = await run.send(name, mode="queue")
    release.set()
    await sent.result()  # one turn answers both, so their traces have not kept them apart
    with spans.open("regenerate"):
        await (await run.regenerate()).result()
    await (await run.regenerate()).result()
    with spans.open("edit"):
        await (await run.send("edited", replaces=sent.id)).result()
    await (await run.send("untraced")).result()
    with spans.open("tab"):
        tab = await client.workspace("desk").open_tab(run=run)
        await (await tab.send("from a tab")).result()

    assert [
        spans.path(span).removesuffix("invoke_agent helper")
        for span in await spans.all("invoke_agent helper", 7)
    ] == [
        "first > ",
        "queued later > ",
        "regenerate > ",
        "",
        "edit > ",
        "",
        "tab > ",
    ]


async def test_a_queued_message_that_is_edited_leaves_the_trace_of_its_send(spans, client, puppet):
    run = await client.create_run(agents=["helper"])
    await run.send("Busy")
    busy = await puppet.turn()
    with spans.open("ann"):
        queued = await run.send("Queued", mode="queue", author="ann")
    with spans.open("bob"):
        await run.edit_pending(queued.id, "Edited", author="bob")
    await busy.finish()
    await (await puppet.turn()).finish()
    assert spans.path((await spans.all("invoke_agent helper", 2))[1]) == "bob > invoke_agent helper"


async def test_a_trace_outlives_its_worker_and_its_broker(spans, tmp_path):
    leaving, staying, started = runwire.Worker(), runwire.Worker(), asyncio.Event()

    @leaving.agent(name="helper")
    async def hangs(turn):
        started.set()
        await asyncio.Event().wait()

    @staying.agent
    async def helper(turn):
        return "Done"

    async with (
        Broker(data=tmp_path) as broker,
        runwire.connect(broker.url) as client,
        serving(leaving, broker.url),
    ):
        run = await client.create_run(id="chat", agents=["helper"])
        for name in ("first", "queued"):
            with spans.open(name):
                await run.send(name, mode="queue")
        await started.wait()
    async with Broker(data=tmp_path) as broker, serving(staying, broker.url):
        turns = await spans.all("invoke_agent helper", 3)

    assert [
        (spans.path(span), span.attributes["runwire.turn.attempt"], *verdict(span)) for span in turns
    ] == [
        ("first > invoke_agent helper", 1, "cancelled", None),
        ("first > invoke_agent helper", 2, "completed", None),
        ("queued > invoke_agent helper", 1, "completed", None),
    ]


async def test_a_task_that_outlives_a_turn_takes_no_later_work_into_its_trace(spans, client, worker, serve):
    work, pools = asyncio.Queue(), []

    @asynccontextmanager
    async def resource(run):
        with spans.open("resource"):
            pass
        yield

    async def pool():
        while True:
            turn, done = await work.get()
            done.set_result(await turn.call_tools([ToolCall("tool", {})]))

    @worker.tool
    async def tool():
        pass

    @worker.agent(resource=resource)
    async def helper(turn):
        if not pools:
            pools.append(asyncio.create_task(pool()))
        work.put_nowait((turn, done := asyncio.get_running_loop().create_future()))
        await done

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    for name in ("first", "second"):
        with spans.open(name):
            await (await run.send(name)).result()
    await spans.all("invoke_agent helper", 2)
    pools[0].cancel()

    assert spans.path(await spans.one("resource")) == "resource"
    assert [spans.path(span) for span in await spans.all("execute_tool tool", 2)] == [
        "first > invoke_agent helper > execute_tool tool",
        "second > invoke_agent helper > execute_tool tool",
    ]


async def test_a_failure_is_an_error_without_its_text_and_a_stop_is_none(spans, client, worker, serve):
    hanging = asyncio.Queue()

    async def hang():
        hanging.put_nowait(None)
        await asyncio.Event().wait()

    worker.tool(name="hangs")(hang)

    @worker.tool(timeout_s=0.01)
    async def slow():
        await asyncio.Event().wait()

    @worker.tool
    def broken():
        raise KeyError(SECRET)

    @worker.agent
    async def raises(turn):
        await turn.call_tools([ToolCall("slow", {}), ToolCall("broken", {})])
        await (await turn.report_call(ToolCall("own", {}))).finish(SECRET, is_error=True)
        raise ValueError(SECRET)

    @worker.agent
    async def refuses(turn):
        raise runwire.TurnFailed(SECRET)

    @worker.agent(silence_s=0.01)
    async def mute(turn):
        await asyncio.Event().wait()

    @worker.agent
    async def stopped(turn):
        await turn.report_call(ToolCall("left open", {}))
        await turn.call_tools([ToolCall("hangs", {})])

    @worker.agent
    async def wraps(turn):
        call = await turn.report_call(ToolCall("aborted", {}))
        try:
            await hang()
        except asyncio.CancelledError:
            with pytest.raises(runwire.TurnEnded):
                await call.finish("Aborted", is_error=True)
            await turn.add_usage(output_tokens=2)
            raise RuntimeError(SECRET) from None

    await serve(worker)
    await (await client.create_run(agents=["raises", "refuses", "mute"])).send(SECRET)
    run = await client.create_run(agents=["stopped", "wraps"])
    await run.send(SECRET)
    await hanging.get(), await hanging.get()
    await run.stop()

    expected = {
        "invoke_agent raises": ("failed", "ValueError"),
        "invoke_agent refuses": ("failed", "TurnFailed"),
        "invoke_agent mute": ("failed", "failed_by_broker"),
        "execute_tool slow": ("failed", "timeout"),
        "execute_tool broken": ("failed", "KeyError"),
        "execute_tool own": ("failed", "tool_error"),
        "invoke_agent stopped": ("cancelled", None),
        "invoke_agent wraps": ("cancelled", None),
        "execute_tool aborted": ("cancelled", None),
        "execute_tool hangs": ("cancelled", None),
        "execute_tool left open": ("cancelled", None),
    }
    assert {name: verdict(await spans.one(name)) for name in expected} == expected
    assert (await spans.one("invoke_agent wraps")).attributes["gen_ai.usage.output_tokens"] == 2


async def test_a_call_counts_as_executed_once_and_a_denial_is_no_error(spans, client, worker, serve):
    @worker.tool(approval=True)
    async def pay():
        pass

    @worker.agent
    async def helper(turn):
        await turn.call_tools([ToolCall("pay", {})])
        await (await turn.report_call(ToolCall("own", {}))).ask_approval()

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    with spans.open("send"):
        await run.send("Pay")
    for approved in (True, False):
        (question,) = (await until(run, lambda state: state.questions)).questions
        with spans.open("answer"):
            await run.answer(question.id, approved)
    await spans.one("invoke_agent helper")

    expected = {
        "request_approval pay": "completed",
        "execute_tool pay": "completed",
        "execute_tool own": "denied",
    }
    for name, outcome in expected.items():
        span = await spans.one(name)
        assert (spans.path(span), *verdict(span)) == (f"send > invoke_agent helper > {name}", outcome, None)


async def test_an_agent_that_is_not_traced_passes_its_trace_on(spans, client, worker, serve, monkeypatch):
    monkeypatch.setattr("runwire.agents.offered_agent.job_span", lambda job: nullcontext(UNTRACED))

    @worker.tool
    async def tool():
        pass

    @worker.agent
    async def child(turn):
        await turn.call_tools([ToolCall("tool", {})])

    @worker.agent
    async def helper(turn):
        await (await turn.spawn("child", "Go")).result()

    await serve(worker)
    with spans.open("send"):
        await (await client.create_run(agents=["helper"])).send("Go")
    assert spans.path(await spans.one("execute_tool tool")) == "send > execute_tool tool"
