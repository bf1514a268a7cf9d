"""What leaves PostgreSQL: runs past `retain_days`, and a whole space on request."""

import psycopg
import pytest

import runwire
from runwire_actors.records.keys import CHANGES, OUTBOX, RECEIPTS, TIMERS, UNINDEXED
from tests.support.frames import eventually
from tests.support.postgres import LONG_LEASE_S, cluster, map_of, space_on

pytestmark = pytest.mark.needs("postgres")


def records(database):
    """Receipts, timers and the change log come and go by the clock."""
    with psycopg.connect(database) as connection:
        query = "SELECT space, owner, key FROM runwire.records WHERE owner NOT IN (%s, %s, %s)"
        return {*connection.execute(query, [CHANGES, RECEIPTS, TIMERS])}


async def test_every_node_deletes_its_idle_runs_after_retain_days_and_keeps_the_working(database):
    async with (
        cluster(database, node_lease_s=LONG_LEASE_S, retain_days=1 / 86400) as nodes,
        runwire.connect(nodes[0].url) as client,
    ):
        spaces = [client.space(space_on(map_of(node), node.url)) for node in nodes]
        for space in spaces:
            await (await space.create_run("working", agents=["absent"])).send("Hi")
            await space.create_run("aged-out", agents=["helper"])
        for space in spaces:
            async with space.watch_runs() as feed:
                await feed.until(lambda state: [run.activity for run in state.runs] == ["working"])
        await eventually(lambda: not any("aged-out" in owner + key for _, owner, key in records(database)))


async def test_deleting_a_space_leaves_nothing_of_it_and_all_of_the_others(database):
    async with (
        cluster(database, node_lease_s=LONG_LEASE_S) as nodes,
        runwire.connect(nodes[0].url) as client,
    ):
        spaces = [space_on(map_of(node), node.url) for node in nodes]
        for space in map(client.space, [*spaces, "default"]):
            run = await space.create_run("chat", agents=["absent"])
            await run.send("Hi", files=[runwire.File("text/plain", b"private" * 20_000)])
            await space.workspace("desk").open_tab(run=run)
        await eventually(lambda: not any(owner in (OUTBOX, UNINDEXED) for _, owner, _ in records(database)))
        left = records(database)
        for space in spaces:
            assert any(record[0] == space for record in left)
            await client.space(space).delete_space()
            left = {record for record in left if record[0] != space}
            assert records(database) == left
