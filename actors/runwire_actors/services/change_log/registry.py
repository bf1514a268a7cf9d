"""The consumers that exist, and loading each one's backlog in this broker's spaces.

Their names are stored in one space, which one node writes and every node reads. So a node knows a consumer
that is away, and can show its lag and note what it misses.
"""

import asyncio
from functools import partial

from runwire_actors.records import keys
from runwire_actors.records.changes import ConsumerCursor
from runwire_actors.records.store import Erase, Put, Store
from runwire_actors.services.change_log.consumer import Consumer
from runwire_actors.services.clock import Clock
from runwire_actors.services.journal import Journal
from runwire_protocol.admin_commands import CONSUMERS_SPACE, AddConsumer, ForgetConsumer
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import new_id
from runwire_protocol.limits import Limits
from runwire_protocol.nodes.status import ConsumerLag
from runwire_protocol.wire import decoder, pack

MAX_CONSUMERS = 100
SPACES_AT_ONCE = 128


class ConsumerRegistry:
    """Keeps a `Consumer` for each stored name, by its id. A name that is added again gets another id."""

    def __init__(self, store: Store, journal: Journal, clock: Clock, limits: Limits) -> None:
        self._store = store
        self._journal = journal
        self._clock = clock
        self._limits = limits
        self.consumers: dict[str, Consumer] = {}
        self._loading = asyncio.Lock()
        self._naming = asyncio.Lock()
        self._stored_meanwhile: dict[str, tuple[int, int]] | None = None
        """While a consumer is being loaded: the first and last position that each space has stored since."""

    def note_stored(self, space: str, first: int, last: int) -> None:
        for consumer in self.consumers.values():
            consumer.note_stored(space, first, last)
        if (meanwhile := self._stored_meanwhile) is not None:
            meanwhile[space] = meanwhile.get(space, (first,))[0], last

    def lags(self) -> dict[str, ConsumerLag]:
        now = self._clock.now().wall
        return {consumer.name: consumer.lag(now) for consumer in self.consumers.values()}

    async def add(self, request: AddConsumer) -> str:
        if not self._limits.log_days:
            raise RunwireError("invalid", "This broker keeps no change log, as its log_days is 0.")
        async with self._naming:
            ids = await self._read_ids()
            if request.name in ids:
                return ids[request.name]
            if len(ids) >= MAX_CONSUMERS:
                raise RunwireError(
                    "limit_reached", f"There can be {MAX_CONSUMERS} consumers. Forget one that is not used."
                )
            id = new_id()
            await self._journal.write(CONSUMERS_SPACE, [Put(keys.CONSUMERS, request.name, pack(id))]).wait()
            return id

    async def forget(self, request: ForgetConsumer) -> bool:
        existed = request.name in await self._read_ids()
        await self._journal.write(CONSUMERS_SPACE, [Erase.one(keys.CONSUMERS, request.name)]).wait()
        await self.refresh()
        return existed

    async def find(self, id: str) -> Consumer | None:
        if id not in self.consumers:
            await self.refresh()
        return self.consumers.get(id)

    async def refresh(self) -> None:
        """Load the consumers that have been added, and drop those that have been forgotten."""
        async with self._loading:
            names = {id: name for name, id in (await self._read_ids()).items()}
            for id in self.consumers.keys() - names.keys():
                for space in self.consumers.pop(id).backlogs:  # the other cursors go with their entries
                    self._save(id, space, None)
            for id, name in names.items():
                if id not in self.consumers:
                    await self._load(id, name)

    async def _read_ids(self) -> dict[str, str]:
        rows = await self._store.scan(CONSUMERS_SPACE, keys.CONSUMERS, "", keys.END, limit=MAX_CONSUMERS)
        return {name: decoder(str).decode(id) for name, id in rows}

    async def _load(self, id: str, name: str) -> None:
        """Find the spaces in which a consumer is behind. From then on, `note_stored` keeps that true."""
        consumer = Consumer(name, partial(self._save, id))
        meanwhile: dict[str, tuple[int, int]] = {}
        self._stored_meanwhile = meanwhile
        try:
            owners = keys.CHANGES, keys.CURSORS
            after = ""
            while spaces := await self._store.spaces(owners, after, limit=SPACES_AT_ONCE, only_own=True):
                await asyncio.gather(*(self._load_space(id, consumer, space) for space in spaces))
                after = spaces[-1]
        finally:
            self._stored_meanwhile = None
        for space, (first, last) in meanwhile.items():
            consumer.note_stored(space, first, last)
        consumer.grant_leases(self._clock.now(), self._limits.lease_s)
        self.consumers[id] = consumer

    async def _load_space(self, id: str, consumer: Consumer, space: str) -> None:
        reads = self._store.long_reads
        stored = await reads.get(space, keys.CURSORS, id)
        cursor = decoder(ConsumerCursor).decode(stored) if stored else ConsumerCursor()
        unread = partial(reads.scan, space, keys.CHANGES, keys.logged(cursor.acked + 1), keys.END, limit=1)
        ends = [keys.number_in(key) for key, _ in await unread()]
        if ends:
            ends += [keys.number_in(key) for key, _ in await unread(backwards=True)]
        if cursor.missed > cursor.acked:
            ends.append(cursor.missed)
        if ends:
            consumer.resume(space, cursor, min(ends), max(ends))

    def _save(self, id: str, space: str, cursor: ConsumerCursor | None) -> None:
        change = Put(keys.CURSORS, id, pack(cursor)) if cursor else Erase.one(keys.CURSORS, id)
        self._journal.write(space, [change])
