"""Work below a run shows, and a message for a child goes to that child alone."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from runwire import TurnFailed
from runwire_cli.tui.basics.activity import SPINNER
from runwire_cli.tui.run.controls import UNTITLED
from tests.support.stage import until
from tests.support.terminal_ui import bar


async def test_a_run_of_which_only_a_grandchild_works_spins_and_can_be_stopped(ui, run, stage, played):
    scout, child = await stage.spawn(played, "scout")
    await stage.spawn(child, "digger", background=True)
    await child.finish("Digging")
    await scout.result()
    await played.finish("Started")
    await until(run, lambda state: state.activity == state.children[0].activity == "idle")
    async with ui("chat") as terminal:
        await terminal.shows("@scout working (1 below)", without=["idle"])
        await terminal.until(lambda frame: set(SPINNER) & set(bar(frame)) and frame.count("(1 below)") == 2)
        await terminal.press("ctrl+o")
        await terminal.shows("working (1 below)     chat")
        await terminal.press("escape")
        await terminal.shows(without=["Open a run"])
        await terminal.press("escape")
        await terminal.until(lambda frame: "@scout idle" in frame and not set(SPINNER) & set(frame))


async def test_a_tab_tells_a_failure_and_a_stop_from_a_success(ui, client, worker, serve):
    @worker.agent
    async def agent(turn):
        if turn.text == "bad":
            raise TurnFailed("No credit")
        yield "Done"

    await serve(worker)
    for id, name in [("good", "agent"), ("bad", "agent"), ("halted", "absent")]:
        await (run := await client.create_run(id, agents=[name])).send(id)
        await (run.stop() if id == "halted" else until(run, lambda state: state.activity == "idle"))
        await (await client.workspace("console").open_tab(run=run)).mark_read()
    async with ui() as terminal:
        await terminal.until(lambda frame: bar(frame).startswith(" good │ ✗ bad │ ■ halted │"))
        await terminal.press("ctrl+o")
        await terminal.shows("completed ", "failed ", "stopped ")


async def test_a_turn_that_waits_for_its_resource_says_so(ui, client, worker, serve):
    opened = asyncio.Event()

    @asynccontextmanager
    async def slow(run):
        yield await opened.wait()

    @worker.agent(resource=slow)
    async def coder(turn):
        await asyncio.Future()

    await serve(worker)
    await (await client.create_run("chat", agents=["coder"])).send("Hi")
    async with ui("chat") as terminal:
        await terminal.shows("coder waiting for its resource")
        opened.set()
        await terminal.shows("coder running")


async def test_a_mention_waits_for_the_childs_task_and_shows_amid_the_parents_answer(ui, stage, played):
    _, child = await stage.spawn(played, "scout")
    await played.write("So far")
    async with ui("chat") as terminal:
        await terminal.shows("@scout working")
        await terminal.send("@Scout how goes it?")
        await terminal.shows("Queued for the sub-agent", "you → @scout", without=["sending"])
        await played.write(", so good")
        await terminal.shows("So far, so good\n\n you → @scout\n   @Scout how goes it?")
        await child.finish("3 boxes")
        await (await stage.turn("@Scout how goes it?")).write("All done")
        await terminal.press("tab", "enter")
        await terminal.shows("3 boxes", "All done", without=["Sub-agents", "→"])
    assert max(frame.count("how goes it?") for frame in terminal.frames) == 1


async def test_a_name_before_a_full_width_comma_is_a_mention_as_in_the_rules(ui, run, stage, played):
    await stage.spawn(played, "scout")
    async with ui("chat") as terminal:
        await terminal.shows("@scout working")
        await terminal.send("@scout\uff0chello")
        state = await until(run, lambda state: len(state.messages) > 1)
    assert (state.messages[-1].to, state.live_below) == ("scout", 1)


@pytest.mark.parametrize("text", ["@scuot hello", "@scuot", "@scout's turn"])
async def test_a_mistyped_name_stops_nothing_and_its_text_stays(ui, run, stage, played, text):
    await run.update(title=UNTITLED)
    await stage.spawn(played, "scout")
    async with ui("chat") as terminal:
        await terminal.shows("@scout working")
        await terminal.send(text)
        await terminal.shows("Not sent.", "is none of", f"│ {text}", "helper running", without=["sending"])
    state = await run.state()
    assert (state.live_below, state.title) == (1, UNTITLED)


async def test_a_childs_row_says_how_it_ended_and_that_it_holds_a_message(ui, run, stage, played):
    await stage.spawn(played, "scout")
    await run.send("How goes it?", to="scout")
    await run.stop()
    async with ui("chat") as terminal:
        await terminal.shows("@scout idle (stopped), holds")
        await terminal.press("tab", "enter")
        await terminal.shows("Pending, held", "queued How goes it?")
