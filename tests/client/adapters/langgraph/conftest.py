"""The `start` fixture: offers a graph on a real broker, and gives a run with it."""

import pytest

from runwire.adapters.langgraph import offer


@pytest.fixture
def start(worker, serve, client):
    async def start(graph, **options):
        offer(worker, graph, **options)
        await serve(worker)
        return await client.create_run(agents=["assistant"])

    return start
