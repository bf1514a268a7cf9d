"""Copies all the records out of PostgreSQL for a backup, or into it for a restore."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

import psycopg

from runwire_actors.records.appends import AppendLog
from runwire_actors.records.store import PutRow
from runwire_broker.store.postgres import append_log, schema
from runwire_broker.store.postgres.schema import refusal
from runwire_broker.store.postgres.sessions import cause_of, connect
from runwire_broker.store.sql import mark_restored_statement
from runwire_protocol.nodes.partitions import partition_of

_TYPES = ["text", "text", "text", "bytea", "float8"]
_COPY_OUT = "COPY runwire.records (space, owner, key, value, expires_at) TO STDOUT (FORMAT binary)"
_COPY_IN = "COPY runwire.records (space, owner, key, value, expires_at, partition) FROM STDIN (FORMAT binary)"
_MARK_RESTORED = mark_restored_statement("runwire.records", "''::bytea", "partition")


async def copy_out(url: str, add: Callable[[PutRow], object]) -> int:
    """Pass every record to `add`, and return how many there were.

    One transaction reads them all, so they are from one moment. Running nodes' commits do not wait for it.
    """
    try:
        async with await connect(url, name="runwire-backup", writes=False) as connection:
            format = await schema.format_of(connection)
            if not format:
                raise refusal("holds no store of runwire's. Check --store")
            if format < schema.FORMAT:
                raise refusal(f"has the older format {format}. Back it up with the runwire that wrote it")
            cursor = connection.cursor()
            await cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            logged = await _read_append_log(connection)
            async with cursor.copy(_COPY_OUT) as copy:
                copy.set_types(_TYPES)
                async for space, owner, key, value, expires_at in copy.rows():
                    add((space, owner, key, logged.whole(space, owner, key, value), expires_at))
            return cursor.rowcount
    except psycopg.Error as error:
        raise refusal(f"cannot be read ({cause_of(error)}). Mend that, or check --store") from None


async def _read_append_log(connection: psycopg.AsyncConnection[Any]) -> AppendLog:
    ((partitions,),) = await (await connection.execute("SELECT partitions FROM runwire.meta")).fetchall()
    rows = await (await connection.execute(append_log.READ)).fetchall()
    return AppendLog(append_log.appends_in(rows, partitions))


async def copy_in(url: str, partitions: int, rows: Iterable[PutRow], *, replace: bool, resume: bool) -> None:
    """Insert a backup's rows in one transaction. `backups.restore_from` explains the options."""
    async with _without_nodes(url, partitions) as connection:
        if replace:  # TRUNCATE could make a backup that is running find no records
            await connection.execute("DELETE FROM runwire.records")
        elif await _has_records(connection):
            raise refusal("is not empty. To discard what it holds, add --replace")
        await connection.execute("DELETE FROM runwire.append_log")
        async with connection.cursor().copy(_COPY_IN) as copy:
            copy.set_types([*_TYPES, "int4"])
            for row in rows:
                await copy.write_row((*row, partition_of(row[0], partitions)))
        if not resume:
            await connection.execute(_MARK_RESTORED)


async def mark_restored(url: str, partitions: int) -> None:
    """Mark the store as restored, so that the next nodes halt its unfinished work."""
    async with _without_nodes(url, partitions) as connection:
        if not await _has_records(connection):
            raise refusal("holds no records of runwire's. Check --store")
        await connection.execute(_MARK_RESTORED)


async def _has_records(connection: psycopg.AsyncConnection[Any]) -> bool:
    return bool(await (await connection.execute("SELECT 1 FROM runwire.records LIMIT 1")).fetchone())


@asynccontextmanager
async def _without_nodes(url: str, partitions: int) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
    """Open a transaction in which no node can write or start. Refuse if any node is still running."""
    async with schema.prepared(url, partitions) as connection:
        if await schema.has_nodes(connection):
            raise refusal("is in use. Stop every node, and wait node_lease_s for any that was killed")
        try:
            # Clear the ownership numbers, or a node that is paused past its lease could still write.
            await connection.execute("UPDATE runwire.leases SET node = NULL, epoch = NULL")
            yield connection
        except psycopg.Error as error:
            raise refusal(f"cannot be filled ({cause_of(error)}), and is as it was") from None
