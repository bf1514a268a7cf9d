"""A run whose agent is a scripted AG-UI server, with two tools of the worker's."""

import pytest

from runwire import Call, File
from runwire.adapters import ag_ui
from tests.client.adapters.ag_ui.scripts import WHOLE
from tests.support.sample_files import PNG


@pytest.fixture
def server(model):
    model.play(WHOLE)
    return model


@pytest.fixture
def options():
    """More options for `offer`. A test overrides this by a parameter."""
    return {}


@pytest.fixture
def ran(worker):
    """The arguments of each call of the worker's tools."""
    ran = []

    @worker.tool(name="files.read")
    async def read(chars: int = 1) -> str:
        ran.append(chars)
        return "x" * chars

    @worker.tool
    async def look(call: Call) -> None:
        ran.append(None)
        await call.finish("Seen", files=[File("image/png", PNG)])

    return ran


@pytest.fixture
async def run(server, worker, serve, client, options, ran):
    ag_ui.offer(worker, server.url, **options)
    await serve(worker)
    return await client.create_run(agents=["assistant"])
