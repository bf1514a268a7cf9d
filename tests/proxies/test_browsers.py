"""Chromium, through nginx with the example's settings, over plain HTTP and under a name of its own."""

import asyncio

import pytest
from playwright.async_api import expect

import runwire
from runwire_broker.gateway.auth.tokens import Issuer
from tests.support.gateway import local_token
from tests.support.needs import ROOT
from tests.support.nginx import BARE, EXAMPLE
from tests.support.puppet import says

pytestmark = pytest.mark.needs("chromium", "nginx")

SECRET = "a secret that only these tests ever use"

OTHER_SITES = f"""
server {{
    listen 80;
    server_name friend.test stranger.test;
    location = / {{ default_type text/html; return 200 ""; }}
    location /client/ {{ types {{ text/javascript js; }} root "{ROOT}/clients/runwire_web"; }}
}}
"""


async def open_chat(client, id="chat-1"):
    run = await client.create_run(id, agents=["helper"])
    await client.workspace("console").open_tab(id, run=run)
    return run


async def send(page, text):
    await page.get_by_role("textbox", name="Message").fill(text)
    await page.keyboard.press("Enter")


def answer(page):
    return page.get_by_role("article", name="helper")


@pytest.mark.timeout(180)
async def test_ten_tabs_of_one_browser_stream_at_once(proxy, origin, new_page, client, puppet):
    """A browser has six HTTP connections for a site, and streams must leave some of them for sends."""
    page = await new_page(viewport={"width": 400, "height": 500})  # less to paint
    tabs = [page, *[await page.context.new_page() for _ in range(9)]]
    for number, tab in enumerate(tabs):
        await open_chat(client, f"chat-{number}")
        await tab.goto(f"{origin}/#token={local_token()}")
        await tab.goto(f"{origin}/?anew#chat-{number}")
    turns = []
    for tab in tabs:
        await send(tab, "Hello")
        turns.append(await asyncio.wait_for(puppet.turn(), 30))
    for word in ("first", "second"):
        for turn in turns:
            await turn.write(f"{word} of {turn.turn.run_id}. ")
        for number, tab in enumerate(tabs):
            await expect(answer(tab)).to_contain_text(f"{word} of chat-{number}.")


@pytest.mark.settings(jwt_secret=SECRET)
async def test_two_users_each_have_a_chat_1_and_see_nothing_of_the_other(
    proxy, origin, new_page, client, puppet
):
    pages = {}
    for user in ("ada", "bob"):
        await open_chat(client.space(user))
        page = pages[user] = await new_page()
        await page.goto(origin)
        await page.get_by_label("Token").fill(Issuer(SECRET.encode()).issue(user))
        await page.keyboard.press("Enter")
        await send(page, f"I am {user}")
        await (await puppet.turn()).write(f"Hello, {user}")
        await expect(answer(page)).to_contain_text(f"Hello, {user}")

    await client.space("bob").run("chat-1").delete()
    await expect(answer(pages["bob"])).to_have_count(0)
    await send(pages["ada"], "Still here")
    await (await puppet.turn()).finish("Good")
    await expect(answer(pages["ada"])).to_contain_text("Good")
    await expect(pages["ada"].get_by_role("article")).to_have_count(3)
    await expect(pages["ada"].locator("body")).not_to_contain_text("bob")
    await expect(pages["bob"].get_by_role("article")).to_have_count(0)


async def test_a_connection_that_dies_without_closing_is_noticed_shown_and_replaced(
    relay, origin, page, client, puppet
):
    banner = page.get_by_role("alert").filter(has_text="Cut off")
    await open_chat(client)
    await page.goto(f"{origin}/#token={local_token()}")
    await send(page, "Hello")
    turn = await puppet.turn()
    await turn.write("Before, ")
    await expect(answer(page)).to_contain_text("Before,")
    await expect(banner).to_have_count(0)

    relay.sleep()
    await turn.write("during, ")
    await expect(banner).to_be_visible()
    await expect(answer(page)).not_to_contain_text("during")

    relay.wake()
    await expect(banner).to_have_count(0)
    await turn.write("after.")
    await expect(answer(page)).to_contain_text("Before, during, after.")

    # The connections that the browser keeps for requests are dead too.
    await send(page, "Again")
    await (await asyncio.wait_for(puppet.turn("Again"), 30)).finish("Heard.")
    await expect(answer(page)).to_contain_text("Heard.")


@pytest.mark.settings(jwt_secret=SECRET)
async def test_when_its_token_expires_a_view_stops_and_with_a_new_one_it_catches_up(
    proxy, origin, page, client, puppet
):
    issuing = asyncio.Event()
    issuing.set()

    async def token():
        await issuing.wait()
        return Issuer(SECRET.encode()).issue("ann", space="default", seconds=2)

    run = await open_chat(client)
    await run.send("Hello")
    turn = await puppet.turn()
    await turn.write("Before, ")
    await page.expose_function("token", token)
    await page.goto(f"{origin}/healthz")
    await page.evaluate("""async () => {
        const { connect } = await import("/client/index.js");
        window.view = connect({ token, timeoutMs: 60_000 }).run("chat-1").watch();
        window.text = () => view.state?.messages.at(-1).text;
    }""")
    await page.wait_for_function("view.live && text() === 'Before, '")

    issuing.clear()
    await page.wait_for_function("view.error?.code === 'unauthorized'")
    await turn.finish("after.")
    async with run.watch() as view:
        await view.until(says("Before, after."))
    assert await page.evaluate("[view.live, text()]") == [False, "Before, "]

    issuing.set()
    await page.wait_for_function("view.live && !view.error && text() === 'Before, after.'")


@pytest.mark.settings(no_auth=True)
@pytest.mark.parametrize("site", [BARE], ids=["bare"])
async def test_the_browsers_own_event_source_resumes_with_no_hole_and_no_second_snapshot(
    relay, origin, page, client, puppet
):
    await (await open_chat(client)).send("Hello")
    turn = await puppet.turn()
    await page.goto(f"{origin}/healthz")
    await page.evaluate("""() => {
        window.steps = [];
        window.source = new EventSource("/v1/runs/chat-1/events");
        source.onmessage = ({ data }) => steps.push(JSON.parse(data));
        source.onerror = () => (window.broken = true);
    }""")
    await page.wait_for_function("steps.length")
    await turn.write("<before>")
    await page.wait_for_function("JSON.stringify(steps).includes('<before>')")

    relay.cut()
    await turn.write("<during>")
    await page.wait_for_function("window.broken && source.readyState === EventSource.OPEN")
    await turn.write("<after>")
    await page.wait_for_function("JSON.stringify(steps).includes('<after>')")

    steps = await page.evaluate("steps")
    assert [step["seq"] - steps[0]["seq"] for step in steps] == list(range(len(steps)))
    assert [str(steps).count(text) for text in ("resynced", "<before>", "<during>", "<after>")] == [1] * 4


@pytest.mark.parametrize("site", [EXAMPLE + OTHER_SITES], ids=["example"])
async def test_a_page_of_an_allowed_origin_works(proxy, origin, page, client, puppet):
    await page.goto(origin.replace("chat", "friend"))
    chat = asyncio.create_task(
        page.evaluate(
            """async ([url, token]) => {
                const { connect } = await import("/client/index.js");
                const run = await connect({ url, token }).createRun({ id: "chat-1", agents: ["helper"] });
                await run.send("Hello");
                return (await run.watch().until(({ activity }) => activity === "idle")).messages.at(-1).text;
            }""",
            [origin, local_token()],
        )
    )
    await (await puppet.turn()).finish("Hello, friend")
    assert await chat == "Hello, friend"


@pytest.mark.settings(no_auth=True)
@pytest.mark.parametrize("site", [EXAMPLE + OTHER_SITES], ids=["example"])
async def test_a_strangers_page_cannot_use_even_a_gateway_that_asks_for_no_token(
    proxy, origin, http, page, client
):
    await open_chat(client)
    await page.goto(origin.replace("chat", "stranger"))
    outcomes = await page.evaluate(
        """async (url) => {
            const opens = (stream) =>
                new Promise((resolve) => {
                    stream.onopen = () => resolve(true);
                    stream.onerror = () => resolve(false);
                });
            // A browser sends this one without asking first. Only the gateway can refuse it.
            const body = JSON.stringify({ id: "planted", agents: ["helper"] });
            await fetch(`${url}/v1/runs`, { method: "POST", mode: "no-cors", body });
            return {
                fetch: await fetch(`${url}/v1/runs/chat-1`).then(() => true, () => false),
                events: await opens(new EventSource(`${url}/v1/runs/chat-1/events`)),
                socket: await opens(new WebSocket(`${url.replace("http", "ws")}/v1/ws`)),
            };
        }""",
        http,
    )
    assert outcomes == {"fetch": False, "events": False, "socket": False}
    with pytest.raises(runwire.RunwireError, match="planted"):
        await client.run("planted").state()
