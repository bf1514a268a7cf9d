import asyncio
import json
import re

import pytest

from tests.support.processes import ROOT, WorkerProcess
from tests.support.stage import until

SLOW_AGENT = """
import asyncio

@worker.agent
async def slow(turn):
    try:
        yield "Working"
        await asyncio.Event().wait()
    finally:
        shared["database"].execute("SELECT 1")
        print("The turn is over.")

drain = worker.drain
worker.drain = lambda timeout_s: print("Draining for", timeout_s) or drain(timeout_s=timeout_s)
"""


@pytest.mark.settings(max_attempts=1)
async def test_a_worker_logs_no_locals_and_finishes_its_turns_on_sigterm(cli, client, app_module):
    served = await cli("worker", "app:worker")
    await served.prints("ready")
    assert await client.agents() == ["asker"]
    run = await client.create_run(agents=["asker"])
    await run.send("secret")
    await served.prints("ValueError", "err")
    sent = await run.send("Hi")
    async with run.watch() as view:
        (question,) = (await view.until(lambda state: state.questions)).questions
    served.process.terminate()
    while await client.agents():
        pass
    await run.answer(question.id, "Done")
    assert (await sent.result())[0].text == "Done"
    code, _, err = await served.ends()
    assert (code, "SECRET" in err) == (0, False)


@pytest.mark.settings(max_attempts=1)
async def test_sigterm_waits_for_drain_s_hands_back_the_rest_and_then_closes_the_lifespan(
    broker, client, tmp_path
):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)[1]
    (tmp_path / "app.py").write_text(example + SLOW_AGENT)
    async with WorkerProcess(
        "app:worker", broker.url, "--drain-s=0", env={"PYTHONPATH": str(tmp_path)}
    ) as served:
        counted, run = [await client.create_run(agents=[name]) for name in ("counter", "slow")]
        assert (await (await counted.send("Hi")).result())[0].text == "That is 2 characters."
        await run.send("Hi")
        await until(run, lambda state: state.messages[-1].text == "Working")
        assert await served.terminate() == 0
    assert served.log.splitlines()[-3:] == ["Draining for 0", "The turn is over.", "The database is closed."]
    assert (await run.state()).turns[0].state == "spawning"


async def test_a_model_is_served_as_assistant_with_its_system_prompt(cli, output):
    requests = []

    async def model(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        requests.append(json.loads(await reader.readexactly(int(re.search(rb"(?i)length: (\d+)", head)[1]))))
        chunk = json.dumps({"choices": [{"index": 0, "delta": {"content": "Yes"}, "finish_reason": "stop"}]})
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        writer.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())
        writer.close()

    async with await asyncio.start_server(model, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        served = await cli(
            "worker", "--openai", url, "--model", "m", "--system", "Agree.", OPENAI_API_KEY="k"
        )
        await served.prints("agents=assistant\n")
        assert await output("send", "chat", "Well?") == "Yes\n"
    assert requests[0]["model"] == "m"
    assert [message["content"] for message in requests[0]["messages"]] == ["Agree.", "Well?"]
