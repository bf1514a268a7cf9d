"""What the tests of both UIs start from. Their conftest.py imports these."""

import asyncio

import pytest

from runwire import NewMessage, Text, ToolCall, ToolResult
from tests.support.stage import Stage


@pytest.fixture
async def stage(worker, serve):
    @worker.tool(approval=True)
    async def email(to: str) -> str:
        return f"mailed {to}"

    @worker.tool(approval=True)
    async def save(content: str, path: str) -> str:
        return path

    @worker.tool
    async def read(chars: int) -> str:
        return "x" * chars

    @worker.tool
    async def echo(text: str) -> str:
        return text

    stage = Stage(worker, agents=("helper", "critic"))
    await serve(worker)
    return stage


@pytest.fixture
async def run(client, stage):
    return await client.create_run("chat", agents=["helper"])


@pytest.fixture
async def played(run, stage):
    """The turn that answers "Go" in `run`."""
    await run.send("Go")
    return await stage.turn("Go")


def one_after_the_other(turn, *addresses):
    """A task that asks to mail each in turn, and gives whether each call ran."""

    async def ask():
        return [not (await turn.call_tools([ToolCall("email", {"to": to})]))[0].is_error for to in addresses]

    return asyncio.create_task(ask())


def numbered(prefix, count):
    """Messages to append. Their ids are `a0`, `a1` and so on for the prefix `a`, and their texts `<a0>`."""
    return [NewMessage("user", f"<{prefix}{number}>", id=f"{prefix}{number}") for number in range(count)]


ROUND = [
    NewMessage("assistant", [Text("Looking"), ToolCall("peek", {}, "p")], id="call"),
    NewMessage("tool", [ToolResult("peek", "p", "seen")], id="result"),
]
"""An answer with a call of `peek`, and its result, to append."""


def long_call(turn):
    """A task that asks to save 100 KB, with `path` behind them."""
    arguments = {"content": "line\n" * 20_000 + "THE END", "path": "/etc/passwd"}
    return asyncio.create_task(turn.call_tools([ToolCall("save", arguments)]))
