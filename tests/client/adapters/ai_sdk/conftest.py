"""Runs whose agents are AI SDK routes: the stock ones in Node, or a scripted server."""

import pytest

import runwire
from runwire.adapters import ai_sdk
from tests.interop.ai_sdk_route import stock_routes


@pytest.fixture(scope="session")
def node():
    with stock_routes() as routes:
        yield routes


@pytest.fixture
async def routes(node):
    await node.control("seen")
    yield node
    await node.control("release")


@pytest.fixture
def run_on(serve, client):
    """`await run_on(url)` gives a run whose agent is the route there."""
    names = []

    async def run_on(url, **options):
        worker = runwire.Worker()
        names.append(f"agent{len(names)}")
        ai_sdk.offer(worker, url, name=names[-1], **options)
        await serve(worker)
        return await client.create_run(agents=names[-1:])

    return run_on
