"""The change log through restarts, restores and clocks that differ, and at its limits."""

import asyncio
import shutil
import time
from contextlib import aclosing, asynccontextmanager, closing

import pytest

import runwire
from runwire.internal import request
from runwire_actors.services.change_log import registry
from runwire_actors.services.change_log.expiry import sweep
from runwire_broker import Broker
from runwire_protocol.admin_commands import AddConsumer, ReadChanges
from tests.support.changes import kinds, logged, read_through
from tests.support.stage import refusal


@asynccontextmanager
async def started(data, **settings):
    async with Broker(data=data, **settings) as broker, runwire.connect(broker.url) as client:
        yield client


async def create(client, *ids):
    for id in ids:
        await client.create_run(id, agents=["helper"])


async def test_closing_a_client_stores_its_acknowledgements_and_frees_its_spaces(tmp_path):
    async with started(tmp_path, lease_s=600) as client:
        await create(client, *"abcd")
        changes = client.admin.changes("billing")
        await read_through(changes, lambda change: change.run_id == "c", ack=True)
    assert (await refusal(anext(changes))).code == "unreachable"
    async with started(tmp_path, lease_s=600) as client:
        assert [change.run_id for change in await logged(client, "billing")] == ["d"]


async def test_a_broker_whose_clock_is_behind_the_last_ones_still_logs_after_it(tmp_path, monkeypatch):
    async with started(tmp_path) as client:
        await logged(client, "billing", ack=True)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() - 3600)
    async with started(tmp_path) as client:
        await create(client, "late")
    async with started(tmp_path) as client:
        assert [change.run_id for change in await logged(client, "billing")] == ["late"]


async def test_no_id_comes_again_after_a_store_is_put_back_even_at_the_same_time(tmp_path, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    async with started(tmp_path / "live") as client:
        await create(client, "kept")
    shutil.copytree(tmp_path / "live", tmp_path / "copy")
    found = []
    for folder in ("live", "copy"):
        async with started(tmp_path / folder) as client:
            await create(client, folder)
            found.append(await logged(client))
    (kept, lost), (kept_again, new) = found
    assert kept == kept_again
    assert lost.position == new.position and lost.id != new.id


async def test_a_dead_readers_lease_does_not_start_again_with_each_restart(tmp_path, monkeypatch):
    async def start_and_read(reader):
        async with started(tmp_path) as client:
            await create(client, "chat")
            consumer = await request(client, AddConsumer("billing"))
            return (await request(client, ReadChanges(consumer, reader))).entries

    (taken,) = await start_and_read("dead")
    assert not await start_and_read("next")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    assert await start_and_read("next") == (taken,)


async def test_an_entry_that_expires_before_its_commit_has_returned_still_leaves_a_gap(
    client, broker, monkeypatch
):
    await logged(client, "billing", ack=True)
    runtime, on_disk, returning = broker._server.runtime, asyncio.Event(), asyncio.Event()

    async def commit(*rows, commit=runtime.store.commit):
        await commit(*rows)
        on_disk.set()
        await returning.wait()

    async def oldest(*bounds, oldest=runtime.store.oldest, **options):
        asyncio.get_running_loop().call_soon(returning.set)
        return await oldest(*bounds, **options)

    monkeypatch.setattr(runtime.store, "commit", commit)
    monkeypatch.setattr(runtime.store, "oldest", oldest)
    creating = asyncio.create_task(create(client, "missed"))
    await on_disk.wait()
    await sweep(runtime.ports, runtime.consumers, before=time.time())
    await creating
    assert kinds(await logged(client, "billing")) == ["gap"]


async def test_a_forgotten_name_starts_at_the_oldest_entry_and_makes_room_for_another(client, monkeypatch):
    monkeypatch.setattr(registry, "MAX_CONSUMERS", 1)
    await create(client, "a")
    await logged(client, "billing", ack=True)
    assert (await refusal(anext(client.admin.changes("audit")))).code == "limit_reached"
    await client.admin.forget_consumer("billing")
    assert (await logged(client, "billing"))[0].run_id == "a"


async def test_a_step_of_many_entries_can_be_acknowledged_in_the_middle(client):
    run = await client.create_run(agents=["helper"])
    ids = await run.append([runwire.NewMessage("user", "Hi") for _ in range(40)])
    async with aclosing(client.admin.changes("bot", kinds=["message_added"])) as changes:
        await read_through(changes, lambda change: change.message_id == ids[20], ack=True)
    assert [change.message_id for change in await logged(client, "bot")] == ids[21:]


@pytest.mark.settings(max_space_bytes=3000)
async def test_the_log_takes_none_of_a_spaces_quota(client):
    for _ in range(60):
        await (await client.create_run(agents=["helper"])).delete()
    assert len(await logged(client)) == 120


@pytest.mark.settings(log_days=0)
async def test_without_a_log_nothing_is_written_and_a_consumer_is_told_so(client, broker):
    await create(client, "a")
    assert "log_days is 0" in (await refusal(anext(client.admin.changes("billing")))).message
    assert await broker._server.runtime.store.last_logged() is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["my bot"], "Bad `consumer`"),
        (["bot", ["ended"]], "one or more of: run_created"),
        (["bot", "gap"], "a list"),
        (["bot", []], "one or more"),
    ],
)
async def test_a_bad_name_or_kind_is_refused_at_the_call(client, arguments, cause):
    with pytest.raises(runwire.RunwireError, match=cause):
        client.admin.changes(*arguments)


async def test_the_blocking_client_reads_acknowledges_and_lists_spaces(broker, client):
    def consume():
        with runwire.connect_sync(broker.url) as blocking:
            with closing(blocking.admin.changes("billing")) as changes:
                (change := next(changes)).ack()
            assert (
                isinstance(change, runwire.Change) and next(blocking.admin.changes("billing")).run_id == "b"
            )
            names = [space.name for space in blocking.admin.spaces()]
        return change.run_id, names

    await create(client, "a", "b")
    assert await asyncio.to_thread(consume) == ("a", ["default"])
    assert [change.run_id for change in await logged(client, "billing")] == ["b"]
