"""The `start` fixture, which offers a pydantic-ai agent and gives a run with it."""

import pytest

from runwire.adapters.pydantic_ai import offer


@pytest.fixture
def start(worker, serve, client):
    async def start(agent, **options):
        offer(worker, agent, **options)
        await serve(worker)
        return await client.create_run(agents=["assistant"])

    return start
