import asyncio
import json
import re

import pytest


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
