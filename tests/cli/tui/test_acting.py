"""Sending, and the other things that a user does to a run."""

import asyncio

from textual.events import Key

import runwire
from runwire_broker import Broker
from runwire_cli.tui.basics.activity import SPINNER
from tests.support.terminal_ui import terminal_ui


async def test_escape_stops_and_regenerate_answers_again(ui, stage, played):
    await played.write("Half an")
    async with ui("chat") as terminal:
        await terminal.shows("Half an")
        await terminal.press("escape")
        await terminal.shows("Half an", "Cut short.", "stopped")
        await terminal.press("ctrl+r")
        await (await stage.turn("Go")).finish("A whole one")
        await terminal.shows("A whole one", "idle", without=["Half an", "Cut short."])


async def test_a_queued_message_is_edited_and_recalled(ui, played):
    async with ui("chat") as terminal:
        await terminal.press(*["ctrl+s"] * 3)
        await terminal.shows("if busy: queue")
        await terminal.send("Next")
        await terminal.shows("queued Next", without=["sending"])
        await terminal.press("d", "tab", "enter")
        await terminal.shows("Editing a queued message", "│ Next")
        await terminal.press("!", "enter")
        await terminal.shows("queued Next!", "│ d ", without=["Editing"])
        await terminal.press("tab", "delete")
        await terminal.shows("│ Next!", "│ d ", without=["Pending"])


async def test_keys_that_come_in_a_burst_keep_their_order(ui, run):
    async with ui("chat") as terminal:
        await terminal.shows("Write to helper")
        for key in ("a", "ctrl+j", "x", "backspace", "b", "enter", "c"):
            terminal.app.post_message(Key(key, None))
        await terminal.shows(" you\n   a\n   b\n", "│ c ", "helper running")


async def test_a_refused_send_is_taken_back_with_its_text(ui, played):
    async with ui("chat") as terminal:
        await terminal.press(*["ctrl+s"] * 5)
        await terminal.shows("if busy: reject")
        await terminal.send("Me too")
        await terminal.shows("Not sent. Run 'chat' is answering", "│ Me too", without=["sending"])


async def test_cut_off_it_says_so_and_a_send_that_fails_leaves_no_spinner(tmp_path):
    first = await Broker(data=tmp_path).__aenter__()
    async with runwire.connect(first.url) as client:
        await client.create_run("chat", agents=["absent"])
    async with terminal_ui(first.url, "chat", timeout_s=2) as terminal:
        await terminal.shows("Write to absent")
        await first.__aexit__()
        await terminal.send("Anyone?")
        frame = await terminal.shows("Cut off", "Not sent.", "│ Anyone?", "idle", without=["sending"])
        assert not set(SPINNER) & set(frame)
        assert any("you · sending…\n   Anyone?" in frame for frame in terminal.frames)
        async with Broker(data=tmp_path, listen=first.url):
            await terminal.shows(without=["Cut off"])
            await terminal.press("enter")
            frame = await terminal.shows("absent spawning", without=["Not sent.", "sending"])
            assert frame.count("Anyone?") == 1


async def test_an_approval_that_appears_leaves_the_keys_to_the_composer(ui, played):
    async with ui("chat") as terminal:
        await terminal.press("o")
        calling = asyncio.create_task(played.turn.call_tools([runwire.ToolCall("email", {"to": "ann"})]))
        await terminal.shows("Approve this call?", 'email {"to"', "waiting for you")
        await terminal.press("k", "y", "n")
        await terminal.shows("│ okyn", "Approve this call?")
        await terminal.press("tab", "down", "enter")
        assert (await calling)[0].is_error
        await terminal.press("!")
        await terminal.shows("✗ email", "│ okyn!", without=["Approve"])


async def test_a_key_meant_for_one_question_does_not_answer_the_next(ui, run, played):
    async with ui("chat") as terminal:
        first = asyncio.create_task(played.turn.ask("Read it?", choices=["sure"]))
        await terminal.shows("Read it?")
        second = asyncio.create_task(played.turn.ask("Erase it?", choices=["sure", "never"]))
        await terminal.shows("1 of 2")
        await terminal.press("tab")
        await run.answer((await run.state()).questions[0].id, "sure")
        await terminal.shows("Erase it?")
        await terminal.press("enter", "tab", "down", "enter")
        assert [await first, await second] == ["sure", "never"]


async def test_a_childs_question_is_answered_in_words_at_the_root(ui, stage, played):
    _, child = await stage.spawn(played, "scout")
    asking = asyncio.create_task(child.turn.ask("Which city?"))
    async with ui("chat") as terminal:
        await terminal.shows("Which city?", "@scout waiting for user")
        await terminal.press("tab", *"Rio", "enter")
        assert await asking == "Rio"
        await terminal.shows("@scout working", without=["Which city?"])


async def test_a_mention_reaches_one_agent(ui, client, stage):
    await client.create_run("council", agents=["helper", "critic"])
    async with ui("council") as terminal:
        await terminal.send("@critic, well?")
        await (await stage.turn("@critic, well?", "critic")).finish("Poor")
        await terminal.shows("you → @critic", "critic\n   Poor", "idle")
    assert [agent for agent, _ in stage.started] == ["critic"]
