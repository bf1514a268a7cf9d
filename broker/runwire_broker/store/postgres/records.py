"""The records in PostgreSQL. A commit is one statement, so it takes one round trip, and no transaction
waits for a node that is paused. The next batch gathers while one is on its way.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from runwire_actors.records.store import LISTING, EraseRow, PutRow
from runwire_broker.store.postgres.reads import GroupedReads
from runwire_broker.store.postgres.sessions import Session, array
from runwire_broker.store.sql import EXPIRED_PER_COMMIT, LEFT_OVER, measuring_space
from runwire_protocol.nodes.partitions import partition_of

TIMEOUT_S = 60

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
_MEASURE = measuring_space("runwire.records", "%(space)s")


class PostgresStore(GroupedReads):
    def __init__(self, url: str, name: str, partitions: int) -> None:
        self._partitions = partitions
        self._epoch, self._held = "", list[int]()
        self._writer, self._reader, self._measurer, apart = (Session(url, name, TIMEOUT_S) for _ in range(4))
        super().__init__(self._reader)
        self.long_reads = GroupedReads(apart)

    def lease(self, epoch: str, partitions: Iterable[int]) -> None:
        """Write under this epoch from now on, on new connections: the server may have restarted."""
        self._epoch, self._held = epoch, list(partitions)
        self.close()

    def close(self) -> None:
        super().close()
        self.long_reads.close()
        self._writer.disconnect()
        self._measurer.disconnect()

    async def commit(self, erases: Sequence[EraseRow], puts: Sequence[PutRow]) -> None:
        spaces = {row[0] for row in erases} | {row[0] for row in puts}
        partitions = {space: partition_of(space, self._partitions) for space in spaces}
        *keys, values, expiries = _columns(puts, 5)
        before = map(array, [{*partitions.values()}, *_columns(erases, 4), *keys])
        after = map(array, [expiries, [partitions[row[0]] for row in puts]])
        await self._writer.run(_COMMIT, [self._epoch, *before, list(values), *after])

    async def expire(self, now: float) -> None:
        while len(await self._writer.run(_EXPIRE, [now, self._held])) == EXPIRED_PER_COMMIT:
            pass

    def free_bytes(self) -> float:
        return math.inf

    async def compact(self) -> bool:
        """That is left to autovacuum."""
        return False

    async def space_bytes(self, space: str) -> int:
        ((size,),) = await self._measurer.run(_MEASURE, {"space": space})
        return int(size)

    async def left_over(self) -> list[tuple[str, str, str, bytes]]:
        query = (
            f"SELECT space, owner, key, value FROM runwire.records WHERE {LEFT_OVER} "
            "AND partition = ANY (%s::integer[]) ORDER BY key"
        )
        return await self._reader.run(query, [self._held])

    async def listed(self, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        query = (
            f"SELECT space, key FROM runwire.records WHERE owner = '{LISTING}' AND key > %s AND key < %s "
            "AND partition = ANY (%s::integer[]) ORDER BY key LIMIT %s::bigint"
        )
        return await self._reader.run(query, [after, before, self._held, limit])


def _columns(rows: Sequence[tuple[Any, ...]], width: int) -> list[tuple[Any, ...]]:
    return list(zip(*rows, strict=True)) or [()] * width
