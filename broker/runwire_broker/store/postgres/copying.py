"""All the records at once, out of PostgreSQL or into it."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any, cast

import psycopg

from runwire_actors.records.store import PutRow
from runwire_broker.store.postgres import schema
from runwire_broker.store.postgres.schema import refusal
from runwire_broker.store.postgres.sessions import cause_of, connect
from runwire_broker.store.sql import marking_restored
from runwire_protocol.nodes.partitions import partition_of

_TYPES = ["text", "text", "text", "bytea", "float8"]
_OUT = "COPY runwire.records (space, owner, key, value, expires_at) TO STDOUT (FORMAT binary)"
_IN = "COPY runwire.records (space, owner, key, value, expires_at, partition) FROM STDIN (FORMAT binary)"
_MARK = marking_restored("runwire.records", "''::bytea", "partition")


async def copy_out(url: str, add: Callable[[PutRow], object]) -> int:
    """It is one statement, so it sees one moment. No commit waits for it."""
    try:
        async with await connect(url, name="runwire-backup", writes=False) as connection:
            if not (format := await schema.format_of(connection)):
                raise refusal("holds no store of runwire's. Check --store")
            if format < schema.FORMAT:
                raise refusal(f"has the older format {format}. Back it up with the runwire that wrote it")
            async with (cursor := connection.cursor()).copy(_OUT) as copy:
                copy.set_types(_TYPES)
                async for row in copy.rows():
                    add(cast(PutRow, row))
            return cursor.rowcount
    except psycopg.Error as error:
        raise refusal(f"cannot be read ({cause_of(error)}). Mend that, or check --store") from None


async def copy_in(url: str, partitions: int, rows: Iterable[PutRow], *, replace: bool, resume: bool) -> None:
    async with _without_nodes(url, partitions) as connection:
        if replace:  # not by TRUNCATE, after which a backup that is running could find no records
            await connection.execute("DELETE FROM runwire.records")
        elif await _has_records(connection):
            raise refusal("is not empty. To discard what it holds, add --replace")
        async with connection.cursor().copy(_IN) as copy:
            copy.set_types([*_TYPES, "int4"])
            for row in rows:
                await copy.write_row((*row, partition_of(row[0], partitions)))
        if not resume:
            await connection.execute(_MARK)


async def mark_restored(url: str, partitions: int) -> None:
    async with _without_nodes(url, partitions) as connection:
        if not await _has_records(connection):
            raise refusal("holds no records of runwire's. Check --store")
        await connection.execute(_MARK)


async def _has_records(connection: psycopg.AsyncConnection[Any]) -> bool:
    return bool(await (await connection.execute("SELECT 1 FROM runwire.records LIMIT 1")).fetchone())


@asynccontextmanager
async def _without_nodes(url: str, partitions: int) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
    """One transaction, in a database that no node is using."""
    async with schema.prepared(url, partitions) as connection:
        if await schema.has_nodes(connection):
            raise refusal("is in use. Stop every node, and wait node_lease_s for any that was killed")
        try:
            # A node that is paused past its lease still has its epoch, and would write over what is restored.
            await connection.execute("UPDATE runwire.leases SET node = NULL, epoch = NULL")
            yield connection
        except psycopg.Error as error:
            raise refusal(f"cannot be filled ({cause_of(error)}), and is as it was") from None
