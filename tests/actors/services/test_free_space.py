import asyncio

from runwire_actors.records.store import SMALL_BYTES, Put
from runwire_actors.services import free_space
from runwire_actors.services.journal import Journal
from runwire_protocol.nodes.status import Histogram
from tests.support.memory_store import MemoryStore


async def test_a_store_that_fills_between_two_regular_looks_is_seen_to_be_full(monkeypatch):
    monkeypatch.setattr(free_space, "ASK_EVERY_S", 3600)
    store = MemoryStore()
    store.free_bytes = lambda: 0 if store.rows else 10 * SMALL_BYTES
    journal = Journal(store, lambda held: None, Histogram())
    room = free_space.FreeSpace(store, journal, None)
    committing = asyncio.create_task(journal.run())
    assert not room.is_full
    await journal.write("space", [Put("owner", "key", bytes(SMALL_BYTES))]).wait()
    committing.cancel()
    assert room.is_full
