import asyncio
from contextlib import AsyncExitStack

import pytest

import runwire
from runwire_actors.records.store import StoreError
from runwire_broker import Broker, Gateway
from runwire_broker.gateway.hosting import hosting
from tests.support.frames import eventually
from tests.support.postgres import is_settled
from tests.support.probes import becomes, readiness, relayed, scrape

pytestmark = pytest.mark.settings(http="127.0.0.1:0")


async def test_no_gateway_is_ready_while_sqlite_cannot_commit(broker, client, web, http):
    connection, gateways = broker._server._store._writer, (broker.http_url, http)
    connection.execute("PRAGMA query_only = ON")
    with pytest.raises(runwire.RunwireError):
        await client.create_run(agents=["helper"])
    for gateway in gateways:
        assert await readiness(web, gateway) == "store_unavailable"
        assert (await web.get(f"{gateway}/healthz")).is_success
    connection.execute("PRAGMA query_only = OFF")
    for gateway in gateways:
        await becomes(web, gateway, "ready")
    await client.create_run(agents=["helper"])


async def test_a_broker_is_not_ready_while_it_recovers(broker, web):
    store, go_on = broker._server._store, asyncio.Event()

    async def left_over():
        await go_on.wait()
        return []

    store.left_over = left_over
    broker._server.runtime.fail(StoreError("a read failed"))
    await becomes(web, broker.http_url, "overloaded")
    go_on.set()
    await becomes(web, broker.http_url, "ready")


async def test_a_broker_is_not_ready_while_a_commit_hangs(broker, client, web, monkeypatch):
    monkeypatch.setattr("runwire_broker.supervisor.STALLED_S", 0.01)
    store, go_on = broker._server._store, asyncio.Event()
    commit = store.commit

    async def hang(*changes):
        await go_on.wait()
        await commit(*changes)

    store.commit = hang
    creating = asyncio.create_task(client.create_run(agents=["helper"]))
    await becomes(web, broker.http_url, "store_unavailable")
    go_on.set()
    await creating
    await becomes(web, broker.http_url, "ready")


async def test_service_resumes_after_an_error_of_any_kind_between_terms(broker, web):
    store = broker._server._store

    async def commit(*changes):
        del store.commit
        raise MemoryError

    store.commit = commit
    broker._server.runtime.fail(StoreError("a read failed"))
    await eventually(lambda: "commit" not in vars(store))
    await becomes(web, broker.http_url, "ready")


@pytest.mark.needs("postgres")
async def test_a_node_without_its_database_is_not_ready_and_a_gateway_is_while_any_node_is(database, web):
    async with AsyncExitStack() as stack:
        enter, relays, nodes = stack.enter_async_context, [], []
        for _ in range(2):
            relay, url = await enter(relayed(database))
            relays.append(relay)
            nodes.append(await enter(Broker(store=url, http="127.0.0.1:0", node_lease_s=2)))
        await eventually(lambda: is_settled(nodes))
        http = await enter(hosting(Gateway(f"{nodes[0].url},{nodes[1].url}"), "127.0.0.1:0"))

        async def cut_off(rank):
            relays[rank].sleep()
            await eventually(lambda: not nodes[rank]._server._ownership.has_lease)
            assert await readiness(web, nodes[rank].http_url) == "store_unavailable"
            found = await scrape(web, nodes[rank].http_url)
            assert (found["ready"], found["partitions"]) == (0, 0)

        await cut_off(0)
        while (await scrape(web, nodes[1].http_url))["partitions"] != 256:
            await asyncio.sleep(0.02)
        await becomes(web, http, "ready")
        await cut_off(1)
        await becomes(web, http, "store_unavailable")
        for relay in relays:
            relay.cut()
            relay.wake()
        for gateway in (http, *(node.http_url for node in nodes)):
            await becomes(web, gateway, "ready")
