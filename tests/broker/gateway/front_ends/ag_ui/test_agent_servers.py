"""A page's tool, where the agent is a real server behind `--ag-ui` or `--ai-sdk`."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from runwire.adapters import ag_ui, ai_sdk
from tests.interop.ag_ui_agent import app_of, hosted
from tests.interop.ai_sdk_route import stock_routes

pytestmark = [
    pytest.mark.needs("node"),
    pytest.mark.parametrize("front", ["@ag-ui/client", "@copilotkit/core"]),
]
ASK = """
    page.locate = () => (held = gate());
    page.send("locate");
    await page.until(() => page.ran.length);
    second = await load();
    await second.until("user: locate");
    held.open("Oslo");
    assert.deepEqual(await second.settled(), await page.settled());
    return [page.ran.length, second.ran.length];
"""


@pytest.fixture(scope="module")
def routes():
    with stock_routes() as routes:
        yield routes


async def test_a_page_runs_its_tool_for_an_ag_ui_server(node, shown, worker, serve):
    async with hosted(app_of(Agent(TestModel()))) as url:
        ag_ui.offer(worker, url, name="helper")
        await serve(worker)
        assert await node(ASK) == [1, 0]
    assert await shown() == ["user: locate", "call: locate {}", "tool: Oslo", 'assistant: {"locate":"Oslo"}']


async def test_a_page_runs_a_tool_that_an_ai_sdk_route_leaves_to_it(node, shown, routes, worker, serve):
    ai_sdk.offer(worker, routes.url(), name="helper")
    await serve(worker)
    assert await node(ASK) == [1, 0]
    assert (await shown())[1:] == ['call: locate {"precise":true}', "tool: Oslo", "assistant: locate: Oslo"]
