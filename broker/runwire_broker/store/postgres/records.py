"""The store that keeps the records in PostgreSQL.

A commit is one statement, a call of the function `runwire.commit`. So it takes one round trip, and no
transaction stays open while a node is paused. The next batch gathers while a commit is on its way.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from runwire_actors.records.keys import UNINDEXED
from runwire_actors.records.store import AppendRow, EraseRow, PutRow
from runwire_broker.store.postgres import append_log, search
from runwire_broker.store.postgres.reads import GroupedReads
from runwire_broker.store.postgres.sessions import PostgresSession, array
from runwire_broker.store.sql import (
    EXPIRED_PER_COMMIT,
    LEFT_OVER,
    last_logged_query,
    space_bytes_query,
    spaces_query,
)
from runwire_protocol.nodes.partitions import partition_of
from runwire_protocol.wire import pack

TIMEOUT_S = 60

_COMMIT = """
SELECT 1 FROM runwire.commit(
    %(own)s, %(touched)s::integer[],
    %(erased_spaces)s::text[], %(erased_owners)s::text[], %(firsts)s::text[], %(lasts)s::text[],
    %(spaces)s::text[], %(owners)s::text[], %(keys)s::text[], %(values)b::bytea[], %(expiries)s::float8[],
    %(partitions)s::integer[]
)"""
_CHECK_LEASES = """
SELECT 1 FROM runwire.commit(
    %(own)s, %(touched)s::integer[], '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}'
)"""
"""A commit that has no erases and no puts."""
_EXPIRE = f"""
DELETE FROM runwire.records WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM runwire.records WHERE expires_at <= %s AND partition = ANY (%s::integer[])
    LIMIT {EXPIRED_PER_COMMIT}
)) RETURNING 1"""
_MEASURE = space_bytes_query("runwire.records", "%(space)s")


class PostgresStore(GroupedReads):
    """One node's `Store`. Its commits succeed only for partitions that have its ownership number.

    Commits, reads, long reads, searches and measuring each have a connection, so that none waits for another.
    """

    def __init__(self, url: str, name: str, partitions: int) -> None:
        self._partition_count = partitions
        self._ownership_number = ""
        self._held: list[int] = []
        self._writer = PostgresSession(url, name, TIMEOUT_S)
        self._reader = PostgresSession(url, name, TIMEOUT_S)
        self._measurer = PostgresSession(url, name, TIMEOUT_S)
        self._searcher = PostgresSession(url, name, TIMEOUT_S)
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
        self._searcher.disconnect()

    async def commit(
        self, erases: Sequence[EraseRow], puts: Sequence[PutRow], appends: Sequence[AppendRow] = ()
    ) -> None:
        logged = {row[0] for row in appends}
        spaces = logged | {row[0] for row in erases} | {row[0] for row in puts}
        partitions = {space: partition_of(space, self._partition_count) for space in spaces}
        statement = _CHECK_LEASES
        values: dict[str, Any] = {"own": self._ownership_number, "touched": array(set(partitions.values()))}
        if erases or puts:
            statement = _COMMIT
            values |= _arrays(erases, "erased_spaces", "erased_owners", "firsts", "lasts")
            values |= _arrays(puts, "spaces", "owners", "keys", None, "expiries")
            values["values"] = [row[3] for row in puts]
            values["partitions"] = array([partitions[row[0]] for row in puts])
        if appends:
            statement = append_log.LOG + statement
            values |= {"logged": array({partitions[space] for space in logged}), "log": pack(appends)}
        await self._writer.run(statement, values)

    async def logged_appends(self) -> list[AppendRow]:
        rows = await self._reader.run(append_log.READ)
        held = {*self._held}
        return append_log.appends_in(
            [(held & {*listed}, data) for listed, data in rows], self._partition_count
        )

    async def merge_appends(self, appends: Sequence[AppendRow]) -> None:
        values = {
            "own": self._ownership_number,
            "touched": array(self._held),
            "more": [row[4] for row in appends],
            **_arrays(appends, "spaces", "owners", "keys", "offsets"),
        }
        await self._writer.run(append_log.MERGE + _CHECK_LEASES, values)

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

    async def oldest(self, owner: str, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        query = (
            f"SELECT space, key FROM runwire.records WHERE owner = '{owner}' AND key > %s AND key < %s "
            "AND partition = ANY (%s::integer[]) ORDER BY key LIMIT %s::bigint"
        )
        return await self._reader.run(query, [after, before, self._held, limit])

    async def last_logged(self) -> str | None:
        key: str | None = (await self._reader.run(last_logged_query("runwire.records")))[0][0]
        return key

    async def spaces(
        self, owners: Sequence[str], after: str, *, limit: int, only_own: bool = False
    ) -> list[str]:
        condition = "partition = ANY (%(held)s::integer[])" if only_own else "true"
        query = spaces_query("runwire.records", owners, "%(after)s", limit, condition)
        return [
            name for (name,) in await self._measurer.run(query, {"after": after, "held": array(self._held)})
        ]

    async def unindexed(self, *, limit: int) -> list[tuple[str, str]]:
        query = (
            f"SELECT space, key FROM runwire.records WHERE owner = '{UNINDEXED}' "
            "AND partition = ANY (%s::integer[]) ORDER BY partition LIMIT %s::bigint"
        )
        return await self._reader.run(query, [self._held, limit])

    async def candidates(
        self, space: str, terms: Sequence[str], owners: Sequence[str], before: str, *, limit: int
    ) -> list[str]:
        values = {
            "space": space,
            "terms": "&".join(terms),
            "owners": array(owners),
            "before": before,
            "limit": limit,
        }
        return [candidate for (candidate,) in await self._searcher.run(search.CANDIDATES, values)]


def _arrays(rows: Sequence[tuple[Any, ...]], *names: str | None) -> dict[str, str]:
    """Turn the first columns of rows into array literals with these names. None skips a column."""
    return {name: array([row[column] for row in rows]) for column, name in enumerate(names) if name}
