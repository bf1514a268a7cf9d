"""The code of the front ends' how-tos, on the repository's own npm packages."""

import json
import re

import pytest

from tests.interop.native_agent import offered
from tests.support.gateway import local_token
from tests.support.needs import ROOT
from tests.web.client.conftest import js  # noqa: F401
from tests.web.client.npm import PACKAGE

AG_UI = (ROOT / "docs/how-to/ag-ui.md").read_text()


def code(how_to):
    return re.search(r"```[jt]s\n(.*?)```", how_to, re.DOTALL)[1]


@pytest.fixture
async def gate(worker, serve, tmp_path):
    async with offered(worker, tmp_path / "gate"):
        await serve(worker)
        yield tmp_path / "gate"


def test_the_ag_ui_how_to_names_the_version_that_is_tested():
    tested = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    assert f"`@ag-ui/client` {tested['@ag-ui/client']}" in AG_UI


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
