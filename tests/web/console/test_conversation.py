"""Everything that a person can do to a conversation works from the console."""

import asyncio
import re
from contextlib import suppress

import pytest
from playwright.async_api import expect

import runwire
from tests.support.sample_files import png
from tests.support.stage import until

pytestmark = pytest.mark.needs("chromium")


async def test_the_first_send_makes_a_run_and_a_tab_for_the_chosen_agents(console, client, stage):
    ui = await console()
    await expect(ui.button("critic")).to_have_attribute("aria-pressed", "true")
    await ui.button("helper").click()
    await expect(ui.button("critic")).to_have_attribute("aria-pressed", "false")
    await ui.button("critic").click()
    await ui.send("Plan a trip")
    await (await stage.turn("Plan a trip", "critic")).finish("Too far")
    await expect(ui.texts).to_have_text(["Plan a trip", "Too far"])
    await (await stage.turn("Plan a trip")).finish("Lisbon")
    await expect(ui.tabs).to_have_text(["Plan a trip"])
    await ui.page.get_by_label("Recipient").select_option("critic")
    await ui.send("Why?")
    await stage.turn("Why?", "critic")
    assert ("helper", "Why?") not in stage.started


async def test_an_answer_is_stopped_regenerated_and_its_question_edited(console, run, stage, played):
    ui = await console(run)
    await played.write("Half")
    await expect(ui.texts).to_have_text(["Go", "Half"])
    await ui.button("Stop").click()
    await expect(ui.transcript).to_contain_text("Cut short")
    await expect(ui.spinners).to_have_count(0)

    await ui.button("Regenerate").click()
    await (await stage.turn("Go")).finish("Whole")
    await expect(ui.texts).to_have_text(["Go", "Whole"])
    await expect(ui.page.get_by_role("status")).to_have_text("helper: Whole")

    await ui.button("Edit").click()
    await ui.page.get_by_label("Edited message").fill("Stay")
    await ui.page.keyboard.press("Enter")
    await (await stage.turn("Stay")).finish("Staying")
    await expect(ui.texts).to_have_text(["Stay", "Staying"])


async def test_each_send_mode_does_what_it_says(console, run, stage, played):
    ui = await console(run)
    await played.write("Half")
    await ui.send("No", mode="reject")
    await expect(ui.alert).to_be_visible()
    await expect(ui.box).to_have_value("No")

    await ui.send("Left", mode="steer")
    await expect(ui.pending).to_contain_text("Left")
    assert [message.text for message in await played.turn.take_steering()] == ["Left"]

    await ui.send("One", mode="queue")
    await ui.send("Two")
    await expect(ui.pending.locator(".gist")).to_have_text(["One", "Two"])
    await ui.button("Recall").first.click()
    await expect(ui.pending.locator(".gist")).to_have_text(["Two"])
    await ui.pending.get_by_label("Edit").click()
    await ui.page.get_by_label("Queued message").fill("Three")
    await ui.button("Save").click()
    await expect(ui.pending.locator(".gist")).to_have_text(["Three"])

    await played.write("More")
    await expect(ui.transcript).to_contain_text("More")
    await ui.send("Now", mode="interrupt")
    await expect(ui.texts).to_have_text(["Go", "Half", "Left", "More", "Three", "Now"])


async def test_an_approval_that_appears_while_typing_leaves_the_keys_to_the_composer(console, run, played):
    ui = await console(run)
    await expect(ui.box).to_be_focused()
    await ui.page.keyboard.type("Wait")
    calling = asyncio.create_task(played.turn.call_tools([runwire.ToolCall("email", {"to": "ann"})]))
    await expect(ui.page.get_by_role("group", name="Approval of email")).to_contain_text("ann")
    await ui.page.keyboard.type(" y n")
    await expect(ui.box).to_have_value("Wait y n")

    for key in ["Shift+Tab"] * 3 + ["N", "o", "p", "e", "Tab", "Enter"]:
        await ui.page.keyboard.press(key)
    (result,) = await calling
    assert result.is_error and "Nope" in result.output
    await expect(ui.box).to_be_focused()


async def test_the_tree_shows_a_grandchild_whose_questions_are_answered_at_the_root(
    console, run, stage, played
):
    _, child = await stage.spawn(played, "scout")
    _, grandchild = await stage.spawn(child, "digger")
    ui = await console(run)
    tree = ui.page.get_by_role("region", name="Sub-agents")
    await tree.get_by_text("scout").click()
    await expect(tree).to_contain_text("digger")

    asking = asyncio.create_task(grandchild.turn.ask("How deep?", choices=[1, 2]))
    await ui.button("2").click()
    assert await asking == 2
    asking = asyncio.create_task(grandchild.turn.ask("Where?"))
    await ui.page.get_by_label("Your answer").fill("Here")
    await ui.page.keyboard.press("Enter")
    assert await asking == "Here"

    await grandchild.write("Digging")
    await ui.button("Open digger").click()
    await expect(ui.texts).to_have_text(["digger", "Digging"])
    await ui.button("Parent run").click()
    await expect(ui.texts).to_have_text(["scout"])


async def test_a_failed_turn_says_why_and_can_be_tried_again(console, client, worker, serve):
    outcomes = [runwire.TurnFailed("Out of <b>credit</b>."), None]

    @worker.agent
    async def flaky(turn):
        if error := outcomes.pop(0):
            raise error
        yield "Fine"

    await serve(worker)
    ui = await console(await client.create_run(agents=["flaky"]))
    await ui.send("Go")
    await expect(ui.alert).to_contain_text("flaky failed. Out of <b>credit</b>.")
    await ui.button("Try again").click()
    await expect(ui.texts).to_have_text(["Go", "Fine"])
    await expect(ui.alert).to_have_count(0)


async def test_files_go_both_ways_and_outlast_an_edit(console, run, stage):
    ui = await console(run)
    notes = bytes(range(256)) * 1000
    file = {"name": "notes.bin", "mimeType": "application/octet-stream", "buffer": notes}
    await ui.page.locator("[type=file]").set_input_files(file)
    await ui.send("Read")
    await stage.turn("Read")
    await ui.button("Edit").click()
    await ui.page.get_by_label("Edited message").fill("Draw")
    await ui.button("Save").click()
    played = await stage.turn("Draw")
    assert [(file.name, file.data) for file in played.turn.files] == [("notes.bin", notes)]

    large = b'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">' + b" " * 100_000 + b"</svg>"
    await played.turn.add_part(runwire.File("image/svg+xml", data=large, name="plot.svg"))
    await expect(ui.page.get_by_alt_text("plot.svg")).to_have_js_property("naturalWidth", 7)
    async with ui.page.expect_download() as download:
        await ui.button("Download notes.bin").click()
    assert (await (await download.value).path()).read_bytes() == notes


async def test_each_voice_of_an_agent_has_a_heading(console, run, played):
    ui = await console(run)
    for voice in "Triage", "Billing":
        await played.turn.annotate({"speaker": voice})
        await played.turn.write("Hello")
        await played.turn.report_call(runwire.ToolCall("transfer", {}))
    await expect(ui.page.locator(".assistant h2")).to_contain_text(["(Triage)", "(Billing)"])


async def test_a_tools_images_show_under_its_call(console, run, played):
    ui = await console(run)
    call = await played.turn.report_call(runwire.ToolCall("look", {}))
    small, large = png(3, 3), png(7, 7, padding=160_000)
    files = [runwire.File("image/png", small, name="dot"), runwire.File("image/png", large, name="screen")]
    await call.finish("Seen", files=files)
    under_the_call = ui.page.locator(".card.tool + .extras")
    await expect(under_the_call.get_by_alt_text("dot")).to_have_js_property("naturalWidth", 3)
    await expect(under_the_call.get_by_alt_text("screen")).to_have_js_property("naturalWidth", 7)


async def test_the_inspector_shows_why_and_the_counts_and_renames_and_deletes(console, client, worker, serve):
    @worker.agent
    async def stubborn(turn):
        with suppress(asyncio.CancelledError):
            await turn.write("Early")
            await asyncio.Event().wait()
        await turn.write("Late")

    await serve(worker)
    ui = await console(run := await client.create_run(agents=["stubborn"]))
    await ui.send("Go")
    await expect(ui.texts).to_have_text(["Go", "Early"])
    await ui.button("Inspector").click()
    inspector = ui.page.get_by_role("complementary", name="Inspector")
    await expect(inspector).to_contain_text(
        re.compile("stubborn waits for the agent's next write.*Times out in")
    )
    await run.stop()
    state = await run.state()
    position = f"{state.position.epoch} · {state.position.seq}"
    await expect(inspector).to_contain_text(f"Generation{state.generation}Position{position}")
    await expect(inspector).to_contain_text(re.compile(r"Nothing is unfinished.*Gaps0.*Refused writes[1-9]"))

    await inspector.get_by_label("Title").fill("Renamed")
    await ui.page.keyboard.press("Enter")
    await until(run, lambda state: state.title == "Renamed")
    await ui.button("Delete this run").click()
    await ui.button("Delete for good").click()
    await expect(ui.tabs).to_have_text(["New conversation"])
    await expect(ui.transcript).to_contain_text("Start a conversation")


async def test_a_renderer_that_raises_harms_only_its_own_item(console, page, run, played):
    await page.add_init_script("""
      const create = document.createTextNode.bind(document);
      document.createTextNode = (text) => {
        if (text === "Poison") throw new Error("broken");
        return create(text);
      };
    """)
    ui = await console(run)
    poison = await run.send("Poison", mode="queue")
    await run.send("Sound", mode="queue")
    rows = ui.pending.get_by_role("listitem")
    await expect(rows).to_have_text(["This item could not be drawn.", "QueuedSound"])
    await run.recall(poison.id)
    await expect(rows).to_have_text(["QueuedSound"])

    await run.send("Poison", mode="queue")
    await played.finish("Done")
    await expect(ui.transcript.locator(".fallback")).to_have_count(1)
    await expect(ui.texts).to_have_text(["Go", "Done", "Sound"])


async def test_a_screens_call_is_shown_as_waiting_for_a_screen_and_is_left_to_one(
    console, client, worker, serve
):
    worker.client_tool("locate")

    @worker.agent
    async def helper(turn):
        await turn.call_tools([runwire.ToolCall("locate", {})])

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    ui = await console(run)
    await ui.send("Where am I?")
    await expect(ui.transcript).to_contain_text("Waiting for a screen")
    [call] = (await run.state()).calls
    assert await run.claim_call(call.id)
    await expect(ui.transcript).to_contain_text("Running on a screen")
    await run.finish_call(call.id, "Oslo")
    await expect(ui.transcript).to_contain_text("Done")
