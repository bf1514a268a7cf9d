import asyncio
import json
from urllib.parse import urlsplit

import pytest

import runwire
from tests.support.gateway import SECRET, bearer, socket, token
from tests.support.processes import BrokerProcess, Process, WorkerProcess

AGENT = """
import logging, threading, warnings, runwire
worker = runwire.Worker()

@worker.agent
async def helper(turn):
    private = turn.text
    logging.getLogger("library").warning("two\\nlines, %s", "\\ud800")
    logging.getLogger("library").debug(private)
    warnings.warn("going away")
    (thread := threading.Thread(target=lambda: 1 / 0)).start()
    thread.join()
    raise ValueError("broken")
"""


def lines(process):
    found = [json.loads(line) for line in process.log.splitlines() if not line.startswith("ready ")]
    assert all({"event", "level", "timestamp"} <= line.keys() for line in found)
    assert not any(secret in process.log for secret in ("Private", SECRET, token()[:30]))
    return found


async def test_every_line_of_the_three_services_is_json_and_holds_no_text_or_secret(tmp_path, web):
    (tmp_path / "app.py").write_text(AGENT)
    env = {"RUNWIRE_LOG_FORMAT": "json", "RUNWIRE_LOG_LEVEL": "debug", "PYTHONPATH": str(tmp_path)}
    flags = "--http=127.0.0.1:0", f"--jwt-secret={SECRET}"
    async with (
        BrokerProcess(tmp_path / "data", log_format="json", log_level="debug", jwt_secret=SECRET) as broker,
        Process("-m", "runwire_cli", "gateway", f"--url={broker.url}", *flags, env=env) as gateway,
        WorkerProcess("app:worker", broker.url, env=env) as worker,
        runwire.connect(broker.url, space="ann") as client,
    ):
        with pytest.raises(runwire.TurnEnded):
            await (await (await client.create_run("chat", agents=["helper"])).send("Private")).result()
        for http in (broker.http_url, (await gateway.logged("ready ")).partition("http=")[2]):
            (await web.get(f"{http}/v1/runs/chat", headers=bearer(token()))).raise_for_status()
            async with socket(http, token()) as ws:
                await ws.ask("watch", topic="run/chat")
            reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(http).port)
            writer.write(b"Private\r\n\r\n")
            await reader.read()
            writer.close()
        assert [await each.terminate() for each in (worker, gateway, broker)] == [0, 0, 0]
    assert "broker_started" in [line["event"] for line in lines(broker)]
    for each in (broker, gateway):
        assert "uvicorn.error" in [line.get("logger") for line in lines(each)]
    assert {"library", "py.warnings"} <= {line.get("logger") for line in lines(worker)}
    tracebacks = "".join(line.get("exception", "") for line in lines(worker))
    assert "ValueError: broken" in tracebacks
    assert "ZeroDivisionError" in tracebacks


@pytest.mark.parametrize(("target", "event"), [("absent:worker", "failed"), ("broken:worker", "crashed")])
async def test_a_service_that_cannot_start_says_why_in_json(tmp_path, target, event):
    (tmp_path / "broken.py").write_text("1 / 0")
    worker = WorkerProcess(
        target, "tcp://127.0.0.1:1", "--log-format=json", env={"PYTHONPATH": str(tmp_path)}
    )
    with pytest.raises(AssertionError, match="has ended"):
        await worker.start()
    assert await worker._process.wait() == 1
    assert [line["event"] for line in lines(worker)] == [event]
