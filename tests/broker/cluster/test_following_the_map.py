"""Clients, workers and gateways find the owner of a space, whatever addresses they were given."""

import httpx
import pytest

from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving
from runwire_cli.harness.ports import reserve_port
from tests.support.frames import eventually
from tests.support.gateway import RUN, SECRET, bearer, events, token
from tests.support.postgres import settled, space_on
from tests.support.puppet import Puppet

pytestmark = pytest.mark.needs("postgres")


async def test_a_dead_first_address_is_passed_over(start, counting):
    first, second = nodes = [await start(), await start()]
    space = space_on(await settled(nodes), second.url)
    with reserve_port() as dead:
        async with counting(f"tcp://127.0.0.1:{dead.getsockname()[1]},{first.url}", space) as answer:
            await answer.goes_on()


async def test_a_client_and_a_worker_outlive_every_node_that_they_were_given(start, counting):
    given = [await start(), await start()]
    await settled(given)
    async with counting(",".join(node.url for node in given), "default") as answer:
        for old in given:
            new = await start()
            await eventually(lambda new=new: all(new.url in each.map.nodes for each in answer.connections))
            await old.__aexit__()
            await answer.goes_on()


async def test_a_gateway_reaches_every_node_and_its_streams_follow_a_hand_over(start, worker):
    nodes, puppet = [await start() for _ in range(3)], Puppet(worker)
    map = await settled(nodes)
    async with (
        serving(worker, nodes[0].url),
        hosting(Gateway(nodes[0].url, jwt_secret=SECRET), "127.0.0.1:0") as url,
        httpx.AsyncClient(base_url=url, timeout=None, verify=False, trust_env=False) as web,
    ):
        for node in reversed(nodes):
            web.headers = bearer(token(space=space_on(map, node.url)))
            assert (await web.post("/v1/runs", json={"id": "chat", "agents": ["helper"]})).is_success
        async with events(web) as stream:
            await stream.next()
            await nodes[0].__aexit__()  # the owner, and the only address that the gateway was given
            assert (await web.post(f"{RUN}/messages", json={"text": "Hi"})).is_success
            await (await puppet.turn()).finish("From the next owner")
            while "From the next owner" not in str(event := await stream.next()):
                assert event
