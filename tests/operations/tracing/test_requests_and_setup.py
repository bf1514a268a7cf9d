import asyncio
import re
import sys
from contextlib import asynccontextmanager, closing

import pytest
from opentelemetry.trace import SpanKind
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount

from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.gateway.hosting import serving as serving_app
from tests.support.processes import ROOT, BrokerProcess, WorkerProcess, run_to_end
from tests.support.spans import SECRET, SEND, SPAN_ID, TRACE_ID, TRACEPARENT


async def test_a_bad_or_huge_header_harms_nothing(spans, broker, client, web, worker, serve):
    @worker.agent
    async def helper(turn):
        return "Done"

    await serve(worker)
    await client.create_run(id="chat", agents=["helper"])
    bad_parents = ["", SECRET, "0" * 8000, f"00-{'0' * 32}-{SPAN_ID}-01", TRACEPARENT + "-x", b"\xff"]
    bad_states = [SECRET, "a=1,a=2", "A=1", "a=", b"a=\xff", ",".join(f"k{n}=1" for n in range(33))]
    bad_states.append(",".join(f"k{n}={'v' * 200}" for n in range(20)))
    cases = [(parent, "a=1") for parent in bad_parents] + [(TRACEPARENT, state) for state in bad_states]
    async with gateway_started_in_a_span(spans, broker) as http:
        for count, (parent, state) in enumerate(cases, 1):
            headers = {"traceparent": parent, "tracestate": state}
            sent = await web.post(f"{http}/v1/runs/chat/messages", json={"text": SECRET}, headers=headers)
            assert sent.is_success
            turn = (await spans.all("invoke_agent helper", count))[-1]
            request = (await spans.all(SEND, count))[-1]
            assert (turn.parent.span_id, len(turn.context.trace_state)) == (request.context.span_id, 0)
            assert (request.parent and f"{request.parent.span_id:016x}") == (
                SPAN_ID if parent == TRACEPARENT else None
            )

        await web.get(f"{http}/v1/search", params={"text": SECRET})
        await web.get(f"{http}/v1/runs/gone")
        await spans.one("GET /v1/search")
        refused = await spans.one("GET /v1/runs/{run}")
        assert (refused.attributes["http.response.status_code"], refused.status.is_ok) == (404, True)


@asynccontextmanager
async def gateway_started_in_a_span(spans, broker):
    """A gateway that is made as a module makes it, and started in a span, which its requests inherit."""
    gateway = Gateway(broker.url, no_auth=True)
    with spans.open("startup"):
        async with hosting(gateway, "127.0.0.1:0") as http:
            yield http


async def test_a_request_is_not_in_the_trace_of_the_one_before_it_on_its_connection(spans, http):
    host, port = http.removeprefix("http://").split(":")
    _, writer = await asyncio.open_connection(host, port)
    with closing(writer):
        writer.write(2 * f"GET /v1/runs HTTP/1.1\r\nhost: {host}:{port}\r\n\r\n".encode())
        assert [span.parent for span in await spans.all("GET /v1/runs", 2)] == [None, None]


async def test_a_request_is_not_in_a_span_that_the_host_made_for_the_one_before_it(spans, broker):
    async def own_route(scope, receive, send):
        with spans.open("own route"):
            await PlainTextResponse("Done")(scope, receive, send)

    gateway = Gateway(broker.url, no_auth=True)
    app = Starlette(routes=[Mount("/own", own_route), Mount("/chat", gateway)])
    async with gateway, serving_app(app, "127.0.0.1:0") as http:
        host, port = http.removeprefix("http://").split(":")
        _, writer = await asyncio.open_connection(host, port)
        with closing(writer):
            rest = f"HTTP/1.1\r\nhost: {host}:{port}\r\ntraceparent: {TRACEPARENT}\r\n\r\n"
            writer.write(f"GET /own/ {rest}GET /chat/v1/runs {rest}".encode())
            await spans.one("own route")
            assert f"{(await spans.one('GET /v1/runs')).parent.span_id:016x}" == SPAN_ID


async def test_starlettes_instrumentation_does_not_get_to_record_a_gateways_urls(broker, web, monkeypatch):
    class Instrumented(Starlette):
        """What `opentelemetry-instrumentation-starlette` puts in the place of Starlette's class."""

        def __init__(self, **options):
            super().__init__(**options)
            self.add_middleware(lambda app: PlainTextResponse("Recorded"))

    monkeypatch.setattr("runwire_broker.gateway.app.Starlette", Instrumented)
    async with hosting(Gateway(broker.url, no_auth=True), "127.0.0.1:0") as http:
        assert (await web.get(f"{http}/v1/search?text={SECRET}")).text != "Recorded"


async def test_a_mounted_gateway_nests_in_the_server_span_of_its_host(spans, broker, client, web, puppet):
    pytest.importorskip("fastapi.telemetry")  # older releases make no span of their own
    from fastapi import FastAPI

    app, gateway = FastAPI(), Gateway(broker.url, no_auth=True)
    app.mount("/chat", gateway)
    await client.create_run(id="chat", agents=["helper"])
    async with gateway, serving_app(app, "127.0.0.1:0") as http:
        url = f"{http}/chat/v1/runs/chat/messages"
        await web.post(url, json={"text": SECRET}, headers={"traceparent": TRACEPARENT})
    await (await puppet.turn()).finish()
    turn, request = await spans.one("invoke_agent helper"), await spans.one(SEND)

    (server,) = [span for span in spans.ended if span.kind is SpanKind.SERVER]
    assert server.instrumentation_scope.name == "fastapi"
    assert (request.parent.span_id, turn.parent.span_id) == (server.context.span_id, request.context.span_id)
    assert f"{turn.context.trace_id:032x}" == TRACE_ID


async def test_the_docs_example_is_one_trace_across_processes(tmp_path, web, monkeypatch):
    page = (ROOT / "docs/tracing.md").read_text()
    files = dict(re.findall(r"<!-- file: (\S+) -->\n```python\n(.*?)```", page, re.DOTALL))
    launcher = tmp_path / "launcher"  # `opentelemetry-instrument` sets a provider in just this way
    launcher.mkdir()
    (launcher / "sitecustomize.py").write_text(files["telemetry.py"])
    monkeypatch.setenv("PYTHONPATH", str(launcher))
    async with BrokerProcess(tmp_path / "data", no_auth=True) as broker:
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        for name, code in files.items():
            (tmp_path / name).write_text(code.replace("tcp://127.0.0.1:7420", broker.url))
        async with WorkerProcess("traced:worker", broker.url) as worker:
            _, printed, errors = await run_to_end(sys.executable, tmp_path / "ask.py")
            assert printed.endswith(" ask\n"), errors
            await web.post(f"{broker.http_url}/v1/runs", json={"id": "chat", "agents": ["counter"]})
            await web.post(f"{broker.http_url}/v1/runs/chat/messages", json={"text": "one"})
            for line in (printed, await broker.logged(SEND)):
                for name in ("execute_tool count_words", "plan", "invoke_agent counter"):
                    await worker.logged(f"{line.split()[0]} {name}")


WITHOUT_A_PROVIDER = """
import asyncio, pathlib, sys, urllib.request
import runwire
from runwire_broker import Broker, Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving

data, traceparent = sys.argv[1:]
worker, answered = runwire.Worker(), asyncio.Queue()

@worker.agent
async def helper(turn):
    await (await turn.report_call(runwire.ToolCall("own", {}))).finish(1)
    answered.put_nowait(None)

async def send(http):
    headers = {"traceparent": traceparent, "content-type": "application/json"}
    request = urllib.request.Request(f"{http}/v1/runs/chat/messages", b'{"text": "findable"}', headers)
    await asyncio.to_thread(urllib.request.build_opener(urllib.request.ProxyHandler({})).open, request)
    await answered.get()

async def main():
    async with Broker(data=data) as broker, serving(worker, broker.url):
        async with runwire.connect(broker.url) as client:
            await client.create_run(id="chat", agents=["helper"])
        async with hosting(Gateway(broker.url, no_auth=True), "127.0.0.1:0") as http:
            await send(http)
            assert "opentelemetry" not in sys.modules
            import opentelemetry.trace
            await send(http)

asyncio.run(main())
"""


async def test_without_a_provider_nothing_is_imported_or_stored(tmp_path):
    code, _, errors = await run_to_end(sys.executable, "-c", WITHOUT_A_PROVIDER, tmp_path, TRACEPARENT)
    assert code == 0, errors
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"findable" in stored
    assert TRACE_ID.encode() not in stored
