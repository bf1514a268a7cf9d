from functools import partial

import pytest

from tests.support.stage import Stage
from tests.support.terminal_ui import terminal_ui


@pytest.fixture
def ui(broker):
    return partial(terminal_ui, broker.url)


@pytest.fixture
async def stage(worker, serve):
    @worker.tool(approval=True)
    async def email(to: str):
        return f"mailed {to}"

    @worker.tool
    async def echo(text: str):
        return text

    stage = Stage(worker, ["helper", "critic"])
    await serve(worker)
    return stage


@pytest.fixture
async def run(client, stage):
    return await client.create_run("chat", agents=["helper"])


@pytest.fixture
async def played(run, stage):
    """The turn that answers the message Go in the run `chat`."""
    await run.send("Go")
    return await stage.turn("Go")
