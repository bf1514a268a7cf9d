"""The client and the console in Chromium, signed in by a cookie and with no token."""

import pytest
from playwright.async_api import expect
from starlette.responses import HTMLResponse

from runwire_broker import Identity
from runwire_broker.gateway.hosting import serving
from tests.support.gateway import hooked

CHAT = """async (url) => {
  const { connect } = await import(`${url}/client/index.js`);
  const client = connect({ url });
  const run = await client.createRun({ id: "chat", agents: ["helper"], title: "Shown" });
  await client.createRun({ id: "hidden", agents: ["helper"] });
  const feed = client.watchRuns();
  await feed.until((state) => state.runs.length);
  await run.send("Hello");
  const { runs } = await feed.until((state) => state.runs[0].activity === "working");
  return runs.map((row) => row.id);
}"""
OTHER_SITE = """async (url) => {
  const blind = { mode: "no-cors", credentials: "include" };
  await fetch(`${url}/v1/runs`, blind).catch(() => {});
  await fetch(`${url}/v1/runs/chat/stop`, { ...blind, method: "POST" }).catch(() => {});
  const socket = new WebSocket(`${url.replace("http", "ws")}/v1/ws`);
  return new Promise((resolve) => {
    socket.onopen = () => resolve("open");
    socket.onerror = () => resolve("refused");
  });
}"""


@pytest.mark.needs("chromium")
async def test_a_cookie_serves_an_allowed_page_and_the_console_but_no_other_page(broker, client, page):
    signed_in = []

    async def identify(connection):
        signed_in.append(connection.cookies.get("sid"))
        return signed_in[-1] == "s1" and Identity(space="default", subject="ann")

    async def authorize(identity, action):
        return action.name == "create" or action.run_id != "hidden"

    blank = HTMLResponse("<title>Page</title>")
    async with (
        serving(blank, "127.0.0.1:0") as app,
        serving(blank, "127.0.0.1:0") as other,  # another port gets the same cookies
        hooked(broker, identify=identify, authorize=authorize, allowed_origins=[app]) as web,
    ):
        await page.context.add_cookies([{"name": "sid", "value": "s1", "url": web.url, "httpOnly": True}])
        await page.goto(app)
        assert await page.evaluate(CHAT, web.url) == ["chat"]

        await page.goto(other)
        signed_in.clear()
        assert await page.evaluate(OTHER_SITE, web.url) == "refused"
        assert not signed_in

        await client.workspace("console").open_tab("one", run="chat")
        await page.goto(web.url)
        await page.get_by_role("textbox", name="Message").fill("From the console")
        await page.keyboard.press("Enter")
        async with client.run("chat").watch() as view:
            state = await view.until(lambda state: state.messages[-1].text == "From the console")
        assert state.messages[-1].author == "ann"
        await expect(page.get_by_role("article").last).to_contain_text("From the console")
        await page.goto("about:blank")
