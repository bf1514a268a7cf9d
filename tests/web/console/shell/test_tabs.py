"""The console's tabs and sidebar: on several devices, after a reload, at phone width and in both themes."""

import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.needs("chromium")


async def test_two_devices_follow_one_run_and_closing_one_tab_changes_nothing_for_the_other(
    console, http, new_page, run, played
):
    first = await console(run)
    second = await console(url=f"{http}/?workspace=phone", page=await new_page())
    await second.page.get_by_role("list", name="Other runs").get_by_text("chat").click()
    await played.write("One")
    for ui in first, second:
        await expect(ui.texts).to_have_text(["Go", "One"])
    await first.tabs.hover()
    await first.button("Close chat").click()
    await expect(first.tabs).to_have_count(0)
    await played.finish(" two")
    await expect(second.texts).to_have_text(["Go", "One two"])


async def test_a_background_tab_spins_and_is_then_unread_until_it_is_seen(console, client, run, played):
    ui = await console(await client.create_run("other", agents=["helper"]), run)
    await ui.box.fill("A draft")
    await expect(ui.tabs.nth(1).get_by_label("Working")).to_be_visible()
    await played.finish("Done")
    await expect(ui.tabs.nth(1).get_by_label("Unread")).to_be_visible()
    await expect(ui.spinners).to_have_count(0)
    await expect(ui.page).to_have_title("(1) runwire")

    await ui.tabs.get_by_text("chat").click()
    await expect(ui.box).to_have_value("")
    async with client.workspace("console").watch() as view:
        await view.until(lambda state: not state.tabs[1].unread)
    await ui.tabs.get_by_text("other").click()
    await expect(ui.box).to_have_value("A draft")
    await expect(ui.page.get_by_label("Unread")).to_have_count(0)


async def test_a_new_tab_borrows_no_run_and_a_reload_comes_back_to_it(console, run, stage, played):
    ui = await console(run)
    await ui.button("New tab").click()
    await expect(ui.button("critic")).to_have_attribute("aria-pressed", "true")
    await ui.send("Fresh")
    await stage.turn("Fresh", "critic")
    await ui.page.reload()
    await expect(ui.texts).to_have_text(["Fresh"])
    await expect(ui.tabs).to_have_count(2)


async def test_a_tab_whose_layout_lost_its_run_still_shows_it(console, client, http, page, run, played):
    workspace = client.workspace("console")
    await workspace.open_tab("lost", run=run)
    await workspace.save_layout({"lost": None})
    ui = await console()
    await expect(ui.texts).to_have_text(["Go"])


async def test_at_phone_width_nothing_overflows_and_the_tabs_are_a_drawer(
    console, client, new_page, run, played
):
    await played.write(f"{'long' * 100}\n\n```\n{'wide' * 100}\n```\n\n{'|cell' * 30}|\n{'|-' * 30}|\n")
    phone = await new_page(viewport={"width": 360, "height": 640}, is_mobile=True, has_touch=True)
    ui = await console(run, await client.create_run("other", agents=["helper"]), page=phone)
    await expect(ui.page.get_by_role("table")).to_be_visible()
    assert await ui.transcript.evaluate("log => [log.scrollWidth, innerWidth]") == [360, 360]
    await expect(ui.button("Send")).to_be_in_viewport(ratio=1)
    await ui.button("Tabs").tap()
    await ui.tabs.get_by_text("other").tap()
    await expect(ui.page.get_by_role("heading", level=1)).to_have_text("other")
    await expect(ui.tabs).to_have_count(0)


async def test_the_theme_follows_the_system_until_one_is_chosen(console, new_page):
    ui = await console(page=await new_page(color_scheme="dark"))
    await expect(ui.page.locator("body")).not_to_have_css("background-color", "rgb(255, 255, 255)")
    await ui.button("Switch between light and dark").click()
    await ui.page.reload()
    await expect(ui.page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
