"""Fixtures for a tree of sub-agents: a run with mentions, and its first turn in the test's hands."""

import pytest

from tests.support.stage import Stage


@pytest.fixture
async def run(client):
    return await client.create_run("chat", agents=["helper"], mentions=True)


@pytest.fixture
async def stage(worker, serve):
    stage = Stage(worker)
    await serve(worker)
    return stage


@pytest.fixture
async def root(run, stage):
    await run.send("root", author="ada", claims={"plan": "pro"})
    return await stage.turn("root")
