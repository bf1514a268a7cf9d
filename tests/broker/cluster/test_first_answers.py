import pytest

import runwire
from runwire_broker.testing import serving
from tests.support.greeter import greeting, helper
from tests.support.postgres import cluster, map_of, space_on

pytestmark = pytest.mark.needs("postgres")


async def test_one_address_reaches_the_spaces_of_every_node(database, worker):
    worker.agent(helper)
    async with (
        cluster(database) as nodes,
        serving(worker, nodes[0].url),
        runwire.connect(nodes[1].url) as client,
    ):
        for node in nodes:
            space = space_on(map_of(node), node.url)
            assert await greeting(client.space(space)) == f"Hello, {space}"
            assert {known for known, _ in node._server.runtime.actors} == {space}
