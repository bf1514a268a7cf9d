import asyncio
import signal

import httpx
import psycopg
import pytest

import runwire
from runwire_broker import Broker
from tests.support.frames import eventually
from tests.support.gateway import SECRET, bearer, token
from tests.support.postgres import settled, space_on
from tests.support.processes import BrokerProcess

pytestmark = pytest.mark.needs("postgres")


async def is_listening(web, node):
    try:
        return await web.get(f"{node.http_url}/healthz")
    except httpx.TransportError:
        return False


async def test_a_node_that_is_told_to_stop_first_answers_the_http_commands_that_it_accepted(
    database, tmp_path, web
):
    async with (
        Broker(store=database, node_lease_s=600) as other,
        BrokerProcess(tmp_path, store=database, node_lease_s=600, jwt_secret=SECRET) as node,
        await psycopg.AsyncConnection.connect(database) as locker,
    ):
        map = await settled([other, node])
        spaces = [space_on(map, each.url) for each in (node, other)]
        await locker.execute("LOCK runwire.records IN EXCLUSIVE MODE")
        body = {"id": "chat", "agents": ["helper"]}
        posts = [web.post(f"{node.http_url}/v1/runs", json=body, headers=bearer(token(s))) for s in spaces]
        posting = asyncio.gather(*posts)
        while (await (await locker.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")).fetchone())[
            0
        ] < 2:
            await asyncio.sleep(0.02)
        ending = asyncio.create_task(node.terminate())
        while await is_listening(web, node):
            await asyncio.sleep(0.02)
        await locker.rollback()
        assert [response.is_success for response in await posting] == [True, True]
        assert await ending == 0
        async with runwire.connect(other.url) as client:
            for space in spaces:
                assert [run.id for run in await client.space(space).list_runs()] == ["chat"]


async def test_a_node_that_still_waits_for_its_share_stops_when_it_is_told_to(database, tmp_path):
    async with BrokerProcess(tmp_path, store=database, node_lease_s=600) as holder:
        holder.freeze()
        waiting = BrokerProcess(tmp_path, store=database, node_lease_s=600)
        starting = asyncio.create_task(waiting.__aenter__())
        await eventually(lambda: "partitions_leased" in waiting.log)
        waiting._process.send_signal(signal.SIGTERM)
        assert await waiting._process.wait() == 0
        await asyncio.gather(starting, return_exceptions=True)
        await waiting.__aexit__()
    with psycopg.connect(database) as connection:
        assert connection.execute("SELECT url FROM runwire.nodes").fetchall() == [(holder.url,)]
