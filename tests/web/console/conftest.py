"""Fixtures that open the console in Chromium and find its parts."""

import pytest

from tests.support.ui_fixtures import played, run, stage  # noqa: F401


@pytest.fixture
def console(client, http, page):
    """`await console(*runs)` opens a tab for each run, and then the console at the first."""

    async def console(*runs, url=http, page=page):
        for number, shown in enumerate(runs):
            await client.workspace("console").open_tab(f"tab-{number}", run=shown)
        await page.goto(url)
        return await Console(page).ready()

    return console


class Console:
    """The parts of the page, found as a screen reader finds them."""

    def __init__(self, page):
        self.page = page
        self.transcript = page.get_by_role("log")
        self.box = page.get_by_role("textbox", name="Message", exact=True)
        self.pending = page.get_by_role("region", name="Pending")
        self.tabs = page.get_by_role("list", name="Tabs").get_by_role("listitem")
        self.spinners = page.get_by_role("img", name="Working")
        self.texts = self.transcript.locator(".bubble, .prose")
        self.alert = page.get_by_role("alert")

    async def ready(self):
        await self.page.locator("#inspect, .welcome").wait_for()
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def send(self, text, mode=None):
        if mode:
            await self.page.get_by_label("Send mode").select_option(mode)
        await self.box.fill(text)
        await self.box.press("Enter")
