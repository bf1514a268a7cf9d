"""Pages on each tested version of the AI SDK, with the stock transport and with ours, all in one Node."""

import asyncio
import json
import re
import shutil
import subprocess
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.needs import ROOT

PACKAGES = ("ai-5-old", "ai-5", "ai-6-old", "ai-6", "ai-7-old", "ai")
HOW_TO = dict(re.findall(r"```([jt]s)\n(.*?)```", (ROOT / "docs/how-to/ai-sdk.md").read_text(), re.DOTALL))
"""The how-to's two examples: `ts` has our transport, and `js` the stock one."""


def install(app, package):
    """Make a folder an app that has runwire's npm package, and `package` as `ai`."""
    shutil.copytree(ROOT / "clients/runwire_web/client", app / "node_modules/runwire")
    (app / "node_modules/ai").symlink_to(ROOT / "node_modules" / package)


def version_of(package):
    return json.loads((ROOT / "node_modules" / package / "package.json").read_text())["version"]


@pytest.fixture(scope="package")
def node_with_sdks(tmp_path_factory):
    """A function that runs code in Node, and for each package an app's module that has it as `ai`."""
    entries = {}
    for package in PACKAGES:
        app = tmp_path_factory.mktemp(package)
        install(app, package)
        (app / "app.mjs").write_text(f'export * from "ai"; export * from "runwire/ai-sdk"; {HOW_TO["js"]}')
        entries[package] = (app / "app.mjs").as_uri()
    command = ["node", "--liftoff-only", ROOT / "tests/web/client/driver.js"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as node:

        def run(code, values):
            print(json.dumps({"code": code, "values": values}), file=node.stdin, flush=True)
            line = node.stdout.readline()
            assert line, "Node has ended, as it does on a rejection that nothing handles"
            reply = json.loads(line)
            assert "error" not in reply, reply["error"]
            return reply.get("value")

        run(
            "harness = await import(file); pages = []",
            {"file": Path(__file__).with_name("pages.js").as_uri()},
        )
        yield run, entries
        node.kill()


class Page(NamedTuple):
    """One of the pages of pages.js."""

    js: object
    number: int

    async def __call__(self, code, **values):
        """Run code in which `page` is this page, and `chat` its chat."""
        return await self.js(f"const page = pages[{self.number}], chat = page.chat; {code}", **values)

    async def shows(self, *lines):
        await self("await page.shows(lines)", lines=lines)


class Site:
    """One chat, whose pages have one version of the AI SDK and one kind of transport."""

    def __init__(self, js, run, stage, package, settings):
        self._js, self._settings, self.turn = js, settings, stage.turn
        self.run, self.package, self.is_stock = run, package, settings["kind"] == "stock"
        self.has_approvals, self.can_reset = not package.startswith("ai-5"), package == "ai"

    async def load(self, *, resume=True, **options):
        code = "return pages.push(await harness.load(settings)) - 1"
        page = Page(self._js, await self._js(code, settings={**self._settings, "options": options}))
        if resume:
            await page("page.resumed = chat.resumeStream()")
        return page

    async def ask(self, text="Go", **options):
        """A new page that has sent `text`, and the turn that answers it."""
        page = await self.load(resume=False, **options)
        await page("page.send(text)", text=text)
        return page, await self.turn(text)

    async def reloads_as(self, *lines):
        page = await self.load()
        await page("await page.resumed")
        await page.shows(*lines)
        return page


@pytest.fixture
async def sites(node_with_sdks, http, client, stage):
    """`for site in sites()` gives each version with each transport, and a failure names the last."""
    run, entries = node_with_sdks
    numbers = count()

    def js(code, **values):
        return asyncio.to_thread(run, code, values)

    def sites(kinds=("stock", "runwire"), packages=PACKAGES, url=http):
        for package in packages:
            for kind in kinds:
                print(package, kind)
                id = f"chat{next(numbers)}"
                settings = {"entry": entries[package], "version": version_of(package), "kind": kind, "id": id}
                yield Site(js, client.run(id), stage, package, {**settings, "api": f"{url}/ai-sdk/helper"})

    yield sites
    await js("for (const page of pages.splice(0)) page.isGone = true, page.goOffline(), page.chat.stop()")
