"""The commands of the AG-UI and ACP how-tos, through the real command line."""

import os
import re
import shlex
import sys

import pytest

from runwire import RunwireError
from runwire.config.extras import needs
from runwire_cli.commands.services import worker as worker_command
from tests.cli.conftest import cli, start  # noqa: F401
from tests.client.adapters.versions import pinned
from tests.interop import acp_agent, ag_ui_agent
from tests.support.needs import ROOT

AG_UI, ACP = ((ROOT / f"docs/how-to/{name}.md").read_text() for name in ("ag-ui-agent", "acp"))


def commands(how_to):
    return [shlex.split(line) for line in re.findall(r"(?m)^runwire (.*)", how_to)]


@pytest.fixture
def follow(cli):  # noqa: F811
    async def follow(how_to, **variables):
        serve, send, *_ = commands(how_to)
        worker = await cli(*serve, **variables)
        await worker.prints("ready")
        assert (await (await cli(*send)).ends())[:2] == (0, "You said: Hello\n")
        worker.process.terminate()
        code, _, log = await worker.ends()
        assert (code, "Traceback" in log) == (0, False)

    return follow


async def test_the_ag_ui_how_to_gets_an_answer(follow, tmp_path):
    async with ag_ui_agent.hosted(ag_ui_agent.app_of(ag_ui_agent.scripted(tmp_path / "gate"))) as url:
        await follow(AG_UI.replace("http://127.0.0.1:8000/agent", url))


async def test_the_acp_how_to_gets_an_answer(follow, tmp_path):
    program = tmp_path / "my-agent"
    program.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-P', acp_agent.__file__])} gate\n")
    program.chmod(0o700)
    await follow(ACP, PATH=f"{tmp_path}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("how_to", "module", "packages"),
    [
        (AG_UI, "ag_ui", r"'ag-ui-protocol>=[\d.]+' 'httpx>=[\d.]+' 'jsonpatch>=[\d.]+'"),
        (ACP, "acp", r"'agent-client-protocol>=[\d.]+'"),
    ],
    ids=["ag-ui", "acp"],
)
async def test_a_missing_extra_names_its_own_packages(cli, tmp_path, how_to, module, packages):  # noqa: F811
    (tmp_path / f"{module}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    code, _, error = await (await cli(*commands(how_to)[0])).ends()
    assert code != 0
    assert re.search(f"(?m)pip install {packages}$", error)
    assert "Traceback" not in error


def test_a_missing_extra_is_named_where_runwire_is_not_installed(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(RunwireError, match=r"acp extra.*Install runwire with it"), needs("acp"):
        __import__("absent")


def test_the_how_tos_name_the_versions_that_are_tested():
    for how_to, name in [
        (AG_UI, "ag-ui-protocol"),
        (AG_UI, "pydantic-ai-slim"),
        (ACP, "agent-client-protocol"),
    ]:
        assert f"`{name}` {pinned(name)}" in how_to


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({}, "Give one of these"),
        ({"openai": "http://127.0.0.1:1", "mcp": ["a"]}, "with --model"),
        ({"target": "app:worker", "approval": ["a"]}, "--approval goes only with --mcp"),
        ({"target": "app:worker", "env": ["A"]}, "--env goes only with --acp or --mcp"),
        ({"mcp": ["a"], "cwd": "."}, "--cwd goes only with --acp"),
        ({"mcp": ["a"], "max_chars": 9}, "--max-chars goes only with --openai"),
        ({"acp": "a", "caller_audience": "a"}, "--caller-audience goes only with --ai-sdk or --ag-ui"),
        ({"ai_sdk": "a", "keep_thread": True}, "--keep-thread goes only with --ag-ui"),
        ({"ai_sdk": "a", "client_tools": False}, "--client-tools goes only with --openai or --ag-ui"),
        ({"ai_sdk": "a", "ag_ui": "a"}, "Give one of these"),
        ({"acp": "a", "system": "Hi"}, "--system goes only with --openai"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options, says):
    with pytest.raises(RunwireError, match=says):
        worker_command.worker(**options)


@pytest.mark.parametrize(
    ("adapter", "option", "value"),
    [
        *((adapter, "max_chars", 9) for adapter in ("openai", "ai_sdk", "ag_ui", "acp")),
        ("ai_sdk", "caller_audience", "shop"),
        ("ag_ui", "caller_audience", "shop"),
        ("ag_ui", "keep_thread", True),
        ("ag_ui", "client_tools", False),
        ("openai", "client_tools", True),
    ],
)
def test_an_option_reaches_an_adapter_only_when_it_is_given(adapter, option, value, monkeypatch):
    given = []
    monkeypatch.setattr(f"runwire.adapters.{adapter}.offer", lambda *_, **options: given.append(options))
    monkeypatch.setattr(worker_command, "give_back_large_blocks", lambda: None)
    monkeypatch.setattr(worker_command, "_run", lambda *_: None)
    options = {adapter: "a", "model": "m" if adapter == "openai" else None}
    worker_command.worker(**options)
    worker_command.worker(**options, **{option: value})
    assert not given[0].get(option) and given[1][option] == value
