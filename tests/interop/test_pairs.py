"""Each front end's real client, through the gateway, with each kind of agent."""

from importlib import import_module
from pathlib import Path
from unittest.mock import ANY

import httpx
import pytest

from tests.support.stage import until
from tests.web.client.conftest import js  # noqa: F401

HELD = ["user: hold", "assistant: Before. "]
WHOLE = ["user: hold", "assistant: Before. After."]
ASKED = ["user: approve", "call: deploy {}"]


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture(params=["native", "ag_ui", "acp", "pydantic_ai", "langgraph"], ids="{}_agent".format)
async def agent(request, worker, serve, gate):
    async with import_module(f"tests.interop.{request.param}_agent").offered(worker, gate):
        await serve(worker)
        yield


@pytest.fixture(params=["ai_sdk", "ag_ui"], ids="{}_client".format)
async def node(request, js, http):  # noqa: F811
    """In Node, `page` is a client of the run `chat`, and `load()` gives another."""
    await js(
        "fronts = await import(file); load = () => fronts.load(front, url, 'chat'); page = await load()",
        file=Path(__file__).with_name("front_ends.js").as_uri(),
        front=request.param,
        url=http,
    )
    return js


@pytest.mark.needs("node")
@pytest.mark.timeout(120)
async def test_any_front_end_works_with_any_kind_of_agent(agent, node, gate, client, http):
    run, transcript = client.run("chat"), []

    async def shows(*lines, for_now=()):
        """The page ends with just these lines more than before, and a second client with the same."""
        transcript.extend(lines)
        messages = await node("return page.settled()")
        assert [line for _, lines in messages for line in lines] == [*transcript, *for_now]
        assert await node("return (await load()).settled()") == messages

    async def send(text):
        await node("await page.send(text)", text=text)

    async def hold():
        gate.unlink(missing_ok=True)
        await send("hold")
        await node("await page.until(...held)", held=HELD)

    async def reload():
        await node("await page.disconnect(); page = await load()")

    async def last_turn():
        return (await until(run, lambda state: state.activity == "idle")).turns[-1].state

    await shows()

    # An answer streams: its start shows while the agent is still held.
    await hold()
    gate.touch()
    await shows(*WHOLE)

    # A re-send leaves nothing stale, on the page or in the agent's memory.
    await hold()
    await send("again")
    await node("await page.until('assistant: You said: again')")
    gate.touch()
    await shows("user: hold", "user: again", "assistant: You said: again")
    await send("recall")
    await shows("user: recall", "assistant: I saw: hold | Before. After. | hold | again | You said: again")

    # A reload mid-answer gives the text once and whole, as it does to a second client that joins then.
    await hold()
    await reload()
    await node("second = await load(); await page.until(...held); await second.until(...held)")
    gate.touch()
    await shows(*WHOLE)
    assert await node("return second.settled()") == await node("return page.shown()")

    # A disconnect does not stop the turn.
    await hold()
    await node("await page.disconnect()")
    assert (await run.state()).activity == "working"
    gate.touch()
    assert await last_turn() == "completed"
    await reload()
    await shows(*WHOLE)

    # A stop does.
    await hold()
    async with httpx.AsyncClient(trust_env=False, verify=False) as web:
        (await web.post(f"{http}/v1/runs/chat/stop")).raise_for_status()
    assert await last_turn() == "stopped"
    gate.touch()
    await shows(*HELD)

    # A tool call goes through.
    await send("tool")
    await shows("user: tool", 'call: add {"a":1,"b":2}', "result: 3", "assistant: It is 3.")

    # So does an approval, and a refusal by a page that was loaded after the question.
    await send("approve")
    await shows(*ASKED, for_now=["approval?"])
    await node("page.answer(true)")
    await shows(ANY, "assistant: Deployed.")
    await send("approve")
    await shows(*ASKED, for_now=["approval?"])
    await reload()
    await node("await page.settled(); page.answer(false)")
    await node("await page.settled(); await page.until('assistant: Not deployed.')")
    assert await last_turn() == "completed"
    await shows(ANY, "assistant: Not deployed.")
