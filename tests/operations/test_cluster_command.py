import json

import pytest

import runwire
from runwire_broker import Broker
from runwire_cli.commands.admin.cluster import cluster as show
from tests.support.frames import eventually
from tests.support.postgres import cluster, map_of, space_on
from tests.support.probes import relayed


@pytest.fixture
def table(capsys):
    async def table(url, **options):
        capsys.readouterr()
        await show(url, **options)
        return [line.split() for line in capsys.readouterr().out.splitlines()]

    return table


async def test_a_lone_broker_is_one_row(broker, client, table, capsys):
    await (await client.create_run(agents=["absent"])).send("Hi")
    head, row = await table(broker.url)
    assert " ".join(head) == "NODE STATE PARTITIONS RUNS TURNS QUEUED PENDING WORKERS"
    assert row == [broker.url, "ready", "-", "1", "1", "1", "0", "0"]
    await show(broker.url, json=True)
    (node,) = json.loads(capsys.readouterr().out)["nodes"]
    assert (node["url"], node["partitions"], node["load"]["live_turns"]) == (broker.url, None, 1)


async def test_with_no_broker_it_says_so(tmp_path):
    async with Broker(data=tmp_path) as gone:
        pass
    with pytest.raises(runwire.RunwireError, match="No broker answered"):
        await show(gone.url, timeout_s=0.1)


@pytest.mark.needs("postgres")
async def test_each_node_is_shown_with_its_own_load_or_as_silent(database, table):
    async with cluster(database, partitions=6, node_lease_s=600) as (asked, busy, silent):
        async with runwire.connect(asked.url, space=space_on(map_of(busy), busy.url)) as client:
            await client.create_run(agents=["helper"])
        silent._server.receive = lambda *frames: None
        _, *rows = await table(asked.url, timeout_s=2)
    assert {row[0]: row[1:4] for row in rows} == {
        asked.url: ["ready", "2", "0"],
        busy.url: ["ready", "2", "1"],
        silent.url: ["no_answer", "2", "-"],
    }


@pytest.mark.needs("postgres")
async def test_the_old_map_of_a_node_without_a_lease_is_not_believed(database, table):
    async with (
        Broker(store=database, partitions=6, node_lease_s=600) as well,
        relayed(database) as (relay, url),
        Broker(store=url, partitions=6, node_lease_s=1) as cut_off,
    ):
        relay.sleep()
        await eventually(lambda: well._server.status().partitions == 6 and not well._server.refusal)
        _, *rows = await table(cut_off.url)
        relay.cut()
        relay.wake()
    assert {row[0]: row[1:3] for row in rows} == {well.url: ["ready", "6"], cut_off.url: ["no_lease", "0"]}
