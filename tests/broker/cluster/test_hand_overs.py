"""Nodes that come, go and die."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count

import psycopg
import pytest

import runwire
from runwire_protocol import wire
from runwire_protocol.commands import AddContext, Sync
from runwire_protocol.worker_commands import ListOffers
from tests.support.frames import dealer, envelope, eventually
from tests.support.postgres import LONG_LEASE_S, process_cluster, settled, space_on

pytestmark = pytest.mark.needs("postgres")


def owners(map):
    return [map.nodes[rank] for rank in map.owners]


async def test_partitions_spread_evenly_as_nodes_come_and_go_and_few_of_them_move(start):
    nodes = [await start(partitions=12)]
    before = owners(await settled(nodes))
    for size in (2, 3, 4, 3, 2, 1):
        if size > len(nodes):
            nodes.append(await start(partitions=12))
        else:
            await nodes.pop(0).__aexit__()
        after = owners(await settled(nodes))
        assert [after.count(node.url) for node in nodes] == [12 // size] * size
        moved = sum(old != new for old, new in zip(before, after, strict=True))
        assert moved == 12 // max(size, len({*before}))
        before = after


async def test_a_node_with_no_share_waits_and_takes_over(start):
    nodes = [await start(partitions=1), await start(partitions=1)]
    map = await settled(nodes)
    spare, owner = sorted(nodes, key=lambda node: node.url == map.owner_of("default"))
    async with runwire.connect(spare.url) as client:
        run = await client.create_run(agents=["helper"], title="Kept")
        await owner.__aexit__()
        assert (await run.state()).title == "Kept"


async def test_an_answer_goes_on_from_another_node_after_a_kill(start, counting):
    nodes = [await start(), await start(), victim := await start(process=True, node_lease_s=3)]
    space = space_on(await settled(nodes), victim.url)
    async with counting(victim.url, space) as answer:
        await victim.kill()
        await answer.goes_on()


async def test_a_deadline_passes_however_often_other_nodes_come_and_go(start):
    """Each change of shares makes a node wake its runs afresh, or moves them."""
    node = await start(no_worker_s=2)
    async with runwire.connect(node.url) as client, AsyncExitStack() as stack:
        runs = [await client.space(f"space-{number}").create_run(agents=["absent"]) for number in range(6)]
        views = [await stack.enter_async_context(run.watch()) for run in runs]
        for run in runs:
            await run.send("Go")
        ended = asyncio.gather(*(view.until(lambda state: state.turns[0].reason) for view in views))
        lives = count()
        while not ended.done():
            assert next(lives) < 12
            other = await start(no_worker_s=2)
            await asyncio.wait([ended], timeout=0.5)
            await other.__aexit__()
            await asyncio.wait([ended], timeout=0.5)
        assert {state.turns[0].reason for state in ended.result()} == {"no_worker"}


@pytest.mark.timeout(180)
async def test_a_rolling_restart_fails_no_turn_and_no_command(database, tmp_path, counting):
    async def keep_commanding(client, acknowledged):
        run = await client.create_run("notes", agents=["nobody"])
        for number in count():
            if over.is_set():
                assert [message.text for message in await run.history(limit=1000)] == acknowledged[-1000:]
                return
            await run.send(str(number))
            acknowledged.append(str(number))
            await asyncio.sleep(0.02)

    # A hand-over that waited for this lease would outlast the test.
    async with (
        process_cluster(database, tmp_path, node_lease_s=LONG_LEASE_S) as nodes,
        runwire.connect(nodes[0].url) as client,
        AsyncExitStack() as stack,
    ):
        map, over = await settled(nodes), asyncio.Event()
        spaces = {space_on(map, node.url): [] for node in nodes}
        answers = [await stack.enter_async_context(counting(nodes[0].url, space)) for space in spaces]

        async def all_goes_on():
            before = {space: len(acknowledged) for space, acknowledged in spaces.items()}
            await asyncio.gather(*(answer.goes_on() for answer in answers))
            await eventually(lambda: all(len(spaces[space]) > before[space] for space in spaces))

        async with asyncio.TaskGroup() as commanding:
            for space, acknowledged in spaces.items():
                commanding.create_task(keep_commanding(client.space(space), acknowledged))
            for node in nodes:
                assert await node.terminate() == 0
                await all_goes_on()
                await node.start()
                await settled(nodes)
                await all_goes_on()
            over.set()
    assert not any("store_unavailable" in node.log or "Traceback" in node.log for node in nodes)


async def test_a_command_that_is_repeated_at_the_next_owner_is_done_once(start):
    first = await start()
    async with runwire.connect(first.url) as client:
        await client.create_run("chat", agents=["helper"])
    with dealer(first.url) as asker:
        entry = await asker.ask(AddContext("chat", "Note"), id="once")
    second = await start()
    await first.__aexit__()
    await settled([second])
    async with runwire.connect(second.url) as client:
        await client.run("chat").add_context("Later")
        with dealer(second.url) as asker:
            assert await asker.ask(AddContext("chat", "Note"), id="once") == entry
            assert await asker.ask(AddContext("chat", "Other"), id="once") == "id_conflict"
        assert [each.text for each in (await client.run("chat").state()).pending] == ["Note", "Later"]


async def test_a_request_that_arrives_as_a_node_stops_wakes_no_actor_that_outlives_it(start):
    node, numbers = await start(), count(1)
    stopping = asyncio.create_task(node.__aexit__())
    while not stopping.done():
        for request in (Sync("run/chat"), ListOffers()):  # for a run's actor, and for the dispatcher
            node._server.receive(b"client", wire.frame([envelope(next(numbers), request)]))
        await asyncio.sleep(0)
    assert not node._server.runtime.actors


async def test_a_renewal_that_is_under_way_does_not_bring_back_a_node_that_leaves(start, database):
    node = await start()
    with psycopg.connect(database, autocommit=True) as observer:

        def rows(query):
            return observer.execute(query).fetchall()

        with observer.transaction():
            observer.execute("LOCK runwire.meta")  # which a renewal reads, and leaving does not
            await eventually(lambda: rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
            stopping = asyncio.create_task(node.__aexit__())
            await asyncio.wait([stopping], timeout=0.3)  # time to do the wrong thing; passing needs none
        await stopping
        await eventually(
            lambda: not rows("SELECT 1 FROM pg_stat_activity WHERE application_name ^@ 'runwire'")
        )
        assert rows("SELECT url FROM runwire.nodes") == []
