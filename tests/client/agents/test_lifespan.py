"""What a worker keeps open for as long as it serves."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from runwire.agents.session import WorkerSession
from tests.client.agents.support import answer, send


def noting(events, name):
    @asynccontextmanager
    async def lifespan():
        await asyncio.sleep(0)
        events.append(f"open {name}")
        try:
            yield
        finally:
            await asyncio.sleep(0)
            events.append(f"close {name}")

    return lifespan


async def test_lifespans_open_before_the_first_turn_and_close_after_the_last(worker, serve, client):
    events, started, may_end = [], asyncio.Event(), asyncio.Event()
    worker.lifespan(noting(events, "a"))
    worker.lifespan(noting(events, "b"))

    @worker.agent
    async def helper(turn):
        started.set()
        await may_end.wait()
        events.append("turn")
        return "Done"

    await serve(worker)
    sent = await send(client, "helper")
    await started.wait()
    asyncio.get_running_loop().call_soon(may_end.set)
    await worker.drain()
    assert events == ["open a", "open b", "turn", "close b", "close a"]
    assert await answer(sent) == "Done"


async def test_a_lifespan_that_cannot_open_fails_serve_and_closes_the_others(worker, serve):
    events = []
    worker.lifespan(noting(events, "a"))
    worker.lifespan(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await serve(worker)
    assert events == ["open a", "close a"]


async def test_a_drain_cancels_a_lifespan_that_is_entering_and_offers_nothing(worker, tmp_path, monkeypatch):
    events, entering, heartbeats = [], asyncio.Event(), []
    monkeypatch.setattr(WorkerSession, "_send_heartbeat", lambda session: heartbeats.append(session))
    worker.lifespan(noting(events, "a"))

    @worker.lifespan
    @asynccontextmanager
    async def hanging():
        entering.set()
        yield await asyncio.Future()

    serving = asyncio.create_task(worker.serve(data=tmp_path))
    await entering.wait()
    async with asyncio.timeout(5):
        await asyncio.gather(worker.drain(), worker.drain(), serving)
    assert (events, heartbeats) == (["open a", "close a"], [])


def test_a_bare_async_generator_is_refused_as_a_lifespan(worker):
    with pytest.raises(TypeError, match="asynccontextmanager"):
        worker.lifespan(noting([], "a").__wrapped__)
