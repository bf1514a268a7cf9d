"""Grouped reads: one statement answers all the reads that are waiting.

Sending one more statement to PostgreSQL costs about as much as adding ten reads to a statement.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from runwire_actors.records.store import StoreError
from runwire_broker.store.postgres.sessions import PostgresSession, array

READS_PER_STATEMENT = 128

Rows = list[tuple[str, bytes]]

_RANGE = "SELECT key, value FROM runwire.records WHERE space = s AND owner = o AND key BETWEEN a AND z"
_READ = f"""
SELECT number - 1, key, value
FROM unnest(%s::text[], %s::text[], %s::text[], %s::text[], %s::bigint[], %s::boolean[])
    WITH ORDINALITY AS asked(s, o, a, z, most, backwards, number),
LATERAL (
    ({_RANGE} AND NOT backwards ORDER BY key LIMIT most)
    UNION ALL ({_RANGE} AND backwards ORDER BY key DESC LIMIT most)
) AS found"""
_SIZES = """
SELECT key, length(value) FROM runwire.records WHERE space = %s AND owner = %s AND key BETWEEN %s AND %s
ORDER BY key {} LIMIT %s::bigint"""


class KeyRange(NamedTuple):
    """What one read asks for: up to `limit` of an owner's records, from key `first` to key `last`."""

    space: str
    owner: str
    first: str
    last: str
    limit: int
    backwards: bool


PendingRead = tuple[KeyRange, asyncio.Future[Rows]]


class GroupedReads:
    """Reads records on one connection, answering many waiting reads with each statement.

    Spaces take turns in each group, so a space that wakes thousands of runs does not delay the others.
    """

    def __init__(self, session: PostgresSession) -> None:
        self._session = session
        self._waiting: dict[str, deque[PendingRead]] = {}
        self._in_flight: list[PendingRead] = []
        self._task: asyncio.Task[None] | None = None

    async def get(self, space: str, owner: str, key: str) -> bytes | None:
        rows = await self._enqueue(KeyRange(space, owner, key, key, 1, False))
        return rows[0][1] if rows else None

    async def get_many(self, space: str, owner: str, keys: Sequence[str]) -> list[bytes | None]:
        reads = [self._enqueue(KeyRange(space, owner, key, key, 1, False)) for key in keys]
        return [rows[0][1] if rows else None for rows in await asyncio.gather(*reads)]

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> Rows:
        return await self._enqueue(KeyRange(space, owner, first, last, limit, backwards))

    async def sizes(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, int]]:
        query = _SIZES.format("DESC" if backwards else "ASC")
        return await self._session.run(query, [space, owner, first, last, limit])

    def close(self) -> None:
        self._abandon(StoreError("its connection was closed"))
        self._session.disconnect()

    def _enqueue(self, key_range: KeyRange) -> asyncio.Future[Rows]:
        """Add a read to its space's queue, and return the future for its rows."""
        rows: asyncio.Future[Rows] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key_range.space, deque()).append((key_range, rows))
        self._task = self._task or asyncio.create_task(self._run())
        return rows

    def _abandon(self, error: Exception) -> None:
        """Fail every read that has no answer yet."""
        for reads in (self._in_flight, *self._waiting.values()):
            for _, rows in reads:
                if not rows.done():
                    rows.set_exception(error)
        if self._task:
            self._task.cancel()
        self._waiting = {}
        self._in_flight = []
        self._task = None

    async def _run(self) -> None:
        """Answer one group of reads after another, until none is waiting."""
        try:
            while self._waiting:
                self._in_flight = self._next_group()
                await self._answer(self._in_flight)
            self._in_flight = []
            self._task = None
        except Exception as error:  # any error at all, or every later read would wait for this dead task
            self._abandon(StoreError(str(error)))

    def _next_group(self) -> list[PendingRead]:
        """Take the reads for the next statement, one from each waiting space in turn."""
        reads: list[PendingRead] = []
        while self._waiting and len(reads) < READS_PER_STATEMENT:
            space = next(iter(self._waiting))
            queue = self._waiting.pop(space)
            reads.append(queue.popleft())
            if queue:
                self._waiting[space] = queue
        return reads

    async def _answer(self, reads: list[PendingRead]) -> None:
        """Run one statement for these reads, and give each read its rows."""
        found: list[Rows] = [[] for _ in reads]
        columns = zip(*(key_range for key_range, _ in reads), strict=True)
        for number, key, value in await self._session.run(_READ, [*map(array, columns)]):
            found[number].append((key, value))
        for (key_range, rows), answer in zip(reads, found, strict=True):
            if not rows.done():
                rows.set_result(sorted(answer, reverse=key_range.backwards))
