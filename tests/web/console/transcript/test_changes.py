"""The console stays true when finished messages change, also those that only the page holds."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from runwire import Data, NewMessage
from runwire_protocol.events import Resynced, Step
from runwire_protocol.plain_json import plain
from tests.support.ui_fixtures import ROUND, numbered

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.settings(snapshot_messages=4)]

EARLIER = "Show earlier messages"


def texts(prefix, numbers):
    return [f"<{prefix}{number}>" for number in numbers]


@pytest.fixture
async def paged(console, run):
    """The console on `a0` to `a9`, of which the view has the last four and the page has loaded the rest."""
    await run.append(numbered("a", 10))
    ui = await console(run)
    await ui.button(EARLIER).click()
    await expect(ui.texts).to_have_text(texts("a", range(10)))
    return ui


async def test_a_deleted_message_leaves_and_the_older_ones_stay(paged, run):
    for id in ("a2", "a6", "a8"):
        await run.delete_message(id)
    await run.annotate("a1", {"vote": 1})
    await run.append(numbered("b", 2))
    await expect(paged.texts).to_have_text(texts("a", [0, 1, 3, 4, 5, 7, 9]) + texts("b", range(2)))


async def test_the_older_messages_can_be_reached_when_all_recent_ones_are_deleted(console, run):
    await run.append(numbered("a", 10))
    ui = await console(run)
    for number in range(6, 10):
        await run.delete_message(f"a{number}")
    await expect(ui.transcript).not_to_contain_text("<a9>")
    await ui.button(EARLIER).click()
    await expect(ui.texts).to_have_text(texts("a", range(6)))


async def test_a_deleted_result_takes_its_call_out_of_an_older_message(console, run):
    await run.append([*ROUND, *numbered("a", 6)])
    ui = await console(run)
    await ui.button(EARLIER).click()
    await expect(ui.transcript).to_contain_text("peek")
    await run.delete_message("result")
    await expect(ui.transcript).not_to_contain_text("peek")
    await ui.button(EARLIER).click()
    await expect(ui.texts).to_have_text(["Looking", *texts("a", range(6))])
    await expect(ui.transcript).not_to_contain_text("peek")


async def test_a_long_import_leaves_no_hole(paged, run):
    await run.append(numbered("b", 110))  # views get only its end
    await expect(paged.texts).to_have_text(texts("b", range(106, 110)))
    await paged.button(EARLIER).click()
    await expect(paged.texts).to_have_text(texts("b", range(56, 110)))


async def test_only_the_selected_version_shows(paged, run, stage):
    await run.send("Other", replaces="a3", id="other")
    await (await stage.turn("Other")).finish("Fine")
    await expect(paged.texts.last).to_have_text("Fine")
    await run.select_version("a3")
    await expect(paged.texts.last).to_have_text("<a9>")
    await paged.button(EARLIER).click()
    await expect(paged.texts).to_have_text(texts("a", range(10)))
    await run.select_version("other")
    await expect(paged.texts.last).to_have_text("Fine")
    await expect(paged.transcript).not_to_contain_text("<a3>")
    await expect(paged.page.get_by_role("status")).to_have_text("")  # an old answer is no news


async def test_a_page_that_was_read_before_a_delete_is_read_again(console, page, run):
    await run.append(numbered("a", 10))
    ui = await console(run)
    was_read, may_arrive = asyncio.Event(), asyncio.Event()

    async def hold(route):
        response = await route.fetch()
        was_read.set()
        await may_arrive.wait()
        await route.fulfill(response=response)

    await page.route("**/messages?*limit=50", hold, times=1)
    await ui.button(EARLIER).click()
    await was_read.wait()
    await run.delete_message("a2")
    await run.update(title="Deleted")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Deleted")
    may_arrive.set()
    await expect(ui.texts).to_have_text(texts("a", [0, 1, *range(3, 10)]))


async def test_a_message_that_is_deleted_and_appended_between_two_frames_has_its_new_text(console, page, run):
    await run.append([NewMessage("assistant", "A long secret.\n\n" * 2000, id="m")])
    ui = await console(run)
    await expect(ui.transcript).to_contain_text("secret")
    await page.evaluate("""() => {
      const [request, held] = [requestAnimationFrame, []];
      window.requestAnimationFrame = (draw) => held.push(draw);
      window.resume = () => held.forEach((window.requestAnimationFrame = request).bind(window));
    }""")
    await run.delete_message("m")
    await run.append([NewMessage("assistant", "It was redacted.\n\n" * 2000, id="m")])
    await page.evaluate("resume()")
    await expect(ui.transcript).to_contain_text("redacted")
    await expect(ui.transcript).not_to_contain_text("secret")


async def test_data_changes_in_place_and_an_answer_that_a_limit_cut_says_so(console, run, played):
    ui = await console(run)
    for value in ("first", "second"):
        await played.turn.add_part(Data("plan", value, id="plan"))
        await expect(ui.transcript.locator(".extras .gist")).to_have_text([value])
    await played.write("Half")
    await played.turn.cut_short()
    await played.finish()
    await expect(ui.spinners).to_have_count(0)
    await expect(ui.transcript).to_contain_text("Cut short")
    await expect(ui.alert).to_have_count(0)


async def test_a_snapshot_in_place_of_a_delete_takes_the_message_away_too(console, page, run):
    def connect(socket):
        async def pass_on(data):
            if "message_removed" in data:
                state = await run.state()
                step = Step(state.position.epoch, state.position.seq, (Resynced(state),))
                data = json.dumps([plain(step) | {"type": "step", "topic": "run/chat"}])
            socket.send(data)

        socket.connect_to_server().on_message(pass_on)

    await page.route_web_socket("**/v1/ws", connect)
    await run.append(numbered("a", 10))
    ui = await console(run)
    await ui.button(EARLIER).click()
    await expect(ui.texts).to_have_count(10)
    await run.delete_message("a2")
    await expect(ui.texts).to_have_text(texts("a", range(6, 10)))
    await expect(ui.button(EARLIER)).to_be_visible()
