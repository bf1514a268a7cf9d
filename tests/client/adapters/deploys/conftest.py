"""The `workers` fixture, which replaces one worker of this process by the next."""

import pytest
from langgraph.pregel import Pregel

import runwire
from runwire.adapters import langgraph, pydantic_ai


class Workers:
    def __init__(self, serve, client):
        self._serve, self._client = serve, client
        self.turns, self.stored = [], []

    def _per_turn(self, turn):
        self.turns.append(turn)
        self.stored.append(turn.checkpoint)
        return {"config": {"configurable": {"token": "hunter2"}}} if self._adapter is langgraph else {}

    async def deploy(self, agent, **options):
        """Serve an agent or a graph on a new worker, and give the run."""
        self._adapter = langgraph if isinstance(agent, Pregel) else pydantic_ai
        self._worker = runwire.Worker()
        self._adapter.offer(self._worker, agent, per_turn=self._per_turn, **options)
        self._serving = await self._serve(self._worker)
        return await self._client.create_run("chat", agents=["assistant"])

    async def drain(self):
        """A drain that waited for a person would outlast the test."""
        await self._worker.drain(timeout_s=600)
        await self._serving

    async def kill(self):
        """End the worker's turn with no word to the broker, which learns of it from the lease."""
        self.turns[-1]._job.cancel()
        await self.drain()


@pytest.fixture
def workers(serve, client):
    return Workers(serve, client)


@pytest.fixture(autouse=True)
def ledger_file(tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
