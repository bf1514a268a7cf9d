"""The records in PostgreSQL. A commit is one statement, so it takes one round trip, and no transaction
waits for a node that is paused. The next batch gathers while one is on its way.
"""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from msgspec import json

from runwire_actors.storage import LISTING, EraseRow, PutRow
from runwire_broker.store.postgres.schema import LEFT_OVER
from runwire_broker.store.postgres.sessions import Session
from runwire_protocol.partitions import partition_of

TIMEOUT_S = 60
READERS = 4
READERS_PER_SPACE = 2
"""So that a space which wakes thousands of runs does not make the others queue behind it."""
EXPIRED_PER_COMMIT = 5000

_COMMIT = """
SELECT 1 FROM runwire.commit(
    %s, %s::integer[], %s::text[], %s::text[], %s::text[], %s::text[],
    %s::text[], %s::text[], %s::text[], %b::bytea[], %s::float8[], %s::integer[]
)"""
_EXPIRE = f"""
DELETE FROM runwire.records WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM runwire.records WHERE expires_at <= %s AND partition = ANY (%s::integer[])
    LIMIT {EXPIRED_PER_COMMIT}
)) RETURNING 1"""


class PostgresStore:
    def __init__(self, url: str, name: str, partitions: int) -> None:
        self._partitions = partitions
        self._epoch, self._held = "", list[int]()
        self._writer, *readers = self._sessions = [Session(url, name, TIMEOUT_S) for _ in range(1 + READERS)]
        self._readers: asyncio.LifoQueue[Session] = asyncio.LifoQueue()
        for reader in readers:
            self._readers.put_nowait(reader)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def lease(self, epoch: str, partitions: Iterable[int]) -> None:
        """Write under this epoch from now on, on new connections: the server may have restarted."""
        self._epoch, self._held = epoch, list(partitions)
        self.close()

    def close(self) -> None:
        for session in self._sessions:
            session.disconnect()

    async def commit(self, erases: Sequence[EraseRow], puts: Sequence[PutRow]) -> None:
        spaces = {row[0] for row in erases} | {row[0] for row in puts}
        partitions = {space: partition_of(space, self._partitions) for space in spaces}
        *keys, values, expiries = _columns(puts, 5)
        before = map(_array, [{*partitions.values()}, *_columns(erases, 4), *keys])
        after = map(_array, [expiries, [partitions[row[0]] for row in puts]])
        await self._writer.run(_COMMIT, [self._epoch, *before, list(values), *after])

    async def expire(self, now: float) -> None:
        while len(await self._writer.run(_EXPIRE, [now, self._held])) == EXPIRED_PER_COMMIT:
            pass

    async def get(self, space: str, owner: str, key: str) -> bytes | None:
        query = "SELECT value FROM runwire.records WHERE space = %s AND owner = %s AND key = %s"
        rows = await self._read(space, query, [space, owner, key])
        return rows[0][0] if rows else None

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, bytes]]:
        query = (
            "SELECT key, value FROM runwire.records WHERE space = %s AND owner = %s "
            f"AND key BETWEEN %s AND %s ORDER BY key {'DESC' if backwards else 'ASC'} LIMIT %s::bigint"
        )
        return await self._read(space, query, [space, owner, first, last, limit])

    async def left_over(self) -> list[tuple[str, str, str, bytes]]:
        query = (
            f"SELECT space, owner, key, value FROM runwire.records WHERE {LEFT_OVER} "
            "AND partition = ANY (%s::integer[]) ORDER BY key"
        )
        return await self._read("", query, [self._held])

    async def listed(self, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        query = (
            f"SELECT space, key FROM runwire.records WHERE owner = '{LISTING}' AND key > %s AND key < %s "
            "AND partition = ANY (%s::integer[]) ORDER BY key LIMIT %s::bigint"
        )
        return await self._read("", query, [after, before, self._held, limit])

    async def _read(self, space: str, query: str, values: list[Any]) -> list[Any]:
        share = self._shares.setdefault(space, asyncio.Semaphore(READERS_PER_SPACE))
        async with share:
            reader = await self._readers.get()
            try:
                return await reader.run(query, values)
            finally:
                self._readers.put_nowait(reader)


def _columns(rows: Sequence[tuple[Any, ...]], width: int) -> list[tuple[Any, ...]]:
    return list(zip(*rows, strict=True)) or [()] * width


def _array(items: Iterable[str | float | None]) -> str:
    """psycopg spends Python on each item. Without control characters, JSON differs only in its brackets."""
    return "{" + json.encode(items).decode()[1:-1] + "}"
