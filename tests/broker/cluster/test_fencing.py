"""Two nodes never both write to a space, and one that has lost its lease shows nothing of it."""

import asyncio

import psycopg
import pytest

import runwire
from runwire_actors.records.store import StoreError
from runwire_broker.cluster.leases import Node
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.worker_commands import Heartbeat, ListOffers
from tests.support.frames import dealer, envelope, eventually
from tests.support.postgres import LONG_LEASE_S, settled, space_on
from tests.support.puppet import texts

pytestmark = pytest.mark.needs("postgres")

REQUESTS = [
    c.Sync("run/chat"),
    c.GetHistory("chat"),
    c.ListRuns(),
    c.GetHeads(),
    c.GetLimits(),
    c.GetMap(),
    ListOffers(),
    Heartbeat("worker", 1, 1),
    c.SendMessage("chat", "late", "Late"),
]


async def send_until_the_commit(asker, space, relay):
    """The commit is held up on its way to the database. A client would send again, to the next owner."""
    frame = wire.frame([envelope(1, c.SendMessage("chat", "held", "Stale"), "held", space)])
    await asyncio.gather(relay.delay(b"Stale"), asker.socket.send(frame))


async def test_a_node_that_was_paused_past_its_lease_answers_only_moved_and_its_commit_fails(start, relay):
    other, paused = await start(), await start(process=True, store=relay.url, node_lease_s=3)
    space = space_on(await settled([other, paused]), paused.url)
    async with runwire.connect(other.url, space=space, timeout_s=30) as client:
        run = await client.create_run("chat", agents=["helper"])
        await run.send("Before")
        with dealer(paused.url) as asker:
            await send_until_the_commit(asker, space, relay)
            paused.freeze()
        await run.send("After")
        await relay.deliver()

        relay.refuse()  # so that its own clock is all that it has to go by
        with dealer(paused.url) as asker:
            frame = wire.frame(envelope(n, each, "late", space) for n, each in enumerate(REQUESTS, 1))
            await asker.socket.send(frame)
            paused.thaw()
            replies = [await asker.reply() for _ in REQUESTS]
        assert [reply.failure and reply.failure.code for reply in replies] == ["moved"] * len(REQUESTS)

    relay.wake()
    await other.__aexit__()
    async with runwire.connect(paused.url, space=space, timeout_s=30) as client:  # it reads the store anew
        assert texts(await client.run("chat").state()) == ["Before", "After"]


async def test_a_commit_that_was_given_up_on_cannot_land_in_the_next_term(start, relay):
    node = await start(store=relay.url)
    async with runwire.connect(node.url) as client:
        run = await client.create_run("chat", agents=["helper"])
        await run.send("Before")
        with dealer(node.url) as asker:
            await send_until_the_commit(asker, "default", relay)
            node._server.runtime.fail(StoreError("a read failed"))
            assert (await asker.reply()).failure.code == "store_unavailable"
        await eventually(lambda: not node._server.refusal)
        await relay.deliver()
    await node.__aexit__()
    async with runwire.connect((await start()).url) as client:
        assert texts(await client.run("chat").state()) == ["Before"]


async def test_partitions_are_not_taken_while_a_commit_that_has_checked_its_ownership_number_is_open(
    database,
):
    old, new = (Node(database, "tcp://127.0.0.1:1", 4, LONG_LEASE_S) for _ in range(2))
    await old.join()
    connect = psycopg.AsyncConnection.connect
    async with await connect(database) as blocker, await connect(database, autocommit=True) as watcher:

        async def waiting():
            cursor = await watcher.execute("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")
            return (await cursor.fetchone())[0]

        await blocker.execute("LOCK runwire.records IN EXCLUSIVE MODE")
        committing = asyncio.create_task(old.store.commit([], [("space", "owner", "key", b"last", None)]))
        while not await waiting():
            pass
        joining = asyncio.create_task(new.join())  # as after a kill, at the same address
        while not joining.done() and await waiting() < 2:
            pass
        joined_early = joining.done()
    try:
        await asyncio.gather(committing, joining)
        assert not joined_early
        assert await new.store.get("space", "owner", "key") == b"last"
        with pytest.raises(StoreError, match="lost its lease"):
            await old.store.commit([], [("space", "owner", "key", b"stale", None)])
    finally:
        await old.leave()
        await new.leave()
