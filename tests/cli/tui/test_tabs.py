import asyncio

import runwire
from runwire_broker import Broker
from runwire_cli.tui import app
from runwire_cli.tui.basics.activity import SPINNER
from tests.support.terminal_ui import bar, terminal_ui


async def test_a_first_message_starts_a_run_with_the_chosen_agents_and_names_its_tab(ui, stage):
    async with ui() as terminal:
        await terminal.shows("ctrl+t starts a new run")
        await terminal.send("Plan a trip")
        await terminal.shows("Who answers", "critic", "helper")
        await terminal.press("space", "down", "space", "enter")
        await (await stage.turn("Plan a trip", "critic")).finish("Too far")
        await (await stage.turn("Plan a trip", "helper")).finish("Go north")
        assert "Plan a trip" in bar(await terminal.shows("Too far", "Go north", "idle"))
        await terminal.press("ctrl+t")
        await terminal.shows("Who answers")
        await terminal.press("enter")
        await terminal.shows("Plan a trip │ New run", "Write to critic.")


async def test_a_new_run_needs_an_agent_on_offer(ui):
    async with ui() as terminal:
        await terminal.press("ctrl+t")
        await terminal.shows("No worker offers an agent")


async def test_a_run_is_opened_by_its_title_and_an_unknown_id_is_refused(ui, client, run):
    await client.create_run("r2", agents=["critic"], title="Tax")
    async with ui("chat") as terminal:
        await terminal.press("ctrl+o")
        await terminal.shows("Tax  r2")
        await terminal.press(*"tax", "enter")
        await terminal.shows(" chat │ Tax ", "Write to critic")
        await terminal.press("ctrl+o")
        await terminal.shows("Open a run")
        await terminal.press(*"zz", "enter")
        await terminal.shows("There is no run 'zz'")
        await terminal.press("f4")
        await terminal.shows("Write to helper", without=["Tax"])


async def test_a_background_tab_spins_and_is_then_unread_until_it_is_shown(ui, client, run, played):
    await client.workspace("console").open_tab(run=run)
    await client.create_run("other", agents=["critic"])
    async with ui("other") as terminal:
        await terminal.until(lambda frame: set(SPINNER) & set(bar(frame)))
        await terminal.press("d")
        await played.finish("Done")
        await terminal.shows(" ● chat │", "│ d ")
        await terminal.pilot.click("TabBar", offset=(4, 0))
        await terminal.shows("Done", without=["│ d "])
        async with client.workspace("console").watch() as view:
            await view.until(lambda state: not state.tabs[0].unread)
        await terminal.press("ctrl+n")
        await terminal.shows("Write to critic", "│ d ", without=["●"])


async def test_nothing_shows_of_a_tab_that_was_left_before_its_snapshot_came(ui, client, run, played):
    await played.write("Of chat")
    for id in (await client.create_run("a", agents=["a"]), run, await client.create_run("b", agents=["b"])):
        await client.workspace("console").open_tab(run=id)
    async with ui() as terminal:
        await terminal.shows("Write to a")
        terminal.app.action_switch(1)
        await asyncio.sleep(0)  # the request for the snapshot leaves
        terminal.app.action_switch(1)
        await played.finish(", still")
        await terminal.shows("Write to b", "● chat")
    assert not [frame for frame in terminal.frames if "Of chat" in frame]


async def test_a_lost_binding_is_repaired_and_a_deleted_run_leaves_its_tab_empty(ui, client, run, played):
    workspace = client.workspace("mine")
    await workspace.open_tab("t", run=run)
    await workspace.save_layout({"t": None})
    await played.write("Still here")
    async with ui(workspace="mine") as terminal:
        await terminal.shows("Still here")
        await run.delete()
        await terminal.shows(" empty ", "ctrl+t starts", without=["Still here", "running"])


async def test_the_active_tab_is_in_sight_among_many(ui, client):
    for number in range(30):
        await client.workspace("console").open_tab(run=await client.create_run(f"run-{number}", agents=["a"]))
    async with ui("run-20") as terminal:
        assert bar(await terminal.shows("run-20 │ 9»")).startswith("«")


async def test_cut_off_a_tab_that_was_never_shown_has_its_text(tmp_path):
    broker = await Broker(data=tmp_path).__aenter__()
    async with runwire.connect(broker.url) as client:
        for id in ("a", "b"):
            await (run := await client.create_run(id, agents=["absent"])).send(f"Asked of {id}")
            await client.workspace("console").open_tab(run=run)
    async with terminal_ui(broker.url) as terminal:
        await terminal.keeps("Asked of b")
        await broker.__aexit__()
        await terminal.shows("Cut off", "Asked of a")
        await terminal.press("ctrl+n")
        await terminal.shows("Cut off", "Asked of b", without=["Asked of a"])
        await terminal.press("ctrl+n")
        await terminal.shows("Cut off", "Asked of a", without=["Asked of b"])


async def test_of_many_tabs_the_neighbours_and_the_working_ones_are_kept(ui, client, monkeypatch):
    monkeypatch.setattr(app, "KEPT_TABS", 4)
    for id in "abcdefgh":
        await client.workspace("console").open_tab(id, run=await client.create_run(id, agents=["absent"]))
    async with ui() as terminal:
        await terminal.keeps("id='c'")
        await client.run("e").send("Far away")
        await terminal.keeps("Far away")
        followed = terminal.app._client._subscriptions._followed.values()
        runs = {each.follower.topic for each in followed if each.follower.topic.startswith("run/")}
        assert runs == {"run/h", "run/a", "run/b", "run/e"}
