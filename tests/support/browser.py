"""Real Chromium, for tests marked `needs("chromium")`.

It can reach only 127.0.0.1, which is also where every name that ends in `.test` leads.
An error that a page does not catch fails the test.
Tests share the browser, whose start costs a second, but no context: no cookie, storage, cache or connection.
"""

import asyncio

import pytest
import pytest_asyncio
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


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def launched():
    """`await launched(*flags)` is this process's Chromium with those flags, which starts at its first use."""
    browsers = {}

    async def launched(*flags):
        if flags not in browsers or not browsers[flags].is_connected():
            browsers[flags] = await playwright.chromium.launch(executable_path=find("chromium"), args=flags)
        return browsers[flags]

    async with async_playwright() as playwright:
        yield launched


@pytest.fixture
def _function_scoped_runner(request):
    """Overrides pytest-asyncio's event loop for one test, because Playwright is bound to the session's.

    A test with a browser runs there, and so do its fixtures. The tasks that it leaves are still cancelled.
    """
    if "launched" not in request.fixturenames:
        yield request.getfixturevalue("_function_scoped_runner")
        return
    runner = request.getfixturevalue("_session_scoped_runner")
    earlier = asyncio.all_tasks(runner.get_loop())
    yield runner
    if left := asyncio.all_tasks(runner.get_loop()) - earlier:
        for task in left:
            task.cancel()
        runner.run(asyncio.wait(left))


@pytest.fixture
async def browser(launched, browser_arguments):
    browser = await launched(*ARGUMENTS, *browser_arguments)
    yield browser
    for context in browser.contexts:
        await context.close()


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
        context = await browser.new_context(reduced_motion="reduce", **options)  # spinners cost much CPU
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: page_errors.append(event.error.stack or event.error.message))
        return await context.new_page()

    return new_page


@pytest.fixture
async def page(new_page):
    return await new_page()
