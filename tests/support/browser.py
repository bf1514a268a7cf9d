"""Real Chromium, for tests marked `needs("chromium")`.

It can reach only 127.0.0.1, which is also where every name that ends in `.test` leads.
An error that a page does not catch fails the test.
"""

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.needs import find

PATIENCE_MS = 30_000
"""For a loaded machine. It is below the test's own timeout, whose report says less."""

ARGUMENTS = [
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-gpu",
]

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def browser_arguments():
    """More of Chromium's flags. Override this fixture, or parametrize it."""
    return []


@pytest.fixture
async def browser(browser_arguments):
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(
            executable_path=find("chromium"), args=ARGUMENTS + browser_arguments
        ) as browser,
    ):
        yield browser


@pytest.fixture
def page_errors():
    """What the pages did not catch. A test that expects an error takes it out."""
    errors = []
    yield errors
    assert not errors, "\n".join(errors)


@pytest.fixture
def new_page(page_errors, browser):
    """`await new_page(**options)` is another device, with the options of Playwright's `new_context`.

    Another tab of the same device is `await page.context.new_page()`.
    """

    async def new_page(**options):
        context = await browser.new_context(**options)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: page_errors.append(event.error.stack or event.error.message))
        return await context.new_page()

    return new_page


@pytest.fixture
async def page(new_page):
    return await new_page()
