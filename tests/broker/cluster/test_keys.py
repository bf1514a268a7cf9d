from contextlib import AsyncExitStack

import pytest

import runwire
from runwire_broker.testing import serving
from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_cli.harness.ports import reserve_port
from runwire_cli.harness.relay import TcpRelay
from tests.support.frames import eventually
from tests.support.greeter import greeting, helper
from tests.support.keys import Keyring
from tests.support.postgres import is_settled, map_of, space_on

pytestmark = pytest.mark.needs("postgres")


async def test_nodes_on_separate_addresses_serve_workers_and_views_with_keys(database, worker, tmp_path):
    worker.agent(helper)
    ring = Keyring(tmp_path)
    async with AsyncExitStack() as stack:
        nodes = [
            await stack.enter_async_context(
                FaultyBroker(store=database, listen=f"tcp://127.0.0.{host}:0", **ring.settings())
            )
            for host in (2, 3, 4)
        ]
        await eventually(lambda: is_settled(nodes))
        await stack.enter_async_context(serving(worker, ring.url(nodes[0].url)))
        client = await stack.enter_async_context(runwire.connect(ring.url(f"{nodes[1].url},{nodes[2].url}")))
        for node in nodes:
            space = space_on(map_of(node), node.url)
            assert await greeting(client.space(space)) == f"Hello, {space}"
            with pytest.raises(runwire.RunwireError, match=f"{node.url} refused this key"):
                await stack.enter_async_context(runwire.connect(ring.url(node.url, "unlisted")))


async def test_clients_go_where_a_node_advertises_and_not_where_it_listens(database, tmp_path):
    ring = Keyring(tmp_path)
    with reserve_port() as outside:
        port = outside.getsockname()[1]
        advertised = f"tcp://127.0.0.1:{port}"
        async with (
            FaultyBroker(store=database, advertise=advertised, **ring.settings()) as node,
            runwire.connect(ring.url(node.url)) as client,
        ):
            connection = client._subscriptions.connection
            await eventually(lambda: connection.map.owner_of("default"))
            connection.timeout_s = 0.1
            with pytest.raises(runwire.RunwireError, match=f"No broker answered at {advertised}.*advertise"):
                await client.list_runs()
            connection.timeout_s = 30
            async with TcpRelay(port, int(node.url.rpartition(":")[2])):
                run = await client.create_run(agents=["helper"])
                async with run.watch() as view:
                    assert view.state.id == run.id
