"""The package as its users get it: packed and bundled, or straight from the gateway."""

import asyncio
import re
import shutil

import pytest
from playwright.async_api import expect

from tests.support.gateway import local_token
from tests.support.needs import ROOT
from tests.web.client.npm import PACKAGE, run, vite

GUIDE = (ROOT / "docs/javascript.md").read_text()
MISUSE = """
import { connect, type RunState, type View } from "runwire";
import { useView } from "runwire/react";
const view: View<RunState> = connect().run("a").watch();
// @ts-expect-error: there is no such mode
connect().run("a").send("a", { mode: "loud" });
// @ts-expect-error: state is read-only
view.state?.messages.pop();
// @ts-expect-error: a tab may have no run
useView(() => connect().workspace("a").tab("a").watch(), []).state!.messages[0].words;
"""


def example(language):
    """The first code block in this language in docs/javascript.md."""
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.mark.needs("node", "chromium")
@pytest.mark.timeout(240)
async def test_the_packed_package_works_in_a_new_vite_and_react_project(tmp_path, http, puppet, worker, page):
    source, project = tmp_path / "source", tmp_path / "project"
    built = shutil.ignore_patterns("dist", "node_modules")
    shutil.copytree(ROOT / PACKAGE, source / PACKAGE, ignore=built)
    shutil.copytree(ROOT / "examples/react", project, ignore=built)
    shutil.copy(ROOT / "tsconfig.json", source)
    (source / "node_modules").symlink_to(ROOT / "node_modules")
    (project / "src/misuse.ts").write_text(MISUSE)
    (project / "src/guide.tsx").write_text(example("tsx"))
    await run(source / PACKAGE, "npm", "pack", "--pack-destination", tmp_path)
    await run(project, "npm", "install", "--prefer-offline", *tmp_path.glob("runwire-*.tgz"))
    await run(project, "npm", "run", "build")

    rows, status = page.get_by_role("listitem"), page.get_by_role("status")
    for command in ("dev", "preview"):  # StrictMode mounts twice only in the first
        async with vite(project, command, http) as url:
            await page.goto(f"{url}#{command}")
            await page.get_by_label("Message").fill("Hello")
            await page.keyboard.press("Enter")
            turn = await puppet.turn()
            await turn.write("One ")
            await expect(rows).to_have_text(["user: Hello", "helper: One"])
            await expect(status).to_have_text("working")
            await page.evaluate("location.hash = 'other'")
            await expect(rows).to_have_count(0)
            await page.go_back()
            await turn.finish("two")
            await expect(rows).to_have_text(["user: Hello", "helper: One two"])
            await expect(status).to_have_text("idle")
            await page.goto("about:blank")

    (project / "guide.js").write_text(example("js").replace("http://127.0.0.1:7480", http))
    (project / "node_modules/ws").symlink_to(ROOT / "node_modules/ws")
    printed = asyncio.create_task(run(project, "node", "guide.js"))
    await (await puppet.turn()).finish("Hi there")
    assert await printed == "Hi there"


@pytest.mark.needs("chromium")
@pytest.mark.settings(allowed_origins=["http://chat.test"], no_auth=False)
async def test_the_guides_page_works_over_plain_http_from_another_origin(http, puppet, page):
    html = example("html").replace("http://127.0.0.1:7480", http).replace("TOKEN", local_token())
    await page.route("http://chat.test/", lambda route: route.fulfill(body=html, content_type="text/html"))
    await page.goto("http://chat.test/")
    assert await page.evaluate("typeof crypto.randomUUID") == "undefined"
    await (await puppet.turn()).write("<b>Hi</b>")
    await expect(page.locator("pre")).to_have_text("Hello\n<b>Hi</b>")


@pytest.fixture
def browser_arguments():
    """Let pages reach loopback. Chromium counts a page that Playwright supplies as public, and blocks it."""
    return ["--disable-features=LocalNetworkAccessChecks,BlockInsecurePrivateNetworkRequests"]
