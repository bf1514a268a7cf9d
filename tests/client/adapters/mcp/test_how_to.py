"""The MCP how-to: its commands through a real worker process, and its Python form."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import cli, start  # noqa: F401
from tests.client.adapters.conversation import said
from tests.client.adapters.mcp import sdk_server
from tests.client.adapters.model_server import DONE, delta, fragment, says
from tests.client.adapters.versions import pinned
from tests.support.needs import ROOT

HOW_TO = (ROOT / "docs/how-to/mcp.md").read_text()
MODEL_URL = "http://127.0.0.1:8080/v1"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a command the how-to's `my-server`."""

    def install(*command):
        (tmp_path / "my-server").write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
        (tmp_path / "my-server").chmod(0o700)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


def calls(**arguments_by_name_part):
    """A model that calls these tools, under the names that it is given, and then says their results."""

    def respond(request):
        if results := [message["content"] for message in request["messages"] if message["role"] == "tool"]:
            return says(" ".join(results))
        names = [tool["function"]["name"] for tool in request["tools"]]
        assert all(re.fullmatch(r"[\w-]+", name) for name in names)
        fragments = [
            fragment(index, part, next(name for name in names if part in name), json.dumps(arguments))
            for index, (part, arguments) in enumerate(arguments_by_name_part.items())
        ]
        return [*fragments, delta("tool_calls"), DONE]

    return respond


async def test_the_command_is_a_whole_agent_and_leaves_no_process(cli, client, model, install, tmp_path):  # noqa: F811
    install(sys.executable, "-P", sdk_server.__file__)
    (tmp_path / "app.py").write_text(
        "import runwire\nw = runwire.Worker()\nw.add_tool('own', lambda _: 'own')"
    )
    model.play(calls(add={"a": 1, "b": 2}, own={}, pid={}))
    serve, (_, run_id, text) = map(
        shlex.split, re.findall(r"(?m)^runwire (.*)", HOW_TO.replace(MODEL_URL, model.url))
    )
    worker = await cli(*serve, "app:w", "--max-chars", "9000", PATH=os.environ["PATH"])
    await worker.prints("ready")
    answer = await said(await client.create_run(run_id, agents=["assistant"]), text)
    pid = re.fullmatch(r"3 own (\d+)", answer)[1]
    worker.process.terminate()
    code, _, log = await worker.ends()
    assert (code, "Traceback" in log, Path(f"/proc/{pid}").exists()) == (0, False, False)


async def test_the_python_form_has_the_servers_tools_and_its_own(model, install, program, serve, client):
    program.lists("echo", "erase")
    install(*program.command)
    model.play(calls(echo={}, shout={"text": "hi"}))
    app = {}
    exec(re.search(r"(?s)```python\n(.*?)```", HOW_TO)[1].replace(MODEL_URL, model.url), app)
    await serve(app["worker"])
    assert await said(await client.create_run(agents=["assistant"])) == "ran HI"


def test_the_how_to_names_the_version_that_is_tested():
    assert f"`mcp` {pinned('mcp')}" in HOW_TO
