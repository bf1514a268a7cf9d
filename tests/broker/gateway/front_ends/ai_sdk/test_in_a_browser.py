"""`RunwireTransport` under React in Chromium, on a page of another origin and behind a token."""

import asyncio
import shutil
from pathlib import Path

import pytest
from playwright.async_api import expect
from starlette.staticfiles import StaticFiles

from runwire import ToolCall
from runwire.agents.call import hand_to_screen
from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting, serving
from tests.broker.gateway.front_ends.ai_sdk.conftest import HOW_TO, install
from tests.support.gateway import SECRET, token
from tests.support.needs import ROOT
from tests.support.processes import run_to_end
from tests.support.puppet import idle
from tests.support.stage import until

pytestmark = pytest.mark.needs("node", "chromium")


@pytest.fixture
async def app(broker, tmp_path):
    """The address of react_page.js, as a page."""
    folder = tmp_path / "app"
    install(folder, "ai")
    for package in ("react", "react-dom", "@ai-sdk"):
        (folder / "node_modules" / package).symlink_to(ROOT / "node_modules" / package)
    shutil.copy(Path(__file__).with_name("react_page.js"), folder)
    (folder / "index.html").write_text("<!doctype html><script type=module src=page.js></script>")
    async with (
        serving(StaticFiles(directory=folder, html=True), "127.0.0.1:0") as origin,
        hosting(Gateway(broker.url, jwt_secret=SECRET, allowed_origins=[origin]), "127.0.0.1:0") as url,
    ):
        options = f'"{url}/ai-sdk/helper", token: "{token(space="default")}"'
        (folder / "conversation.ts").write_text(HOW_TO["ts"].replace('"/ai-sdk/helper"', options))
        bundle = ROOT / "node_modules/.bin/rolldown", "react_page.js", "--platform=browser", "--file=page.js"
        code, *printed = await run_to_end(*bundle, cwd=folder)
        assert code == 0, printed
        yield origin


async def test_only_stop_stops_the_run_and_a_page_that_goes_gives_up_its_calls(page, app, chat, stage):
    stops = []
    page.on("request", lambda request: request.url.endswith("/stop") and stops.append(request))
    await chat.send("Go")
    played = await stage.turn("Go")
    await page.goto(app)

    async def click(name):
        await page.get_by_role("button", name=name).click()

    async def goes_on():
        await played.write(word := f" {len(words)}")
        words.append(word)
        await expect(page.locator("p")).to_have_text(f"Go{''.join(words)} (streaming)")

    words = []
    await goes_on()
    for leave in ("Close", "Switch", "Navigate", "Later"):
        await click(leave)
        await expect(page.get_by_text("Go")).to_have_count(0)
        await click("Open")
        await goes_on()
    await page.reload()
    await goes_on()
    assert not stops

    call = await played.turn.report_call(ToolCall("language", {}))
    assert (await hand_to_screen(call)).text.startswith("en")
    for tool, leave in ("first", page.reload), ("second", lambda: page.goto("about:blank")):
        handed = asyncio.create_task(hand_to_screen(await played.turn.report_call(ToolCall(tool, {}))))
        await expect(page.locator("p")).to_contain_text(f"tool-{tool} (ready)")
        await leave()
        assert "The page was closed" in (await handed).text

    await page.goto(app)
    await played.write("More")
    await expect(page.locator("p")).to_contain_text("More (streaming)")
    await click("Stop")
    assert (await until(chat, idle)).turns[0].state == "stopped"

    await chat.send("Again")
    await (await stage.turn("Again")).write("Anew")
    await page.reload()
    await expect(page.locator("p")).to_contain_text("Anew (streaming)")
    await click("Ask to halt")
    assert (await until(chat, idle)).turns[-1].state == "stopped"
