"""The `model` fixture: a scripted HTTP server on loopback, for an adapter to call."""

import asyncio
import os
from unittest.mock import patch

import pytest

from tests.client.adapters.model_server import ModelServer


@pytest.fixture(autouse=True)
def no_certificate_authorities():
    """The adapters call only loopback here, and each HTTP client would spend 40 ms on reading the list."""
    with patch.dict(os.environ, SSL_CERT_FILE="", SSL_CERT_DIR=os.devnull):
        yield


@pytest.fixture
async def model():
    model = ModelServer()
    async with await asyncio.start_server(model.handle, "127.0.0.1", 0) as server:
        model.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        yield model
