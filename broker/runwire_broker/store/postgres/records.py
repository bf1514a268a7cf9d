"""The store that keeps the records in PostgreSQL.

A commit is one statement, a call of the function `runwire.commit`. So it takes one round trip, and no
transaction stays open while a node is paused. The next batch gathers while a commit is on its way.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from runwire_actors.records.keys import LISTING
from runwire_actors.records.store import EraseRow, PutRow
from runwire_broker.store.postgres.reads import GroupedReads
from runwire_broker.store.postgres.sessions import PostgresSession, array
from runwire_broker.store.sql import EXPIRED_PER_COMMIT, LEFT_OVER, space_bytes_query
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
_MEASURE = space_bytes_query("runwire.records", "%(space)s")


class PostgresStore(GroupedReads):
    """One node's `Store`. Its commits succeed only for partitions that have its ownership number.

    Commits, reads, long reads and measuring each have a connection, so that none waits for another.
    """

    def __init__(self, url: str, name: str, partitions: int) -> None:
        self._partition_count = partitions
        self._ownership_number = ""
        self._held: list[int] = []
        self._writer = PostgresSession(url, name, TIMEOUT_S)
        self._reader = PostgresSession(url, name, TIMEOUT_S)
        self._measurer = PostgresSession(url, name, TIMEOUT_S)
        super().__init__(self._reader)
        self.long_reads = GroupedReads(PostgresSession(url, name, TIMEOUT_S))

    def lease(self, ownership_number: str, partitions: Iterable[int]) -> None:
        """Write to these partitions under this ownership number from now on.

        The connections are dropped, because the server may have restarted since the last term.
        """
        self._ownership_number = ownership_number
        self._held = list(partitions)
        self.close()

    def close(self) -> None:
        super().close()
        self.long_reads.close()
        self._writer.disconnect()
        self._measurer.disconnect()

    async def commit(self, erases: Sequence[EraseRow], puts: Sequence[PutRow]) -> None:
        spaces = {row[0] for row in erases} | {row[0] for row in puts}
        partitions = {space: partition_of(space, self._partition_count) for space in spaces}
        put_spaces, owners, keys, values, expiries = _columns(puts, 5)
        arguments = [
            self._ownership_number,
            array(set(partitions.values())),
            *map(array, _columns(erases, 4)),
            array(put_spaces),
            array(owners),
            array(keys),
            list(values),
            array(expiries),
            array([partitions[space] for space in put_spaces]),
        ]
        await self._writer.run(_COMMIT, arguments)

    async def expire(self, now: float) -> None:
        while len(await self._writer.run(_EXPIRE, [now, self._held])) == EXPIRED_PER_COMMIT:
            pass

    def free_bytes(self) -> float:
        return math.inf

    async def compact(self) -> bool:
        """Do nothing, because PostgreSQL's autovacuum reclaims the room of erased records."""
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
    """Turn rows into `width` columns, which are empty if there are no rows."""
    return list(zip(*rows, strict=True)) or [()] * width
