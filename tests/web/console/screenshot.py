"""Makes docs/console.png from the demo's tabs: `python -m tests.web.console.screenshot`."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.async_api import async_playwright

import runwire
from runwire_broker import Broker, Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving
from runwire_cli.demo import invitation, scripted_agents
from tests.support.needs import find


async def main():
    with TemporaryDirectory() as folder:
        async with (
            Broker(data=folder) as broker,
            serving(scripted_agents.worker, broker.url),
            hosting(Gateway(broker.url, no_auth=True), "127.0.0.1:0") as url,
            runwire.connect(broker.url) as client,
            async_playwright() as playwright,
            await playwright.chromium.launch(executable_path=find("chromium")) as browser,
        ):
            page = await browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)
            await invitation.open_tabs(client)
            await page.goto(f"{url}/#tools")
            await page.get_by_role("button", name="staging").click()
            await page.get_by_role("button", name="Approve").wait_for()
            await client.run("tools").send("Then tell the team.", mode="queue")
            await page.get_by_text("Then tell the team.").wait_for()
            await page.get_by_role("button", name="Approve", disabled=False).wait_for()
            await page.mouse.move(0, 0)
            await page.screenshot(path=Path(__file__).parents[3] / "docs/console.png", animations="disabled")


if __name__ == "__main__":
    asyncio.run(main())
