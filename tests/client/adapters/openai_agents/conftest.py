"""Agents of the real SDK, whose models call the scripted server on loopback. Tracing is off for all."""

import agents
import pytest

from runwire.adapters.openai_agents import offer
from tests.client.adapters.openai_agents.scripts import ChatApi, ResponsesApi

agents.set_tracing_disabled(True)
agents.set_trace_processors([])


@pytest.fixture
async def chat(model):
    api = ChatApi(model)
    async with api.client:
        yield api


@pytest.fixture
async def responses(model):
    api = ResponsesApi(model)
    async with api.client:
        yield api


@pytest.fixture(params=[ChatApi, ResponsesApi], ids=["chat", "responses"])
async def api(request, model):
    api = request.param(model)
    async with api.client:
        yield api


@pytest.fixture
def start(worker, serve, client):
    """`await start(agent)` offers it, and gives a run."""

    async def start(agent, **options):
        offer(worker, agent, name="helper", **options)
        await serve(worker)
        return await client.create_run(agents=["helper"])

    return start
