"""The append log of both stores: what it holds is never lost, doubled, or brought back after an erase."""

import pytest

from runwire_actors.records.appends import AppendLog
from runwire_actors.records.store import StoreError
from runwire_broker.cluster.leases import Node
from runwire_broker.store.sqlite import MERGED_PER_COMMIT
from tests.broker.store.places import Database

RAW = b"\x00\xff"


def record(key, value, space="s"):
    return space, "o", key, value, None


def append(key, offset, more, space="s"):
    return space, "o", key, offset, more


async def merge(store):
    await store.merge_appends(AppendLog(await store.logged_appends()).joined())


async def test_appends_reach_their_records_in_order_unless_those_were_erased(place):
    first, second = [append("kept", 2, b"b"), append("erased", 2, b"x")], [append("kept", 3, RAW)]
    async with place.open() as store:
        await store.commit([], [record("kept", RAW), record("erased", RAW)], first)
        await store.commit([("s", "o", "erased", "erased")], [], second)
    async with place.open() as store:
        assert await store.logged_appends() == first + second
        await merge(store)
        assert await store.logged_appends() == []
    assert place.rows() == [record("kept", RAW + b"b" + RAW)]


async def test_a_large_merge_that_is_done_again_adds_nothing_twice(place):
    keys = [f"{number:04}" for number in range(MERGED_PER_COMMIT + 1)]
    async with place.open() as store:
        await store.commit([], [record(key, b"a") for key in keys])
        for _ in range(2):
            await store.merge_appends([append(key, 1, b"b") for key in keys])
    assert place.rows() == [record(key, b"ab") for key in keys]


def test_a_record_is_the_same_whether_it_was_read_before_or_after_a_merge():
    log = AppendLog([append("k", 1, b"b"), append("k", 2, b"c")])
    assert log.whole("s", "o", "k", b"a") == log.whole("s", "o", "k", b"abc") == b"abc"


async def test_a_backup_has_what_is_only_in_the_log_and_a_restore_discards_the_old_log(place, tmp_path):
    async with place.open() as store:
        await store.commit([], [record("k", b"a")], [append("k", 1, b"b")])
        await place.back_up(tmp_path / "backup")
        await store.commit([], [], [append("k", 2, b"too late")])
    await place.restore(tmp_path / "backup", replace=True, resume=True)
    async with place.open() as store:
        assert (place.rows(), await store.logged_appends()) == ([record("k", b"ab")], [])


@pytest.mark.needs("postgres")
async def test_nodes_that_share_a_lost_nodes_row_each_merge_their_part_and_it_can_merge_none(database):
    place, spaces = Database(database), ["a", "d"]  # in partitions 1 and 0 of 2
    lost, heir = (Node(database, "tcp://127.0.0.1:1", 2, 60) for _ in range(2))
    other = Node(database, "tcp://127.0.0.1:2", 2, 60)
    try:
        await lost.join()
        appends = [append("k", 1, b"b", space) for space in spaces]
        await lost.store.commit([], [record("k", b"a", space) for space in spaces], appends)
        await other.join()
        await heir.join()  # at the lost node's address, which frees both partitions
        await other.begin_term()
        for stale in (lost.store.merge_appends(appends), lost.store.commit([], [], appends)):
            with pytest.raises(StoreError, match="lost its lease"):
                await stale

        (theirs,) = await other.store.logged_appends()
        await merge(heir.store)
        assert (await heir.store.logged_appends(), await other.store.logged_appends()) == ([], [theirs])
        await merge(other.store)
        assert place.rows() == [record("k", b"ab", space) for space in spaces]
        assert place.sql("SELECT * FROM runwire.append_log") == []
    finally:
        for node in (lost, heir, other):
            await node.leave()
