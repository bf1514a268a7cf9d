"""A run whose agent is `acp_program.py`, and what that program has been sent."""

import json
import sys

import pytest

from runwire.adapters import acp
from tests.client.adapters.acp import acp_program


@pytest.fixture
def options():
    """More options for `offer`. A test overrides this by a parameter."""
    return {}


@pytest.fixture
async def run(worker, serve, client, tmp_path, options):
    acp.offer(worker, [sys.executable, "-IS", acp_program.__file__], cwd=tmp_path, **options)
    await serve(worker)
    return await client.create_run(agents=["assistant"])


@pytest.fixture
def heard(tmp_path):
    def heard(method):
        messages = map(json.loads, (tmp_path / "heard.jsonl").read_text().splitlines())
        return [message for message in messages if message.get("method") == method]

    return heard
