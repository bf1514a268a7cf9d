"""The programs behind ACP and MCP, whose packages make spans of their own."""

import json
import sys

from runwire.adapters import acp
from tests.client.adapters.acp import acp_program
from tests.client.adapters.acp.scripts import calls, play
from tests.client.adapters.mcp.conftest import Caller, Program
from tests.support.frames import eventually
from tests.support.spans import SECRET
from tests.support.stage import until


async def serve_acp(worker, serve, client, folder):
    acp.offer(worker, [sys.executable, "-IS", acp_program.__file__], cwd=folder)
    await serve(worker)
    return await client.create_run(agents=["assistant"])


async def approve_a_call(run, **call):
    sent = await run.send(f"permit {json.dumps([[], {'kinds': ['allow_once'], **call}])}")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, True)
    await sent.result()
    return question.call


async def test_the_title_of_an_acp_call_is_in_no_span(spans, worker, serve, client, tmp_path, monkeypatch):
    monkeypatch.setattr("acp.telemetry.TRACER", None)
    run = await serve_acp(worker, serve, client, tmp_path)
    title = f"curl -u me:{SECRET}"
    for fields in ({"kind": "execute"}, {"name": "shell"}, {}):
        await (await run.send(play(calls(title=title, **fields)))).result()
    assert (await approve_a_call(run, title=title, kind="fetch")).name == title
    await spans.all("invoke_agent assistant", 4)

    names = [span.attributes.get("gen_ai.tool.name") for span in spans.ended]
    assert list(filter(None, names)) == ["execute", "shell", "other", "fetch"]


async def test_an_acp_program_does_not_stay_in_the_trace_that_restarted_it(
    spans, worker, serve, client, tmp_path, monkeypatch
):
    monkeypatch.setattr("acp.telemetry.TRACER", spans.provider.get_tracer("acp"))
    run = await serve_acp(worker, serve, client, tmp_path)
    await (await run.send("Hello")).result()
    [resource] = worker._sessions[0]._resources.open.values()
    await resource.value.close()
    with spans.open("restart"):
        await (await run.send("Hello")).result()
    await approve_a_call(run, title="deploy")
    assert not (await spans.one("acp.request")).parent


async def test_an_mcp_connection_does_not_stay_in_the_trace_that_reopened_it(
    spans, worker, serve, client, tmp_path, monkeypatch
):
    monkeypatch.setattr("mcp.shared._otel._tracer", spans.provider.get_tracer("mcp"))
    caller = Caller(worker, serve, client)
    await caller.start(Program(tmp_path).command)
    await caller.call("die")
    with spans.open("reopen"):
        await caller.call("echo")
    await spans.all("invoke_agent caller", 2)
    reopening, earlier = (await spans.one("reopen")).context.trace_id, len(spans.ended)
    await caller.call("announce", tools=[{"name": "new", "inputSchema": {"type": "object"}}])
    await eventually(lambda: "new" in worker._tools)
    assert reopening not in {span.context.trace_id for span in spans.ended[earlier:]}
