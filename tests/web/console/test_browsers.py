"""The console works in awkward conditions: plain HTTP, a path prefix, an IME, huge runs and no network."""

import asyncio
import socket

import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

import runwire
from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting, serving
from tests.support.gateway import local_token

pytestmark = pytest.mark.needs("chromium")


async def test_sending_works_over_plain_http_from_a_name_other_than_localhost(console, broker, stage):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    origin = f"http://chat.test:{port}"
    async with hosting(Gateway(broker.url, allowed_origins=[origin]), f"127.0.0.1:{port}"):
        ui = await console(url=f"{origin}/#token={local_token()}")
        assert await ui.page.evaluate("typeof crypto.randomUUID") == "undefined"
        await expect(ui.button("critic")).to_have_attribute("aria-pressed", "true")
        await ui.send("Hello")
        await (await stage.turn("Hello", "critic")).finish("Hi")
        await expect(ui.texts).to_have_text(["Hello", "Hi"])


async def test_the_console_works_under_a_prefix_and_breaks_no_rule_of_its_csp(
    console, broker, page, run, played
):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    gateway = Gateway(broker.url, no_auth=True)
    async with gateway, serving(Starlette(routes=[Mount("/agents", gateway)]), "127.0.0.1:0") as url:
        ui = await console(run, url=f"{url}/agents/")
        await played.finish("```js\nlet a\n```\n\n| a |\n|--:|\n| 1 |")
        await expect(ui.page.get_by_role("cell")).to_have_text(["1"])
        assert not complaints


async def test_enter_that_confirms_an_imes_text_does_not_send(console, run, stage):
    ui = await console(run)
    await ui.box.focus()
    ime = await ui.page.context.new_cdp_session(ui.page)
    await ime.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    await ime.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    await ime.send("Input.insertText", {"text": "日本"})
    await ui.box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # as Safari does it
    await ui.page.keyboard.press("Shift+Enter")
    await ui.page.keyboard.type("go")
    await ui.page.keyboard.press("Enter")
    await expect(ui.transcript.get_by_role("article", name="You")).to_have_text(["日本 go"])
    await stage.turn("日本\ngo")


async def test_a_run_of_10000_messages_loads_only_its_end_and_pages_without_a_hole(console, run, played):
    for _ in range(10):
        await played.turn.call_tools([runwire.ToolCall("none", {})] * 980)  # each result is a message
    await asyncio.gather(*(run.add_context(f"note {number}") for number in range(9800, 10_000)))
    await run.send("Go")  # it promotes the notes
    ui = await console(run)
    notes = ui.transcript.locator(".note .gist")
    await expect(notes).to_have_text([f"note {number}" for number in range(9901, 10_000)])
    await ui.button("Show earlier messages").click()
    await expect(notes).to_have_count(149)
    await expect(ui.page.get_by_text("note 9901")).to_be_in_viewport()
    await run.add_context("note 10000")
    await run.send("Go")
    await expect(notes).to_have_text([f"note {number}" for number in range(9851, 10_001)])


async def test_a_5_mb_tool_result_is_loaded_only_when_asked_for(console, page, run, played):
    await played.turn.call_tools([runwire.ToolCall("read", {"chars": 5_000_000})])
    frames, requests = [], []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    page.on("request", lambda request: requests.append(request.url))
    ui = await console(run)
    await ui.transcript.get_by_text("read").click()
    await expect(ui.transcript).to_contain_text("more characters")
    assert 0 < sum(map(len, frames)) < 200_000
    assert not [url for url in requests if "/messages/" in url]
    async with page.expect_download() as download:
        await ui.button("Download all").click()
    assert (await (await download.value).path()).read_text() == "x" * 5_000_000


async def test_a_page_that_is_cut_off_says_so_and_a_send_that_fails_leaves_no_spinner(console, page, run):
    reachable, sockets = True, []

    async def connect(socket):
        sockets.append(socket)
        if reachable:
            socket.connect_to_server()
        else:
            await socket.close()

    await page.route_web_socket("**/v1/ws", connect)
    ui = await console(run)
    reachable = False
    await sockets[0].close()
    await expect(ui.alert).to_contain_text("Cut off")

    await page.context.set_offline(True)
    await ui.send("Lost")
    await expect(ui.texts).to_have_text(["Lost"])
    await expect(ui.spinners).to_have_count(1)
    await expect(ui.box).to_have_value("Lost")
    await expect(ui.texts).to_have_count(0)
    await expect(ui.spinners).to_have_count(0)

    await ui.button("Dismiss").click()
    await page.context.set_offline(False)
    reachable = True
    await expect(ui.alert).to_have_count(0)
