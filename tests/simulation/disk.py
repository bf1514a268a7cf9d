"""A disk that is slow, fills up, and sometimes stores a commit that it reports as failed."""

import asyncio
import math
from functools import partial

from runwire_actors.records.keys import FORK, LONG_WORK, OUTBOX, RESTORED_KEY
from tests.simulation.change_log.ledger import WITNESS
from tests.support.memory_store import MemoryStore


class Disk(MemoryStore):
    def __init__(self, world, on_stored, ledger):
        super().__init__()
        self._world, self._on_stored, self._ledger = world, on_stored, ledger
        self.failing = None
        """The class of error that commits raise, while they do."""
        self.room = math.inf
        self._waiting = []
        self._commit_s = world.random.choice([0.001, 0.005, 0.04])
        self._slow_reads = world.random.choice([0, 0, 0.2])

    async def commit(self, erases, puts, appends=()):
        async def store():
            await MemoryStore.commit(self, erases, [row for row in puts if row[1] != WITNESS], appends)
            self._ledger.committed(erases, puts)
            self._on_stored([row[3] for row in puts] + [row[4] for row in appends])
            if any(row[1] in (OUTBOX, LONG_WORK) or row[2].startswith((FORK, "imported/")) for row in puts):
                self._waiting, waiting = [], self._waiting
                for event in waiting:
                    event.set()

        await self._write(store)

    async def merge_appends(self, appends):
        await self._write(partial(super().merge_appends, appends))

    async def _write(self, store):
        """A broker that dies in the first pause loses the commit. In the second, it keeps it unawares."""
        world = self._world
        await asyncio.sleep(world.random.uniform(0, self._commit_s))
        if not self.failing or world.chance(0.1):
            await store()
            if world.chance(0.3):
                await asyncio.sleep(world.random.uniform(0, self._commit_s))
        if self.failing:
            world.say("a commit fails")
            raise self.failing("the disk is full")

    def free_bytes(self):
        return self.room

    async def mark_restored(self):
        await super().commit(
            [], [(row[0], OUTBOX, RESTORED_KEY, b"", None) for row in await self.left_over()]
        )

    async def next_unfinished_change(self):
        """Wait for a commit that needs another: one with a notice, long work or part of an import."""
        self._waiting.append(event := asyncio.Event())
        await event.wait()

    async def get(self, *key):
        return await self._slowly(await super().get(*key))

    async def scan(self, *span, **options):
        return await self._slowly(await super().scan(*span, **options))

    async def oldest(self, *span, **options):
        return await self._slowly(await super().oldest(*span, **options))

    async def logged_appends(self):
        return await self._slowly(await super().logged_appends())

    async def _slowly(self, value):
        if self._world.chance(self._slow_reads):
            await asyncio.sleep(self._world.random.uniform(0, self._commit_s))
        return value
