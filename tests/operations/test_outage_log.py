"""Workers and gateways log an outage once when it begins, and once when it ends."""

import asyncio
from contextlib import suppress

import httpx
import pytest
from structlog.testing import capture_logs

import runwire
from runwire_actors.records.store import StoreError
from runwire_broker import Broker, Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving
from tests.support.frames import eventually

EVENTS = {"broker_not_answering", "broker_without_store", "broker_available"}


@pytest.fixture
def logged(monkeypatch):
    monkeypatch.setattr("runwire.transport.outage_log.CHECK_S", 0.1)
    with capture_logs() as lines:
        yield lambda: [line["event"] for line in lines if line["event"] in EVENTS]


@pytest.fixture(params=["worker", "gateway"])
def service(request, worker):
    @worker.agent()
    async def helper(turn):
        yield "Hello"

    if request.param == "worker":
        return lambda url: serving(worker, url)
    return lambda url: hosting(Gateway(url, no_auth=True), "127.0.0.1:0")


async def test_a_broker_that_goes_and_comes_back_is_two_lines(logged, service, tmp_path, monkeypatch):
    monkeypatch.setattr("runwire_broker.gateway.backend.TIMEOUT_S", 0.5)
    async with Broker(data=tmp_path) as first, service(first.url) as http:
        await first.__aexit__()
        await eventually(logged)
        if isinstance(http, str):
            async with httpx.AsyncClient(base_url=http, trust_env=False) as web:
                replies = await asyncio.gather(*(web.get("/v1/runs") for _ in range(3)))
            assert {reply.status_code for reply in replies} == {503}
        async with Broker(data=tmp_path, listen=first.url):
            await eventually(lambda: "broker_available" in logged())
            assert logged() == ["broker_not_answering", "broker_available"]


async def test_a_store_that_fails_and_recovers_is_two_lines(logged, service, broker, client, monkeypatch):
    async def fail(*_):
        raise StoreError("the disk is broken")

    async with service(broker.url):
        with monkeypatch.context() as broken:
            broken.setattr(broker._server._store, "commit", fail)
            with suppress(runwire.RunwireError):
                await client.create_run(agents=["helper"])
            await eventually(logged)
        await eventually(lambda: "broker_available" in logged())
        assert logged() == ["broker_without_store", "broker_available"]
