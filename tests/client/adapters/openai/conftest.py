"""The ready-made agent, on the scripted model server."""

import pytest

from runwire.adapters import openai
from tests.client.adapters.model_server import KEY


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def start(worker, serve, client):
    async def start(url, **options):
        openai.offer(worker, url, model="tiny", system="Be brief.", name="model", **options)
        await serve(worker)
        return await client.create_run(agents=["model"])

    return start


@pytest.fixture
async def run(model, worker, start):
    @worker.tool
    async def double(n: int) -> int:
        """Twice a number."""
        return 2 * n

    return await start(model.url)
