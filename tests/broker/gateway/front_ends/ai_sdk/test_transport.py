"""What `RunwireTransport` does beyond the stock transport."""

import asyncio

import pytest

from runwire import Data, File, Source, ToolCall
from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from tests.support.gateway import keyed, token
from tests.support.puppet import idle, texts
from tests.support.stage import until

pytestmark = pytest.mark.needs("node")
OURS = ["runwire"]
OLDEST_AND_NEWEST = ["ai-5-old", "ai"]


async def test_stop_stops_the_run_and_not_the_answer_to_the_next_message(sites, stage):
    for site in sites(OURS):
        page, played = await site.ask()
        await played.write("Half")
        await page.shows("> Go", "Half", "...")
        await page("await chat.stop(); await page.shows(['> Go', 'Half']); page.send('Next')")
        await (await stage.turn("Next")).finish("Whole")
        await page.shows("> Go", "Half", "[stopped *]", "> Next", "Whole")
        assert not await page("return page.hasOverlapped")


async def test_a_stop_that_comes_before_the_gateways_reply_stops_the_run(sites):
    for site in sites(OURS, OLDEST_AND_NEWEST):
        page = await site.load(resume=False)
        await page(
            "page.send('Go'); while (page.posts < 1) await new Promise(setImmediate); await chat.stop()"
        )
        await page("while (page.posts < 2) await new Promise(setImmediate)")
        assert (await until(site.run, idle)).turns[0].state == "stopped"


async def test_a_page_that_has_resumed_can_stop_and_a_second_resume_stops_nothing(sites):
    for site in sites(OURS):
        _, played = await site.ask()
        await played.write("One")
        page = await site.load()
        await page("await page.until(() => chat.status === 'streaming')")
        if can_abort := not site.package.endswith("-old"):
            await page("void chat.resumeStream()")
        await played.write(" two")
        await page.shows("> Go", "One two", "...")
        await page("await chat.stop()" if can_abort else "await page.transport.stop(chat.id)")
        assert (await until(site.run, idle)).turns[0].state == "stopped"
        assert await page("return page.posts") == 1


async def test_a_page_that_posts_only_its_last_message_can_regenerate(sites):
    for site in sites(OURS, OLDEST_AND_NEWEST):
        page, played = await site.ask(onlyLast=True)
        await played.finish("First")
        await page.shows("> Go", "First")
        await page("void chat.regenerate()")
        await (await site.turn("Go")).finish("Second")
        await page.shows("> Go", "Second")


async def test_an_answer_is_whole_wherever_its_connections_break(sites):
    for site in sites(OURS, OLDEST_AND_NEWEST):
        page = await site.load(resume=False)
        await page("page.tamper = harness.breaking(); page.send('Go')")
        played = await site.turn("Go")
        await played.write("Hm😀", kind="reasoning")
        await played.write("One ")
        for part in (Source("https://a.example"), Data("plan", 1, id="p"), Data("note", 2)):
            await played.turn.add_part(part)
        await played.turn.write_arguments("a", "look", '{"q"')
        call = await played.turn.report_call(ToolCall("look", {"q": 1}, "a"))
        await call.finish("Seen", files=[File("a/b", b"x")])
        await played.turn.add_part(Data("plan", 3, id="p"))
        await played.finish("Two")
        await until(site.run, idle)
        lines = await (await site.load(resume=False))("return page.lines()")
        assert len(lines) == 9
        await page.shows(*lines)
        assert await page("return page.posts") > 3


async def test_what_changed_while_a_page_was_offline_shows_when_it_is_back(sites):
    for site in sites(OURS, ["ai-5-old", "ai-6", "ai"]):
        page, played = await site.ask()
        await played.write("Kept ")
        asking = asyncio.create_task(played.turn.ask("Sure?"))
        await page.shows("> Go", "Kept ", "Sure?", "...")
        await page("page.goOffline()")
        await site.run.answer((await site.run.state()).questions[0].id, True)
        await asking
        await played.write("Sta")
        await page("page.isOffline = false")
        await page.shows("> Go", "Kept ", "Sta", "...")

        await page("page.goOffline()")
        await played.write("le")
        await page("page.isOffline = false")
        await page.shows("> Go", "Kept ", "Stale", "...")

        await page("page.goOffline()")
        await played.turn.retract()
        await played.write("St")
        await page("page.isOffline = false")
        await played.finish("ill here")
        await page.shows("> Go", "Kept ", "Still here")


async def test_an_answer_goes_on_through_a_restart_of_the_gateway_or_ends_in_an_error(sites, broker):
    async with hosting(Gateway(broker.url, no_auth=True), "127.0.0.1:0") as url:
        patient, hasty = [*sites(OURS, OLDEST_AND_NEWEST, url)]
        page, played = await patient.ask()
        other, _ = await hasty.ask(reconnectMs=1, timeoutMs=1)
        await played.write("Before ")
        await page.shows("> Go", "Before ", "...")
    await other.shows("> Go", "error: Cannot reach the gateway*")
    await other("page.send('More')")
    await other.shows("> Go", "> More", "error: Cannot reach the gateway*")
    await played.finish("after")
    async with hosting(Gateway(broker.url, no_auth=True), url.removeprefix("http://")):
        await page.shows("> Go", "Before after")


async def test_a_connection_that_falls_silent_is_replaced_and_one_that_stays_so_is_an_error(sites):
    silent = "(body) => (body.cancel(), new ReadableStream())"
    for site in sites(OURS, ["ai"]):
        page = await site.load(resume=False, silenceMs=200)
        await page(f"page.tamper = (body) => (page.tamper = undefined, ({silent})(body)); page.send('Go')")
        await (await site.turn("Go")).finish("Once")
        await page.shows("> Go", "Once")
        assert texts(await site.run.state()) == ["Go", "Once"]
        page = await site.load(resume=False, silenceMs=200, reconnectMs=1)
        await page(f"page.tamper = {silent}; page.send('More')")
        await page.shows("> Go", "Once", "> More", "error: *gateway*")


@keyed
async def test_a_token_is_renewed_and_a_refusal_has_the_gateways_words(sites):
    for site in sites(OURS, OLDEST_AND_NEWEST):
        page = await site.load(resume=False, token=token(space="default", runwire={"can": ["read"]}))
        await page("page.send('Go')")
        await page.shows("> Go", "error: *send*")
        assert await page("return [chat.error.code, chat.error.status]") == ["forbidden", 403]
        await page(
            """
            const transport = new page.sdk.RunwireTransport({ api: page.api, token: () => tokens.shift() });
            const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }];
            await (await transport.sendMessages({ chatId: chat.id, messages })).cancel();
            await transport.stop(chat.id);
            """,
            tokens=[token(exp=1), token(space="default")],
        )
        assert (await site.run.state()).turns[0].state == "stopped"
