"""A consumer of the change log while its spaces move between nodes."""

from contextlib import aclosing

import pytest

import runwire
from runwire.internal import request
from runwire_protocol.admin_commands import CONSUMERS_SPACE, AddConsumer, ReadChanges
from tests.support.changes import read_through
from tests.support.postgres import settled, space_on

pytestmark = pytest.mark.needs("postgres")


async def test_a_space_stays_with_its_reader_and_its_cursor_when_its_node_leaves(start):
    staying, leaving = nodes = [await start(lease_s=600), await start(lease_s=600)]
    space = space_on(await settled(nodes), leaving.url)
    async with runwire.connect(staying.url, space=space) as client:
        for name in "ab":
            await client.create_run(name, agents=["helper"])
        async with aclosing(client.admin.changes("billing")) as changes:
            await read_through(changes, lambda change: change.run_id == "b", ack=True)
            await client.create_run("c", agents=["helper"])
            assert (await anext(changes)).run_id == "c"

            await leaving.__aexit__()
            await client.create_run("d", agents=["helper"])
            consumer = await request(client.space(CONSUMERS_SPACE), AddConsumer("billing"))
            assert not (await request(client, ReadChanges(consumer, "another"))).entries
            again = await read_through(changes, lambda change: change.run_id == "d")
    assert list(dict.fromkeys(change.run_id for change in again)) == ["c", "d"]
