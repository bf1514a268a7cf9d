"""A stock `useChat` page in Chromium and a stock `streamText` route in Node, with runwire between them."""

import asyncio
import json
import re
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

import runwire
from tests.interop.ai_sdk_route import stock_routes
from tests.support.gateway import local_token
from tests.support.processes import ROOT, BrokerProcess, Process
from tests.support.puppet import idle
from tests.support.stage import until
from tests.web.client.npm import PACKAGE, run, vite
from tests.web.examples.chat_page import ChatPage

pytestmark = [pytest.mark.needs("node", "chromium"), pytest.mark.timeout(240)]

HOLD_THEN_LOCATE = json.dumps(
    [
        {"type": "text-start", "id": "t"},
        {"type": "text-delta", "id": "t", "delta": "Looking."},
        {"type": "hold"},
        {"type": "text-end", "id": "t"},
        {"type": "tool-call", "toolCallId": "call", "toolName": "locate", "input": '{"precise": true}'},
    ]
)
"""A message that scripts the mock model, so that two tabs are reading its answer when it calls the tool."""
HAS_RESUMED = "performance.getEntriesByType('resource').some(({ name }) => name.endsWith('/stream'))"


class Scene:
    """The processes, and a tab. Each part of the test has a chat of its own."""

    def __init__(self, url, broker, client, routes, page):
        self.url, self.broker, self.client, self.routes = url, broker, client, routes
        self.ui = ChatPage(page)
        self.locate_requests = asyncio.Queue()

    async def start_chat(self, id):
        self.run = self.client.run(id)
        await self.routes.control("seen")
        await self.ui.page.goto(f"{self.url}#{id}")
        await self.ui.shows([], "ready")
        return self.ui

    async def second_tab(self):
        ui = ChatPage(await self.ui.page.context.new_page())
        await ui.page.goto(self.ui.page.url)
        return ui

    async def hold(self):
        await self.ui.send("hold")
        await self.ui.shows(["hold", "Before."], "streaming")

    async def ends_with(self, rows, stored=None, tabs=None):
        """The tabs show `rows`, also after a reload, and the transcript's texts are `stored`, or the same."""
        state = await until(self.run, idle)
        assert [message.text.strip() for message in state.messages if message.text] == (stored or rows)
        for ui in tabs or [self.ui]:
            await ui.shows(rows, "ready")
            await expect(ui.alert).to_be_empty()
        await self.ui.page.reload()
        await self.ui.page.wait_for_function(HAS_RESUMED)
        await self.ui.shows(rows, "ready")
        return state


async def a_re_send_replaces_the_answer(scene):
    await scene.hold()
    await scene.ui.send("recall")
    await scene.ends_with(["hold", "recall", "I saw: hold"])
    assert await scene.routes.control("aborted") == 1


async def a_stop_closes_the_routes_request(scene):
    await scene.hold()
    await scene.ui.button("Stop").click()
    state = await scene.ends_with(["hold", "Before."])
    assert (state.messages[0].ending.state, await scene.routes.control("aborted")) == ("stopped", 2)


async def an_answer_outlives_a_reload_and_a_visit_to_another_chat(scene):
    await scene.hold()
    await scene.ui.page.reload()
    await scene.ui.shows(["hold", "Before."], "streaming")
    await scene.ui.page.evaluate("location.hash = 'another'")
    await scene.ui.shows([], "ready")
    await scene.ui.page.go_back()
    await scene.ui.shows(["hold", "Before."], "streaming")
    await scene.routes.control("release")
    await scene.ends_with(["hold", "Before. After."])
    assert len((await scene.routes.control("seen"))["bodies"]) == 1


async def a_second_tab_joins_the_answer(scene):
    await scene.hold()
    second = await scene.second_tab()
    await second.shows(["hold", "Before."], "streaming")
    await scene.routes.control("release")
    await scene.ends_with(["hold", "Before. After."], tabs=[scene.ui, second])
    await second.page.close()


async def a_second_tabs_re_send_takes_the_answer_from_the_first(scene):
    await scene.hold()
    second = await scene.second_tab()
    await second.shows(["hold", "Before."], "streaming")
    await second.send("again")
    await scene.ui.shows(["hold"], "ready")
    await second.shows(rows := ["hold", "again", "You said: again"], "ready")
    await scene.ends_with(rows, tabs=[second])
    await second.page.close()


async def an_approval_waits_through_a_reload_and_only_an_allowed_call_runs(scene):
    ui, denied, done = scene.ui, "The user denied this call.", "Deployed to production"
    await ui.send("approve")
    await ui.button("Deny").click()
    await ui.shows(rows := ["approve", "deploy output-denied", f"deploy: {denied}"], "ready")
    await ui.send("approve")
    await expect(ui.card).to_contain_text('{"target":"production"}')
    await ui.page.reload()
    await ui.button("Allow").click()
    await expect(ui.rows.last).to_have_text(f"deploy: {done}")
    await scene.ends_with(
        [*rows, "approve", "deploy output-available", f"deploy: {done}"],
        ["approve", denied, f"deploy: {denied}", "approve", done, f"deploy: {done}"],
    )
    assert (await scene.routes.control("seen"))["ran"] == ["deploy"]


async def a_browser_tool_runs_in_one_of_two_tabs(scene):
    await scene.ui.send(HOLD_THEN_LOCATE)
    await scene.ui.shows(start := [HOLD_THEN_LOCATE, "Looking."], "streaming")
    second = await scene.second_tab()
    await second.shows(start, "streaming")
    await scene.routes.control("release")
    await (await scene.locate_requests.get()).fulfill(body="Oslo")
    rows = [*start, "locate output-available", "locate: Oslo"]
    await scene.ends_with(rows, [*start, "Oslo", "locate: Oslo"], tabs=[scene.ui, second])
    assert scene.locate_requests.empty()
    await second.page.close()


async def a_reload_ends_the_browser_tools_call(scene):
    await scene.ui.send("locate")
    await scene.locate_requests.get()
    await scene.ui.page.reload()
    await scene.ui.shows(["locate", "locate output-error", re.compile("locate: .* was closed")], "ready")
    [result] = (await until(scene.run, idle)).messages[-2].parts
    assert result.is_error and scene.locate_requests.empty()


async def an_answer_outlives_a_kill_of_the_broker(scene):
    await scene.hold()
    await scene.broker.kill()
    await scene.routes.control("release")
    await scene.broker.start()
    await scene.ends_with(["hold", "Before. After."])
    assert len((await scene.routes.control("seen"))["bodies"]) == 1


async def built_page(folder):
    """It is built for development, in which StrictMode mounts each component twice."""
    project = shutil.copytree(Path(__file__).with_name("stock_page"), folder / "page")
    (folder / "node_modules").symlink_to(ROOT / "node_modules")
    shutil.copytree(ROOT / PACKAGE, project / "node_modules/runwire")
    (project / "node_modules/vite").symlink_to(ROOT / "node_modules/vite")
    await run(project, "env", "NODE_ENV=development", "node", "node_modules/vite/bin/vite.js", "build")
    return project


async def test_a_stock_page_and_a_stock_route_come_out_right_whatever_happens_between_them(tmp_path, page):
    with stock_routes() as routes:
        worker = ("-m", "runwire_cli", "worker", "--ai-sdk", routes.url(), "--url")
        async with (
            vite(await built_page(tmp_path), "preview", "") as url,
            BrokerProcess(tmp_path / "data", allowed_origins=url.rstrip("/")) as broker,
            Process(*worker, broker.url),
            runwire.connect(broker.url) as client,
        ):
            query = urlencode({"api": f"{broker.http_url}/ai-sdk/assistant", "token": local_token()})
            scene = Scene(f"{url}?{query}", broker, client, routes, page)
            await page.context.route("**/location", scene.locate_requests.put)
            for check in [
                a_re_send_replaces_the_answer,
                a_stop_closes_the_routes_request,
                an_answer_outlives_a_reload_and_a_visit_to_another_chat,
                a_second_tab_joins_the_answer,
                a_second_tabs_re_send_takes_the_answer_from_the_first,
                an_approval_waits_through_a_reload_and_only_an_allowed_call_runs,
                a_browser_tool_runs_in_one_of_two_tabs,
                a_reload_ends_the_browser_tools_call,
                an_answer_outlives_a_kill_of_the_broker,
            ]:
                await scene.start_chat(check.__name__)
                await check(scene)
