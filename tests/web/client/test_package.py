"""The package as a page gets it straight from the gateway. tests/web/examples has it packed and bundled."""

import pytest
from playwright.async_api import expect

from tests.support.gateway import local_token
from tests.web.client.npm import guide_examples


@pytest.mark.needs("chromium")
@pytest.mark.settings(allowed_origins=["http://chat.test"], no_auth=False)
async def test_the_guides_page_works_over_plain_http_from_another_origin(http, puppet, page):
    html = guide_examples("html")[0].replace("http://127.0.0.1:7480", http).replace("TOKEN", local_token())
    await page.route("http://chat.test/", lambda route: route.fulfill(body=html, content_type="text/html"))
    await page.goto("http://chat.test/")
    assert await page.evaluate("typeof crypto.randomUUID") == "undefined"
    await (await puppet.turn()).write("<b>Hi</b>")
    await expect(page.locator("pre")).to_have_text("Hello\n<b>Hi</b>")


@pytest.fixture
def browser_arguments():
    """Let pages reach loopback. Chromium counts a page that Playwright supplies as public, and blocks it."""
    return ["--disable-features=LocalNetworkAccessChecks,BlockInsecurePrivateNetworkRequests"]
