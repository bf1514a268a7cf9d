"""The console gets its token from a form or from its address, and keeps it out of URLs and the history."""

import pytest
from playwright.async_api import expect

from tests.support.gateway import keyed, token

pytestmark = [pytest.mark.needs("chromium"), keyed]


@pytest.fixture
async def other_runs(client, page):
    for space in ("ann", "bo"):
        await client.space(space).create_run(f"{space}s", agents=["helper"])
    return page.get_by_role("list", name="Other runs")


async def history_of(page):
    devtools = await page.context.new_cdp_session(page)
    return [entry["url"] for entry in (await devtools.send("Page.getNavigationHistory"))["entries"][1:]]


async def test_a_token_is_asked_for_in_a_form_and_never_goes_in_a_url(http, page, other_runs):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda socket: urls.append(socket.url))
    await page.goto(http)
    await expect(page.get_by_role("main")).to_contain_text("runwire token")
    await page.get_by_label("Token").fill("wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_be_visible()
    await page.get_by_label("Token").fill(anns := token("ann"))
    await page.keyboard.press("Enter")
    await expect(other_runs).to_have_text("anns")
    await page.reload()
    await expect(other_runs).to_have_text("anns")
    assert not [url for url in urls if anns in url]


async def test_a_token_in_the_fragment_is_used_and_leaves_the_address_and_the_history(http, page, other_runs):
    await page.goto(f"{http}/?workspace=desk#token={token('ann')}")
    await expect(other_runs).to_have_text("anns")
    assert await history_of(page) == [f"{http}/?workspace=desk"]
    await page.reload()
    await expect(other_runs).to_have_text("anns")


async def test_a_token_that_comes_in_the_fragment_of_an_open_page_replaces_the_last(http, page, other_runs):
    await page.goto(f"{http}/#token={token('ann')}")
    await expect(other_runs).to_have_text("anns")
    await page.goto(f"{http}/#token={token('bo')}")
    await expect(other_runs).to_have_text("bos")
    assert await history_of(page) == [f"{http}/"] * 2
    await page.reload()
    await expect(other_runs).to_have_text("bos")


async def test_with_an_expired_token_the_page_says_how_to_get_another(http, page, other_runs):
    await page.goto(f"{http}/#token={token('ann', exp=1)}")
    await expect(page.get_by_role("alert")).to_contain_text("expired")
    await expect(page.get_by_role("main")).to_contain_text("runwire token")
    await page.goto(f"{http}/#token={token('ann')}")
    await expect(other_runs).to_have_text("anns")
