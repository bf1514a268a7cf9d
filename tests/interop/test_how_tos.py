"""The code of the front ends' how-tos, on the repository's own npm packages."""

import json
import re
import shutil

import pytest
from playwright.async_api import expect

from tests.interop.native_agent import offered
from tests.support.gateway import local_token
from tests.support.needs import ROOT
from tests.web.client.conftest import js  # noqa: F401
from tests.web.client.npm import PACKAGE, run, vite

EXAMPLE = ROOT / "examples/use-chat"
AI_SDK, AG_UI = ((ROOT / f"docs/how-to/{name}.md").read_text() for name in ("ai-sdk", "ag-ui"))


def code(how_to):
    return re.search(r"```[jt]s\n(.*?)```", how_to, re.DOTALL)[1]


@pytest.fixture
async def gate(worker, serve, tmp_path):
    async with offered(worker, tmp_path / "gate"):
        await serve(worker)
        yield tmp_path / "gate"


def test_the_how_tos_and_the_example_name_the_versions_that_are_tested():
    tested = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    example = json.loads((EXAMPLE / "package.json").read_text())
    assert (example["dependencies"] | example["devDependencies"]).items() <= tested.items()
    for how_to, name in [(AI_SDK, "ai"), (AI_SDK, "@ai-sdk/react"), (AG_UI, "@ag-ui/client")]:
        assert f"`{name}` {tested[name]}" in how_to


def test_the_ai_sdk_how_to_shows_the_examples_code():
    assert code(AI_SDK) == (EXAMPLE / "src/conversation.ts").read_text()


@pytest.mark.needs("node", "chromium")
@pytest.mark.timeout(120)
async def test_a_stock_use_chat_page_carries_on_after_a_reload_mid_answer(tmp_path, http, gate, page, client):
    project = shutil.copytree(
        EXAMPLE, tmp_path / "page", ignore=shutil.ignore_patterns("dist", "node_modules")
    )
    (project / "node_modules").symlink_to(ROOT / "node_modules")
    await run(project, "npm", "run", "build")
    rows, status, before = page.get_by_role("listitem"), page.get_by_role("status"), []

    async def send(text):
        before[:] = [*await rows.all_text_contents(), f"user: {text}"]
        await page.get_by_label("Message").fill(text)
        await page.keyboard.press("Enter")

    async def shows(answer, state):
        await expect(rows).to_have_text([*before, f"assistant: {answer}"])
        await expect(status).to_have_text(state)

    async with vite(project, "preview", http) as url:
        await page.goto(url)
        await send("hold")
        await shows("Before.", "streaming")
        await page.reload()
        await shows("Before.", "streaming")
        gate.touch()
        await shows("Before. After.", "ready")

        gate.unlink()
        await send("hold")
        await shows("Before.", "streaming")
        await page.get_by_role("button", name="Stop").click()
        await shows("Before.", "ready")
        assert (await client.run("use-chat").state()).turns[-1].state == "stopped"

        await send("hold")
        await shows("Before.", "streaming")
        await send("again")
        del before[-2]  # the answer that this send replaces
        await shows("You said: again", "ready")

        await send("approve")
        await page.get_by_role("button", name="Allow").click()
        await shows("[deploy] Deployed.", "ready")
        await page.reload()
        await shows("[deploy] Deployed.", "ready")
        await expect(page.get_by_role("alert")).to_be_empty()


@pytest.mark.needs("node")
@pytest.mark.settings(no_auth=False)
async def test_the_ag_ui_how_to_sends_resumes_approves_and_stops(tmp_path, http, gate, js):  # noqa: F811
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/runwire").symlink_to(ROOT / PACKAGE)
    (tmp_path / "chat.mjs").write_text(
        code(AG_UI).replace("http://127.0.0.1:7480", http).replace("TOKEN", local_token())
    )
    said = await js(
        """
        const [first, second] = await Promise.all([import(`${file}?1`), import(`${file}?2`)]);
        const held = ({ agent }) => new Promise((resolve) => agent.subscribe({
          onMessagesChanged: ({ messages }) => void (messages.at(-1)?.content === "Before. " && resolve()),
        }));
        const [firstHeld, secondHeld] = [held(first), held(second)];
        await first.load();
        await first.send("approve");
        await first.answer(true);
        const sent = first.send("hold");
        await firstHeld;
        const loaded = second.load();
        await secondHeld;
        await second.stop();
        await Promise.all([sent, loaded]);
        return [first, second].map(({ agent }) => agent.messages.map((m) => m.content).filter(Boolean));
        """,
        file=(tmp_path / "chat.mjs").as_uri(),
    )
    assert said == [["approve", "done", "Deployed.", "hold", "Before. "]] * 2
