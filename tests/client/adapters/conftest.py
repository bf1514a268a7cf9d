"""The `model` fixture: a scripted HTTP server on loopback, for an adapter to call."""

import asyncio

import pytest

from tests.client.adapters.model_server import ModelServer


@pytest.fixture
async def model():
    model = ModelServer()
    async with await asyncio.start_server(model.handle, "127.0.0.1", 0) as server:
        model.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        yield model
