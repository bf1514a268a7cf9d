import pytest

import runwire
from runwire_broker.testing import serving
from tests.support.postgres import cluster, map_of, space_on

pytestmark = pytest.mark.needs("postgres")


async def test_one_address_reaches_the_spaces_of_every_node(database, worker):
    @worker.agent
    async def helper(turn):
        yield f"Hello, {turn.space}"

    async with (
        cluster(database) as nodes,
        serving(worker, nodes[0].url),
        runwire.connect(nodes[1].url) as client,
    ):
        for node in nodes:
            space = space_on(map_of(node), node.url)
            run = await client.space(space).create_run(agents=["helper"])
            async with run.watch() as view:
                await run.send("Hi")
                state = await view.until(lambda state: state.activity == "idle")
            assert state.messages[-1].text == f"Hello, {space}"
            assert {known for known, _ in node._server.runtime.actors} == {space}
