"""Deletes, edits and reads that grow with a run hold up no other space, and no inbox."""

import asyncio
from itertools import pairwise
from unittest.mock import AsyncMock

import pytest

from runwire import File
from runwire_actors.actors import run as run_actor
from runwire_actors.records.signals import DoChunk
from runwire_actors.records.store import StoreError
from runwire_actors.rules.run.long_work import erasing
from runwire_actors.rules.run.table import RUN_TABLE
from runwire_actors.services import long_work
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.free_space import FULL, FreeSpace
from runwire_broker.store import sqlite
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.commands import GetHistory
from tests.support.frames import dealer, envelope, eventually
from tests.support.stage import refusal

PHOTO_BYTES = 100_000


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(long_work, "CHUNK_BYTES", 2 * PHOTO_BYTES)
    monkeypatch.setattr(erasing, "CHUNK_BYTES", 2 * PHOTO_BYTES)


async def send_photos(run, count):
    for number in range(count):
        await run.send("Look", id=f"photo-{number}", files=[File("image/png", bytes([number]) * PHOTO_BYTES)])


def stored_bytes(site):
    return site.query("SELECT coalesce(sum(length(value)), 0) FROM records WHERE owner = 'run/chat'")[0][0]


def sizes_after_commits(site, broker):
    sizes, store = [stored_bytes(site)], broker._server._store
    commit = store.commit

    async def measured(*changes):
        await commit(*changes)
        sizes.append(stored_bytes(site))

    store.commit = measured
    return sizes


class Stall:
    """Holds the first message of a kind, after its facts have been read."""

    def __init__(self, monkeypatch, kind):
        self.reached, self.release = asyncio.Event(), asyncio.Event()
        read = RUN_TABLE[kind].reads

        async def stalled(*arguments):
            result = await read(*arguments)
            if not self.reached.is_set():
                self.reached.set()
                await self.release.wait()
            return result

        monkeypatch.setattr(RUN_TABLE[kind], "reads", stalled)


@pytest.mark.settings(max_versions=1)
@pytest.mark.parametrize("how", ["delete", "edit"])
async def test_what_is_deleted_or_cut_goes_in_chunks(site, broker, run, how):
    await send_photos(run, 12)
    sizes = sizes_after_commits(site, broker)
    await (run.delete() if how == "delete" else run.send("Other", replaces="photo-0"))
    await eventually(lambda: sizes[-1] < PHOTO_BYTES)
    assert max(before - after for before, after in pairwise(sizes)) < 4.5 * PHOTO_BYTES


@pytest.mark.parametrize("site", ["alone"], indirect=True)
async def test_a_delete_does_not_wait_for_the_file_to_shrink_after_another(site, client, run, monkeypatch):
    monkeypatch.setattr(sqlite, "_COMPACT", "PRAGMA incremental_vacuum(1)")
    monkeypatch.setattr(run_actor, "ERASED_WITHIN_S", 3600)
    other = await client.space(site.neighbour).create_run(agents=["helper"])
    await send_photos(run, 12)
    await run.delete()
    await other.delete()
    assert site.query("PRAGMA freelist_count") != [(0,)]
    await eventually(lambda: site.query("PRAGMA freelist_count") == [(0,)])


async def test_a_delete_does_not_wait_for_a_chunk_of_another_space(site, client, run, monkeypatch):
    monkeypatch.setattr(run_actor, "ERASED_WITHIN_S", 3600)
    other = await client.space(site.neighbour).create_run(agents=["helper"])
    stall = Stall(monkeypatch, DoChunk)
    deleting = asyncio.create_task(run.delete())
    await stall.reached.wait()
    await other.delete()
    stall.release.set()
    await deleting


@pytest.mark.parametrize("site", ["alone"], indirect=True)
async def test_a_create_that_waited_for_the_erasing_is_refused_if_the_store_filled(
    site, broker, run, monkeypatch
):
    monkeypatch.setattr(run_actor, "ERASED_WITHIN_S", 0)
    erased, store = asyncio.Event(), broker._server._store

    async def compact():
        await erased.wait()

    monkeypatch.setattr(store, "compact", compact)
    await run.delete()
    runtime, replies = broker._server.runtime, []
    runtime.request(site.space, Envelope(c.CreateRun(run.id, ("helper",)), replies.append, id="again"))
    await eventually(lambda: runtime.actors[site.space, "run/chat"].at_rest)

    monkeypatch.setattr(FreeSpace, "is_full", True)
    erased.set()
    await eventually(lambda: replies)
    assert replies == [FULL]


async def test_a_delete_goes_on_after_a_restart_and_the_id_gives_a_run_with_nothing_of_it(site, monkeypatch):
    monkeypatch.setattr(run_actor, "ERASED_WITHIN_S", 0)
    async with site.broker() as broker, site.connect(broker) as client:
        await send_photos(run := await client.create_run("chat", agents=["helper"]), 6)
        with monkeypatch.context() as stalling:
            stalling.setattr(long_work, "RETRY_S", 3600)
            stalling.setattr(RUN_TABLE[DoChunk], "reads", None)
            await run.delete()
            assert (await refusal(run.message("photo-1"))).code == "not_found"
            assert await client.list_runs() == []
            await eventually(lambda: broker.counts["actor_errors"])
    assert stored_bytes(site) > 6 * PHOTO_BYTES

    async with site.broker() as broker, site.connect(broker) as client:
        run = await client.create_run("chat", agents=["helper"])
        assert stored_bytes(site) < PHOTO_BYTES
        await run.send("Not a repeat", id="photo-1")
        assert [message.text for message in await run.history()] == ["Not a repeat"]


async def test_a_run_is_not_made_again_before_its_last_chunk_has_gone(site, broker, run, monkeypatch):
    await send_photos(run, 6)
    stall = Stall(monkeypatch, DoChunk)
    deleting = asyncio.create_task(run.delete())
    await stall.reached.wait()
    async with site.connect(broker) as other:
        creating = asyncio.create_task(other.create_run("chat", agents=["helper"]))
        await eventually(lambda: broker._server.runtime.actors[site.space, "run/chat"].actor_inbox.envelopes)
        stall.release.set()
        await asyncio.gather(deleting, creating)
    assert stored_bytes(site) < PHOTO_BYTES
    await run.send("Kept")
    assert [message.text for message in await run.history()] == ["Kept"]


async def test_a_run_goes_on_while_its_history_is_read_and_no_page_shows_what_was_cut(run, monkeypatch):
    await send_photos(run, 3)
    stall = Stall(monkeypatch, GetHistory)
    reading = asyncio.create_task(run.history())
    await stall.reached.wait()
    await run.send("Other", id="other", replaces="photo-1")
    stall.release.set()
    assert [message.id for message in await reading] == ["photo-0", "other"]


@pytest.mark.parametrize("read", ["history", "message", "list_runs", "why", "wake"])
async def test_a_read_that_fails_fails_only_its_request(site, broker, run, puppet, monkeypatch, read):
    sent = await run.send("Hello", id="hello")
    played, runtime = await puppet.turn(), broker._server.runtime
    await played.write("Half")
    reads = {
        "history": c.GetHistory("chat"),
        "message": c.GetMessage("chat", "hello"),
        "list_runs": c.ListRuns(),
        "why": c.Why("chat"),
        "wake": c.GetHistory("asleep"),
    }
    with monkeypatch.context() as broken, dealer(broker._listeners.own_url) as caller:
        for store in (runtime.store, runtime.store.long_reads):
            broken.setattr(store, "scan", AsyncMock(side_effect=StoreError("a page is damaged")))
            broken.setattr(store, "get", AsyncMock(side_effect=StoreError("a page is damaged")))
        await caller.socket.send(wire.frame([envelope(1, reads[read], space=site.space)]))
        failure = (await caller.reply()).failure
    assert failure.code == "store_unavailable"
    assert broker._server.runtime is runtime
    await played.finish(" and half")
    assert [message.text for message in await sent.result()] == ["Half and half"]


async def test_a_chunk_that_cannot_be_read_is_tried_again_and_no_run_notices(site, broker, run, monkeypatch):
    await send_photos(run, 2)
    runtime, read, errors = (
        broker._server.runtime,
        RUN_TABLE[DoChunk].reads,
        [StoreError("a page is damaged")],
    )

    async def failing_once(*arguments):
        if errors:
            raise errors.pop()
        return await read(*arguments)

    monkeypatch.setattr(long_work, "RETRY_S", 0)
    monkeypatch.setattr(RUN_TABLE[DoChunk], "reads", failing_once)
    await run.delete()
    await eventually(lambda: not stored_bytes(site))
    assert broker._server.runtime is runtime
