"""Work below a run looks like work, and a message to a child says so."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

import runwire
from tests.support.stage import until

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture
async def run(client, stage):
    return await client.create_run("chat", agents=["helper"], mentions=True)


async def test_a_run_of_which_only_a_grandchild_works_is_drawn_as_working_and_can_be_stopped(
    console, client, run, stage, played
):
    _, child = await stage.spawn(played, "scout", background=True)
    await stage.spawn(child, "digger", background=True)
    await child.finish("Sent a digger")
    await until(run, lambda state: state.pending)
    await played.finish("Sent a scout")
    await (await stage.turn("Sent a digger")).finish("The scout has sent a digger")
    await until(run, lambda state: state.activity == "idle" and state.live_below == 1)

    ui = await console(await client.create_run("other", agents=["helper"]))
    row = ui.page.get_by_role("list", name="Other runs").get_by_role("button")
    await expect(row.get_by_role("img")).to_have_accessible_name("Working")
    await row.click()
    await expect(ui.tabs.nth(1).get_by_label("Working")).to_be_visible()
    await expect(ui.transcript.locator(".status")).to_have_text("Sub-agents are working")
    tree = ui.page.get_by_role("region", name="Sub-agents")
    await expect(tree).to_contain_text("1 of 1 working")
    await expect(tree.locator(".state")).to_have_text(["Working"])
    await ui.button("Stop").click()
    await expect(ui.spinners).to_have_count(0)
    await expect(ui.button("Stop")).to_have_count(0)


async def test_the_sidebar_tells_a_success_from_a_failure_and_a_stop(console, client, worker, serve):
    @worker.agent
    async def moody(turn):
        if turn.text == "Failed":
            raise runwire.TurnFailed("No.")
        if turn.text == "Stopped":
            await asyncio.Event().wait()
        yield "Fine"

    await serve(worker)
    names = ["Completed", "Failed", "Stopped"]
    runs = [await client.create_run(f"run-{number}", agents=["moody"]) for number in range(4)]
    ui = await console(runs[3], *runs[:2])
    for run, name in zip(runs, names, strict=False):
        await run.send(name)
    await runs[2].stop()
    for run, name in zip(runs, names, strict=False):
        row = ui.page.get_by_role("navigation").get_by_role("listitem").filter(has_text=run.id)
        await expect(row.locator(".ending")).to_have_accessible_name(name)
    await runs[0].send("Stopped")
    await expect(ui.tabs.nth(1).locator(".ending")).to_have_count(0)


async def test_a_turn_that_waits_for_its_resource_does_not_look_like_one_that_thinks(
    console, client, worker, serve
):
    opened = asyncio.Event()

    @asynccontextmanager
    async def sandbox(run):
        await opened.wait()
        yield None

    @worker.agent(resource=sandbox)
    async def coder(turn):
        await asyncio.Event().wait()

    await serve(worker)
    ui = await console(await client.create_run(agents=["coder"]))
    await ui.send("Go")
    status = ui.transcript.locator(".status")
    await expect(status).to_contain_text("Starting up coder")
    await expect(status.get_by_role("img")).to_have_css("border-top-style", "dotted")
    opened.set()
    await expect(status).to_contain_text("Working")


async def test_a_message_to_a_child_says_so_and_disturbs_neither_answer(console, client, run, stage, played):
    handle, child = await stage.spawn(played, "scout")
    await played.write("Half")
    ui = await console(run)
    await ui.send("@scuot how is it going?")
    await expect(ui.alert).to_contain_text("Its live children: scout.")
    await expect(ui.box).to_have_value("@scuot how is it going?")

    await ui.send("@scout how is it going?")
    await expect(ui.button("scout answers in its own transcript")).to_be_visible()
    await played.write(" and more")
    await expect(ui.texts).to_have_text(["Go", "Half and more", "@scout how is it going?"])

    await ui.button("scout answers in its own transcript").click()
    await expect(ui.pending.locator(".gist")).to_have_text(["@scout how is it going?"])
    await ui.send("And then?")
    await expect(ui.pending.locator(".gist")).to_have_text(["@scout how is it going?", "And then?"])
    await child.finish("3 boxes")
    assert await handle.result() == "3 boxes"


async def test_an_edit_of_a_message_to_a_child_goes_to_that_child(console, run, stage, played):
    await stage.spawn(played, "scout", background=True)
    await played.finish("Sent a scout")
    await until(run, lambda state: state.activity == "idle")
    await run.send("How is it going?", to="scout")
    ui = await console(run)
    await expect(ui.button("Regenerate")).to_be_visible()
    await ui.button("Edit").nth(1).click()
    await ui.page.get_by_label("Edited message").fill("How far?")
    await ui.button("Save").click()
    await expect(ui.texts).to_have_text(["Go", "Sent a scout", "How far?"])
    await ui.button("scout answers in its own transcript").click()
    await expect(ui.pending.locator(".gist")).to_have_text(["How far?"])


async def test_a_message_names_its_agent_only_among_several_and_an_edit_keeps_it(console, run, stage):
    await run.send("First", to="helper")
    await (await stage.turn("First")).finish("Yes")
    ui = await console(run)
    await expect(ui.button("Regenerate")).to_be_visible()
    recipients = ui.transcript.locator(".recipient")
    await expect(recipients).to_have_count(0)

    await run.set_agents(["helper", "critic"])
    await ui.page.get_by_label("Recipient").select_option("critic")
    await ui.send("Why?")
    await stage.turn("Why?", "critic")
    await ui.button("Edit").nth(1).click()
    await ui.page.get_by_label("Edited message").fill("How?")
    await ui.button("Save").click()
    await stage.turn("How?", "critic")
    await expect(ui.texts).to_have_text(["First", "Yes", "How?"])
    await expect(recipients).to_have_text(["To helper", "To critic"])
    assert ("helper", "How?") not in stage.started


async def test_a_childs_row_says_how_it_ended_and_that_it_holds_a_message(console, run, stage, played):
    handle, done = await stage.spawn(played, "done")
    await done.finish("Yes")
    await handle.result()
    await stage.spawn(played, "scout")
    await run.send("How goes it?", to="scout")
    ui = await console(run)
    tree = ui.page.get_by_role("region", name="Sub-agents")
    await expect(tree.locator(".state")).to_have_text(["Working", "Completed"])
    await ui.button("Stop").click()
    await expect(tree.locator(".tag, .state")).to_have_text(["Holds a message", "Stopped", "Completed"])
    await expect(tree.get_by_role("heading")).to_contain_text("1 holding a message")
    await ui.button("Open scout").click()
    await ui.button("Recall").click()
    await until(run, lambda state: not any(child.held for child in state.children))


async def test_a_question_names_the_child_that_asks_or_its_branch(console, run, stage, played):
    await stage.spawn(played, "first")
    _, child = await stage.spawn(played, "scout")
    _, grandchild = await stage.spawn(child, "digger")
    ui, asking = await console(run), []
    for asker, words in [(child, "scout"), (grandchild, "a sub-agent below scout")]:
        asking.append(asyncio.create_task(asker.turn.ask("Where?")))
        await expect(ui.button(f"Asked by {words}")).to_be_visible()
    await run.stop()
    await asyncio.gather(*asking, return_exceptions=True)


async def test_a_refusals_banner_goes_with_the_next_send_or_tab(console, client, run, stage, played):
    await stage.spawn(played, "scout")
    ui = await console(run, await client.create_run("other", agents=["helper"]))
    for go_on in (lambda: ui.send("@scout hello"), ui.tabs.nth(1).get_by_text("other").click):
        await ui.send("@scuot hello")
        await expect(ui.alert).to_be_visible()
        await go_on()
        await expect(ui.alert).to_have_count(0, timeout=5000)  # sooner than it goes by itself
