"""Approvals, and tools that run in the page, on every tested version of the AI SDK."""

import asyncio

import pytest

import runwire
from runwire import ToolCall
from runwire.agents.call import hand_to_screen
from runwire_broker.gateway.front_ends.ai_sdk import streaming
from tests.support.gateway import bearer, keyed, token
from tests.support.stage import Stage, until

pytestmark = pytest.mark.needs("node")
POSTS = "return page.posts"


@pytest.fixture
async def stage(worker, serve):
    worker.tool(name="free")(lambda: "free")
    worker.tool(name="risky", approval=True)(lambda: "done")
    worker.client_tool("where", parameters={"type": "object"})
    stage = Stage(worker)
    await serve(worker)
    return stage


def calling(played, *names, arguments=None):
    return asyncio.create_task(played.turn.call_tools([ToolCall(name, arguments or {}) for name in names]))


async def outputs(round):
    return [result.output for result in await round]


async def test_an_approval_is_given_or_denied_also_after_a_reload(sites):
    for site in sites():
        waiting = [] if site.has_approvals else ["..."]
        page, played = await site.ask()
        round = calling(played, "risky")
        await page.shows("> Go", "risky({}) allow?", *waiting)
        await page("await page.approve('risky', true)")
        assert await outputs(round) == ["done"]
        round = calling(played, "risky")
        await page.shows(*(lines := ["> Go", 'risky({}) = "done"']), "risky({}) allow?", *waiting)
        page = await site.load()
        await page("await page.resumed" if site.has_approvals else "")
        await page.shows(*lines, "risky({}) allow?", *waiting)
        await page("await page.approve('risky', false)")
        await round
        await played.finish("No")
        await page.shows(*(lines := [*lines, "risky({}) ! The user denied this call.", "No"]))
        await site.reloads_as(*lines)


async def test_one_of_two_tabs_runs_a_tool_and_no_page_that_loads_later(sites):
    for site in sites():
        first, played = await site.ask()
        await played.write("Looking")
        tabs = [first, await site.load()]
        for tab in tabs:
            await tab.shows("> Go", "Looking", "...")
        round = calling(played, "where", arguments={"fine": True})
        await until(site.run, lambda state: state.calls and state.calls[0].claimed)
        tabs.append(await site.load())
        asked = ["> Go", "Looking", 'where({"fine":true})']
        await tabs[2].shows(*asked, "...")
        winner = await first(
            "await Promise.any(tabs.map((n) => pages[n].shows(asked)));"
            "return tabs.findIndex((n) => pages[n].ran.length)",
            tabs=[tab.number for tab in tabs],
            asked=asked,
        )
        await tabs[winner]("page.give('where', 'Oslo')")
        assert await outputs(round) == ["Oslo"]
        await played.finish()  # with no more text, so the page's last step is the one that it has completed
        for number, tab in enumerate(tabs):
            await tab.shows("> Go", "Looking", 'where({"fine":true}) = "Oslo"')
            assert await tab("return page.ran") == [["where", {"fine": True}]] * (number == winner)
            assert await tab(POSTS) == (tab is first) + (number == winner)


@pytest.mark.parametrize("approves_first", [True, False])
async def test_a_round_has_a_workers_tool_a_pages_tool_and_an_approval(sites, approves_first):
    for site in sites(["stock" if approves_first else "runwire"]):
        page, played = await site.ask()
        round = calling(played, "free", "where", "risky")
        await page.shows("> Go", "free({})*", "where({})", "risky({})*")
        is_asked = "allow?" in (await page("return page.lines()"))[-1]
        if approves_first and is_asked:
            await page("await page.approve('risky', true)")
        await page("page.give('where', 'Oslo')")
        if not (approves_first and is_asked):
            await until(site.run, lambda state: [call.name for call in state.calls] == ["risky"])
            waiting = [] if site.has_approvals else ["..."]
            await page.shows("> Go", 'free({}) = "free"', 'where({}) = "Oslo"', "risky({}) allow?", *waiting)
            await page("await page.approve('risky', true)")
        assert await outputs(round) == ["free", "Oslo", "done"]
        await played.finish("End")
        await page.shows("> Go", 'free({}) = "free"', 'where({}) = "Oslo"', 'risky({}) = "done"', "End")
        assert await page(POSTS) <= 3


@pytest.mark.settings(inline_bytes=1000)
async def test_calls_that_an_agent_has_reported_become_the_pages(sites):
    large = {"text": "x" * 3000}
    for site in sites():
        page, played = await site.ask()
        calls = [await played.turn.report_call(ToolCall(*call)) for call in [("slow", large), ("quick", {})]]
        await page.shows("> Go", "slow(*)", "quick({})", "...")
        await page("page.outputs.quick = 2")
        handed = asyncio.gather(*map(hand_to_screen, calls))
        await page.shows("> Go", "slow(*)", "quick({})*")
        await page("page.give('slow', 1)")
        assert [message.text for message in await handed] == ["1", "2"]
        await played.finish("End")
        await page.shows("> Go", "slow(*) = 1", "quick({}) = 2", "End")
        assert await page("return page.ran") == [["slow", large], ["quick", {}]]


async def test_an_approval_is_not_held_up_by_a_reported_call_that_waits_for_it(sites, monkeypatch):
    monkeypatch.setattr(streaming, "OTHER_CALLS_S", 0.01)
    for site in sites(["stock"], ["ai-6-old", "ai"]):
        page, played = await site.ask()
        edit, test = [await played.turn.report_call(ToolCall(name, {})) for name in ("edit", "test")]
        asking = asyncio.create_task(edit.ask_approval())
        await page.shows("> Go", "edit({}) allow?", "test({}) ! *no result yet*")
        await page("await page.approve('edit', true)")
        assert await asking
        await edit.finish(1)
        await page.shows("> Go", "edit({}) = 1", "test({})", "...")
        await test.finish(2)
        await played.finish()
        await page.shows("> Go", "edit({}) = 1", "test({}) = 2")


@pytest.mark.parametrize("by_stop", [True, False], ids=["stop", "re-send"])
async def test_a_result_that_comes_too_late_is_replaced_and_posted_once(sites, by_stop):
    for site in sites(["stock"]):
        page, played = await site.ask()
        round = calling(played, "where")
        await page.shows("> Go", "where({})")
        await (site.run.stop() if by_stop else site.run.send("Other"))
        round.cancel()
        await page("page.give('where', 'Oslo')")
        await page.shows("> Go", "where({}) ! *", *["[stopped *]"] * by_stop)
        assert await page(POSTS) == 2


async def test_a_page_declares_tools_of_its_own(sites, serve, http):
    worker = runwire.Worker()

    @worker.agent(client_tools=True)
    async def open_minded(turn):
        names = [tool.name for tool in await turn.tools()]
        results = await turn.call_tools([ToolCall(name, {}) for name in names]) if names else []
        yield f"{[result.output for result in results]} {type(turn.metadata['tools']).__name__}"

    await serve(worker)
    declared = [{"name": "theme", "description": "Reads the theme.", "parameters": {"type": "object"}}]
    cases = [
        (declared, ['theme({}) = "dark"', "['dark'] list"]),
        (["web"], ["[] list"]),
        ({"web": 1}, ["[] dict"]),
    ]
    for tools, lines in cases:
        for site in sites(packages=["ai"]):
            page = await site.load(resume=False, api=f"{http}/ai-sdk/open_minded", body={"tools": tools})
            await page("page.outputs.theme = 'dark'; page.send('Go')")
            await page.shows("> Go", *lines)


@keyed
async def test_neither_a_viewer_nor_a_head_request_nor_a_listing_takes_a_call(web, chat, stage):
    await chat.send("Go")
    round = calling(await stage.turn("Go"), "where")
    await until(chat, lambda state: state.calls)
    await web.head("/ai-sdk/helper/chat/stream")
    assert (await web.get("/ai-sdk/helper/chat/messages")).json()[-1]["parts"][-1]["providerExecuted"]
    viewer = bearer(token("bo", space="default", runwire={"can": ["read"]}))
    async with web.stream("GET", "/ai-sdk/helper/chat/stream", headers=viewer) as watching:
        lines = watching.aiter_lines()
        seen = [await anext(line async for line in lines if "tool-input-available" in line)]
        assert '"providerExecuted":false' in (await web.get("/ai-sdk/helper/chat/stream")).text
        await chat.stop()
        round.cancel()
        assert '"providerExecuted":false' not in str(seen + [line async for line in lines])


async def test_a_result_outlasts_an_outage_for_which_a_message_would_be_given_up(sites):
    for site in sites(["runwire"], ["ai"]):
        page, played = await site.ask(timeoutMs=0)
        round = calling(played, "where")
        await page.shows("> Go", "where({})")
        await page("""
            page.goOffline();
            page.give("where", "Oslo");
            while (page.posts < 3 && !chat.error) await new Promise(setImmediate);
            page.isOffline = false;
        """)
        await page.shows("> Go", 'where({}) = "Oslo"', "...")
        assert await outputs(round) == ["Oslo"]
