"""An answer's life on every tested version of the AI SDK, with the stock transport and with runwire's."""

import asyncio

import pytest

import runwire
from runwire import Data, ToolCall
from runwire.adapters.formats.ui_parts import TRANSIENT_PREFIX
from runwire_broker.gateway.front_ends import responses
from runwire_broker.gateway.front_ends.ai_sdk import recent_loads
from runwire_broker.testing import serving
from tests.broker.gateway.front_ends.ai_sdk.conftest import PACKAGES, version_of
from tests.support.needs import ROOT
from tests.support.puppet import idle
from tests.support.stage import Stage, until

pytestmark = pytest.mark.needs("node")


async def test_a_reload_during_an_answer_or_just_after_it_shows_it_once(sites):
    for site in sites():
        page, played = await site.ask()
        await played.write("One ")
        await page.shows("> Go", "One ", "...")
        during, late = await site.load(), await site.load(resume=False)
        await during.shows("> Go", "One ", "...")
        await played.finish("two")
        await until(site.run, idle)
        await late("await chat.resumeStream()")  # the answer ended between its load and its resume
        for each in (page, during, late):
            await each.shows("> Go", "One two")
        await site.reloads_as("> Go", "One two")


async def test_a_re_send_takes_back_the_old_answer_on_both_devices(sites, stage):
    for site in sites():
        first, played = await site.ask()
        await played.write("Stale")
        second = await site.load()
        for page in (first, second):
            await page.shows("> Go", "Stale", "...")
        await second("page.send('Again')")
        await (await stage.turn("Again")).finish("Fresh")
        is_only_told = site.is_stock and not site.can_reset
        stale = ["Stale"] if is_only_told else []
        await first.shows("> Go", *stale)
        await second.shows("> Go", *stale, "> Again", "Fresh")
        assert await first("return page.data.length") == (not site.can_reset)
        assert await first("return page.errors") == await second("return page.errors") == []


async def test_each_ending_shows_at_once_and_after_a_reload(sites, stage):
    for site in sites():
        page, played = await site.ask()
        await played.write("Half")
        await page.shows("> Go", "Half", "...")
        await site.run.stop()
        await page.shows(*(lines := ["> Go", "Half", "[stopped *]"]))

        await page("page.send('Mute')")
        await stage.turn("Mute")
        await site.run.stop()
        await page.shows(*(lines := [*lines, "> Mute", "[stopped *]"]))

        await page("page.send('Long')")
        played = await stage.turn("Long")
        await played.write("Cut")
        await played.turn.cut_short()
        await played.finish()
        await page.shows(*(lines := [*lines, "> Long", "Cut", "[completed length]"]))
        await site.reloads_as(*lines)


async def test_a_failure_is_an_error_and_stays_in_the_chat(sites, worker, serve, client, http):
    failing = runwire.Worker()

    @failing.agent
    async def broke(turn):
        raise runwire.TurnFailed("Out of credit.")

    await serve(failing)
    for site in sites():
        page = await site.load(api=f"{http}/ai-sdk/broke")
        await page("await page.resumed; page.send('Go')")
        await page.shows("> Go", "[failed *]", "error: Out of credit.")
        page = await site.load(resume=False)
        await page.shows("> Go", "[failed *]")
        assert await page("return chat.lastMessage.parts[0].data.error") == "Out of credit."


async def test_arguments_data_and_annotations_show_as_they_change(sites):
    for site in sites():
        page, played = await site.ask()
        turn = played.turn
        await turn.annotate({"model": "small", "draft": True})
        await turn.add_part(Data("plan", "one", id="p"))
        await turn.add_part(Data("note", 1, id=TRANSIENT_PREFIX + "note"))
        await turn.write_arguments("a", "look", '{"q": "ca')
        await turn.write_arguments("b", "look", "")
        start = ["> Go", 'data-plan "one"']
        await page.shows(*start, 'look({"q":"ca"}) being written', "look(*) being written", "...")
        await turn.write_arguments("a", "look", 't"}')
        late = await site.load()
        await late.shows(*start, 'look({"q":"cat"}) being written', "look(*) being written", "...")
        for id, word in ("a", "cat"), ("b", "dog"):
            await (await turn.report_call(ToolCall("look", {"q": word}, id))).finish(word)
        await turn.add_part(Data("plan", "two", id="p"))
        await played.write("Done")
        await turn.annotate({"tokens": 7})
        await played.finish()
        lines = ["> Go", 'data-plan "two"', 'look({"q":"cat"}) = "cat"', 'look({"q":"dog"}) = "dog"', "Done"]
        for each in (page, late, await site.reloads_as(*lines)):
            await each.shows(*lines)
            metadata = await each("return chat.lastMessage.metadata")
            assert metadata == {"model": "small", "draft": True, "tokens": 7}
            notes = await each("return page.data.filter((part) => part.type === 'data-note').length")
            assert (notes, await each("return page.ran")) == (each is page, [])


async def test_what_an_agent_retracts_leaves_the_page(sites):
    for site in sites():
        page, played = await site.ask()
        await played.write("Kept")
        await (await played.turn.report_call(ToolCall("look", {}))).finish(1)
        kept = ["> Go", "Kept", "look({}) = 1"]
        for text in ("", "Rude"):
            await played.write(text)
            await played.turn.write_arguments("a", "send", "{")
            await page.shows(*kept, *filter(None, [text]), "send({}) being written", "...")
            await played.turn.retract()
            await page.shows(*kept, "...")
        await played.finish("Polite")
        await page.shows(*kept, "Polite")
        assert await page("return JSON.stringify(chat.messages).includes('Rude')") != site.can_reset


@pytest.mark.settings(lease_s=1)
async def test_a_retried_attempt_replaces_the_lost_one(sites, broker, serve, http):
    lost, heir = runwire.Worker(), runwire.Worker()
    first, second = Stage(lost, ["flaky"]), Stage(heir, ["flaky"])
    pages = []
    async with serving(lost, broker.url):
        for site in sites():
            pages.append(await site.load(resume=False, api=f"{http}/ai-sdk/flaky"))
            await pages[-1]("page.send('Go')")
            await (await first.turn("Go", "flaky")).write("First try")
            await pages[-1].shows("> Go", "First try", "...")
    await serve(heir)
    for _ in pages:
        await (await second.turn("Go", "flaky")).finish("Second try")
    for page in pages:
        await page.shows("> Go", "Second try")


@pytest.mark.settings(snapshot_messages=2, buffer_chars=100)
async def test_a_slow_reader_ends_with_what_the_run_has(sites, monkeypatch):
    flowing, write = asyncio.Event(), responses._write

    async def held_back(send, body):
        await flowing.wait()
        await write(send, body)

    monkeypatch.setattr(responses, "_write", held_back)
    monkeypatch.setattr(responses.HttpWriter, "write_now", lambda self, body: False)
    for site in sites():
        flowing.set()
        page, played = await site.ask()
        await played.turn.add_part(Data("plan", "one", id="p"))
        await (await played.turn.report_call(ToolCall("a", {}))).finish(1)
        await played.write("Stale")
        await page.shows("> Go", 'data-plan "one"', "a({}) = 1", "Stale", "...")
        flowing.clear()
        await played.write(" still")
        await played.turn.retract()
        await played.write("x" * 300)
        await (await played.turn.report_call(ToolCall("b", {}))).finish(2)
        await played.turn.add_part(Data("plan", "two", id="p"))
        await played.finish("End")
        await until(site.run, idle)
        flowing.set()
        await page.shows("> Go", 'data-plan "two"', "a({}) = 1", "x" * 300, "b({}) = 2", "End")


async def test_a_childs_question_is_shown_and_answered(sites, stage):
    for site in sites():
        page, lead = await site.ask()
        _, child = await stage.spawn(lead, "scout")
        asking = asyncio.create_task(child.turn.ask("Which?", choices=["a", "b"]))
        await page.shows("> Go", "Which?", "...")
        late = await site.load()
        await late.shows("> Go", "Which?", "...")
        await late("""
            const transport = new page.sdk.RunwireTransport({ api: page.api });
            const { id } = await page.until(() => page.part("data-runwire.question"));
            await transport.answer(chat.id, id, "b");
        """)
        await lead.finish(await asking)
        for each in (page, late):
            await each.shows("> Go", "b")


async def test_a_stop_is_no_error_for_a_page_that_names_no_version(sites):
    for site in sites(["stock"]):
        page, played = await site.ask(headers={"user-agent": "A browser"})
        await played.turn.write_arguments("a", "look", "{")
        await page.shows("> Go", "look({}) being written", "...")
        await site.run.stop()
        await page.shows("> Go", "look({}) ! *did not finish*", "[stopped *]")


async def test_a_version_that_names_itself_needs_no_setting(sites):
    for site in sites(["bare"], PACKAGES[:-1]):
        agent = {"user-agent": f"ai-sdk/{version_of(site.package)} runtime/node"}
        named = {} if site.package == "ai-5-old" else {"headers": agent}
        page, played = await site.ask(**named)
        await played.write("Rude")
        await page.shows("> Go", "Rude", "...")
        await played.turn.retract()
        await played.write("Look")
        call = await played.turn.report_call(ToolCall("look", {}))
        await page.shows("> Go", "Look", "look({})", "...")
        early = await site.load(**named)
        await early.shows("> Go", "Look", "look({})", "...")
        await call.finish(1)
        await played.write("One ")
        await page.shows(*(start := ["> Go", "Look", "look({}) = 1"]), "One ", "...")
        during, late = await site.load(resume=False, **named), await site.load(resume=False, **named)
        await played.write("two ")
        await during("void chat.resumeStream(); await page.until(() => page.lines().join().includes('two'))")
        await played.finish("three")
        await until(site.run, idle)
        await late("await chat.resumeStream(); await chat.resumeStream()")
        after = await site.load(**named)
        await after("await page.resumed")
        for each in (page, early, during, late, after):
            await each("await page.until(() => chat.status === 'ready')")
            assert await each("return page.lines().join('')") == "".join(start) + "One two three"


async def test_what_a_gateway_remembers_of_loads_is_bounded(sites, monkeypatch):
    monkeypatch.setattr(recent_loads, "MAX_LOADS", 1)
    monkeypatch.setattr(recent_loads, "MAX_LOAD_BYTES", 200)
    loaded = []
    for text in ("Forgotten", "Long" * 50):
        site = next(sites(["bare"], ["ai-5-old"]))
        page, played = await site.ask()
        await played.write(text)
        await page.shows("> Go", text, "...")
        loaded.append((await site.load(resume=False), text))
    for page, text in loaded:
        await page("void chat.resumeStream()")
        await page.shows("> Go", text, text, "...")


def test_the_table_of_versions_names_those_that_are_tested():
    table = (ROOT / "docs/how-to/versions.md").read_text()
    assert all(version_of(package) in table for package in (*PACKAGES, "@ai-sdk/react"))
