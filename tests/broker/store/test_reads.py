"""Reads of PostgreSQL, which share statements."""

import asyncio

import psycopg
import pytest

from runwire_actors.records.store import StoreError
from runwire_broker.store.postgres import reads
from tests.support.frames import eventually

pytestmark = pytest.mark.needs("postgres")


@pytest.fixture
def place(new_place):
    return new_place("postgres")


@pytest.fixture
async def store(place, monkeypatch):
    monkeypatch.setattr(reads, "READS_PER_STATEMENT", 2)
    async with place.open() as store:
        await store.commit([], [(space, "o", "k", space.encode(), None) for space in ("busy", "quiet")])
        yield store


def ask(store, *spaces):
    return [asyncio.create_task(store.get(space, "o", "k")) for space in spaces]


async def test_a_space_s_read_does_not_queue_behind_another_s_many(store):
    asked = ask(store, *["busy"] * 20, "quiet")
    answers = [await each for each in asyncio.as_completed(asked)]
    assert answers == [b"busy", b"quiet", *[b"busy"] * 19]


async def test_a_read_that_is_cancelled_costs_the_others_nothing(store):
    cancelled, *others = ask(store, "busy", "quiet", "busy")
    await asyncio.sleep(0)
    cancelled.cancel()
    assert await asyncio.gather(*others) == [b"quiet", b"busy"]


async def test_all_that_wait_fail_with_the_connection_and_the_next_read_makes_a_new_one(store, place):
    ((process,),) = await store._reader.run("SELECT pg_backend_pid()")
    with psycopg.connect(place.url) as blocker:
        blocker.execute("LOCK runwire.records")
        asked = ask(store, *["busy"] * 5)
        await eventually(lambda: place.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert place.sql(f"SELECT pg_terminate_backend({process}, 60000)") == [(True,)]
    failures = await asyncio.gather(*asked, return_exceptions=True)
    assert {*map(type, failures)} == {StoreError}
    assert await store.get("quiet", "o", "k") == b"quiet"


async def test_an_error_that_is_not_the_database_s_leaves_no_read_waiting(store, monkeypatch):
    async def connect(*_, **__):
        raise OSError(24, "Too many open files")

    with monkeypatch.context() as broken:
        broken.setattr("runwire_broker.store.postgres.sessions.connect", connect)
        with pytest.raises(StoreError, match="Too many open files"):
            await store.get("quiet", "o", "k")
    assert await store.get("quiet", "o", "k") == b"quiet"
