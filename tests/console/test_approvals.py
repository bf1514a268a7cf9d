"""A click answers only the question that the person saw."""

import asyncio

import pytest
from playwright.async_api import expect

import runwire
from tests.support.ui_fixtures import long_call, one_after_the_other

pytestmark = pytest.mark.needs("chromium")


def card(ui):
    return ui.page.get_by_role("group", name="Approval of")


async def aim(ui):
    """Put the pointer on the last Approve, once that is ready, and stop the page's timers."""
    await expect(approve := ui.button("Approve").last).to_be_enabled()
    await approve.hover()
    await ui.page.evaluate("""() => {
        const real = setTimeout, held = [];
        window.setTimeout = (work, ms) => (ms > 500 && ms < 1000 ? -held.push(work) : real(work, ms));
        window.goOn = () => ((window.setTimeout = real), held.forEach((work) => work()));
    }""")


async def click(ui):
    under = "document.querySelector('button:hover')?.textContent === 'Approve'"
    await ui.page.wait_for_function(under)
    await ui.page.mouse.down()
    await ui.page.mouse.up()


async def deny(ui):
    await ui.page.evaluate("goOn()")
    await ui.button("Deny").click()


async def test_a_double_click_does_not_approve_the_card_that_comes_next(console, run, played):
    ui, asking = await console(run), one_after_the_other(played.turn, "ann", "everyone")
    await aim(ui)
    await click(ui)
    await expect(card(ui)).to_contain_text("everyone")
    await click(ui)
    await deny(ui)
    assert await asking == [True, False]
    await expect(ui.alert).to_have_count(0)


async def test_a_late_click_approves_nothing_and_its_screen_is_told_who_answered(console, run, played):
    ui, asking = await console(run), one_after_the_other(played.turn, "ann", "everyone")
    await aim(ui)
    await run.answer((await run.state()).questions[0].id, True, author="bo")
    await expect(card(ui)).to_contain_text("everyone")
    await click(ui)
    await expect(ui.alert).to_have_text("An earlier call of email was approved on another screen by bo.")
    await deny(ui)
    assert await asking == [True, False]


async def test_a_card_that_moves_under_the_pointer_is_not_approved(console, run, played):
    ui, calls = await console(run), [runwire.ToolCall("email", {"to": "ann"})] * 2
    await ui.page.set_viewport_size({"width": 900, "height": 1200})
    calling = asyncio.create_task(played.turn.call_tools(calls))
    await expect(card(ui)).to_have_count(2)
    await aim(ui)
    await run.add_context("A row that pushes both cards up")
    await expect(ui.button("Approve").first).to_be_disabled()
    await run.stop()
    await asyncio.gather(calling, return_exceptions=True)


async def test_all_of_a_sub_agents_long_call_can_be_read_and_a_short_argument_is_in_sight(
    console, run, played, stage
):
    _, child = await stage.spawn(played, "scout")
    ui, calling = await console(run), long_call(child.turn)
    await expect(card(ui).get_by_text("/etc/passwd")).to_be_in_viewport()
    await expect(card(ui).get_by_role("definition").last).to_contain_text("THE END")
    await expect(card(ui).get_by_role("term")).to_have_text(["path", "content100,007 characters"])
    await ui.button("Approve").click()
    assert (await calling)[0].output == "/etc/passwd"


async def test_a_call_whose_arguments_have_not_loaded_cannot_be_approved(console, page, run, played):
    await page.route(
        "**/messages/*", lambda route: route.fulfill(status=403, json={"error": {"code": "forbidden"}})
    )
    ui, calling = await console(run), long_call(played.turn)
    await expect(ui.button("Deny")).to_be_enabled()
    await expect(ui.button("Approve")).to_be_disabled()
    await page.unroute_all()
    await card(ui).get_by_role("button", name="Try again").click()
    await ui.button("Approve").click()
    await calling


async def test_a_card_neither_rounds_a_number_nor_hides_a_character(console, run, played):
    ui = await console(run)
    call = await played.turn.report_call(
        runwire.ToolCall("pay", {"to": 1234567890123456789, "memo": "a\u202eb"})
    )
    asking = asyncio.create_task(call.ask_approval())
    await expect(card(ui).get_by_role("definition")).to_have_text(["1234567890123456789", r"a\u{202e}b"])
    await ui.button("Deny").click()
    await asking
