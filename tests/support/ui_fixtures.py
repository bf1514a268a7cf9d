"""What the tests of both UIs start from. Their conftest.py imports these."""

import pytest

from tests.support.stage import Stage


@pytest.fixture
async def stage(worker, serve):
    @worker.tool(approval=True)
    async def email(to: str) -> str:
        return f"mailed {to}"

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
