"""Nodes without their database."""

import asyncio

import pytest

import runwire
from runwire_cli.harness.local_postgres import LocalPostgres
from tests.support.frames import eventually
from tests.support.postgres import settled, space_on
from tests.support.stage import refusal

pytestmark = pytest.mark.needs("postgres")


@pytest.mark.parametrize("fault", ["refuse", "sleep"], ids=["closed", "silently dead"])
async def test_the_others_take_over_from_a_node_that_is_cut_off_and_it_comes_back(
    start, relay, counting, fault
):
    nodes = [await start(), await start(), cut_off := await start(store=relay.url, node_lease_s=3)]
    space = space_on(await settled(nodes), cut_off.url)
    async with counting(cut_off.url, space) as answer:
        getattr(relay, fault)()
        await settled(nodes[:2])
        await answer.goes_on()
        assert cut_off._server.refusal.code == "moved"
        relay.wake()
        await settled(nodes)
        await answer.goes_on()


async def test_while_the_database_is_dead_all_are_told_and_then_service_resumes(start, counting, monkeypatch):
    with LocalPostgres() as postgres:
        nodes = [await start(store=postgres.url, node_lease_s=3) for _ in range(3)]
        await settled(nodes)
        async with (
            counting(nodes[0].url, "default") as answer,
            runwire.connect(nodes[0].url) as client,
        ):
            await client.create_run("before", agents=["helper"])
            await asyncio.to_thread(postgres.kill)
            assert (await refusal(client.create_run(agents=["helper"]))).code == "store_unavailable"
            await eventually(lambda: not answer.view.live)
            await eventually(lambda: not any(node._server._ownership.has_lease for node in nodes))
            with monkeypatch.context() as impatient:  # now it is told `moved`, until it gives up
                impatient.setattr(client._subscriptions.connection, "timeout_s", 2)
                assert (await refusal(client.create_run(agents=["helper"]))).code == "store_unavailable"
            assert not answer.view.live

            await asyncio.to_thread(postgres.start)
            await settled(nodes)
            await answer.goes_on()
            await client.create_run("after", agents=["helper"])
            assert {run.id for run in await client.list_runs()} == {answer.run.id, "before", "after"}
