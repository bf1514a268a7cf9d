"""The files that a tool gives, through each front end's own client."""

import asyncio
import json

import httpx
import pytest

from runwire import Call, File, ToolCall
from runwire_broker.gateway.auth import file_links
from runwire_broker.gateway.front_ends.ai_sdk import routes
from tests.support.file_links import links_in
from tests.support.sample_files import PNG, in_base64, png
from tests.support.stage import Stage

SMALL = File("image/png", PNG, name="dot.png")
LARGE = File("image/png", png(padding=160_000), name="screen.png")


@pytest.fixture
async def stage(worker, serve):
    @worker.tool
    async def look(call: Call) -> None:
        await call.finish("Seen", files=[SMALL, LARGE])

    @worker.tool(approval=True)
    async def pay() -> str:
        return "Paid"

    stage = Stage(worker)
    await serve(worker)
    return stage


@pytest.mark.needs("node")
async def test_a_page_gets_each_file_once_and_in_its_place_also_across_approvals(node, stage, monkeypatch):
    monkeypatch.setattr(routes, "JUST_ENDED_S", 0)
    monkeypatch.setattr(file_links, "LINK_S", 2**40)
    await node("await page.send('Go')")
    played = await stage.turn("Go")
    await played.turn.call_tools([ToolCall("look", {})])
    second_round = asyncio.create_task(played.turn.call_tools([ToolCall("look", {}), ToolCall("pay", {})]))
    await node("await page.settled(); page.answer(true)")
    await second_round
    await played.finish("Done")

    raw = "(page) => JSON.stringify((page.chat ?? page.agent).messages)"
    streamed = await node(f"await page.settled(); return ({raw})(page)")
    loaded = await node(f"await (other = await load()).settled(); return ({raw})(other)")
    assert outline(streamed) == outline(loaded)
    assert streamed.count(in_base64(PNG)) == len(links_in(streamed)) == 2
    assert len(streamed) < 10_000
    async with httpx.AsyncClient(trust_env=False, verify=False) as anyone:
        assert (await anyone.get(links_in(streamed)[0])).content == LARGE.data


def outline(messages):
    """The AI SDK's parts, or the content of AG-UI's tool messages, without what only a stream adds."""
    return [
        [(part["type"], part.get("url")) for part in message["parts"]]
        if "parts" in message
        else message.get("content")
        for message in json.loads(messages)
    ]
