"""The PostgreSQL store's tables, the checks on a database, and the migration from one format to the next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg

from runwire_actors.records import migrations
from runwire_actors.records.keys import CHANGES, LISTING, UNINDEXED
from runwire_broker.store.postgres import search
from runwire_broker.store.postgres.sessions import cause_of, connect
from runwire_broker.store.sql import LEFT_OVER, mark_unindexed_statement
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

MIGRATIONS = [
    f"""
CREATE TABLE runwire.meta (format integer NOT NULL, partitions integer NOT NULL);

CREATE TABLE runwire.nodes (id text PRIMARY KEY, url text NOT NULL UNIQUE, expires_at timestamptz NOT NULL);

CREATE TABLE runwire.leases (
    partition integer PRIMARY KEY, node text REFERENCES runwire.nodes ON DELETE SET NULL, epoch text
);

CREATE TABLE runwire.records (
    space text COLLATE "C", owner text COLLATE "C", key text COLLATE "C",
    value bytea NOT NULL, expires_at double precision, partition integer NOT NULL,
    PRIMARY KEY (space, owner, key)
);
CREATE INDEX left_over ON runwire.records (partition) WHERE owner IN ('outbox', 'unfinished');
CREATE INDEX listed ON runwire.records (key) WHERE owner = '{LISTING}';
CREATE INDEX expiring ON runwire.records (expires_at) WHERE expires_at IS NOT NULL;

CREATE FUNCTION runwire.commit(
    own_epoch text, touched integer[],
    erased_spaces text[], erased_owners text[], firsts text[], lasts text[],
    spaces text[], owners text[], keys text[], new_values bytea[], expiries float8[], partitions integer[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF cardinality(touched) > (
        SELECT count(*) FROM (
            SELECT FROM runwire.leases WHERE partition = ANY (touched) AND epoch = own_epoch FOR SHARE
        ) AS held
    ) THEN
        RAISE 'this node has lost its lease';
    END IF;
    IF cardinality(firsts) > 0 THEN
        DELETE FROM runwire.records WHERE ctid = ANY (ARRAY(
            SELECT found.ctid FROM unnest(erased_spaces, erased_owners, firsts, lasts) AS gone(s, o, a, z),
            LATERAL (  -- OFFSET keeps this one search of the index for each range, whatever the statistics
                SELECT ctid FROM runwire.records WHERE space = s AND owner = o AND key BETWEEN a AND z
                OFFSET 0
            ) AS found
        ));
    END IF;
    INSERT INTO runwire.records SELECT * FROM unnest(spaces, owners, keys, new_values, expiries, partitions)
    ON CONFLICT (space, owner, key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at;
END $$;
""",
    f"""
ALTER TABLE runwire.meta ADD PRIMARY KEY (partitions);  -- or it cannot be updated once it is published

DROP INDEX runwire.left_over;
CREATE INDEX left_over ON runwire.records (partition) WHERE {LEFT_OVER};
CREATE INDEX unindexed ON runwire.records (partition) WHERE owner = '{UNINDEXED}';

CREATE INDEX logged ON runwire.records (key) WHERE owner = '{CHANGES}';
CREATE TABLE runwire.append_log (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    partitions integer[] NOT NULL, appends bytea NOT NULL
);
ALTER TABLE runwire.append_log ALTER appends SET STORAGE EXTERNAL;  -- too short-lived to compress

{mark_unindexed_statement("runwire.records", "''::bytea", "partition")};
{search.TABLES}
""",
]
"""The SQL that brings the tables to each format from the one before. Never change a released script.

In this SQL, `epoch` is a partition's ownership number.
"""
FORMAT = len(MIGRATIONS)

MIGRATED_PER_FETCH = 1000

_ADVISORY_LOCK = int.from_bytes(b"runwire")
LOCK_IDLE_TIMEOUT_MS = 10_000
"""How long a paused or cut-off process may hold the advisory lock, which keeps all nodes from starting."""
LOG_LOCK_WAIT_AFTER_S = 1.0
"""A longer wait for the advisory lock is logged. Nodes that start together wait less than this."""


@asynccontextmanager
async def prepared(url: str, partitions: int) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
    """Open a transaction in the database, after checking it and migrating it to the present format.

    The transaction holds the advisory lock, so no node can start until it ends.
    """
    try:
        async with await connect(url) as connection, connection.transaction():
            await connection.execute(
                f"SET LOCAL idle_in_transaction_session_timeout = {LOCK_IDLE_TIMEOUT_MS}"
            )
            await _lock(connection)
            await _migrate(connection, await _check(connection, partitions), partitions)
            yield connection
    except psycopg.Error as error:
        raise refusal(f"cannot be opened ({cause_of(error)}). Mend that, or check --store") from None


async def _lock(connection: psycopg.AsyncConnection[Any]) -> None:
    """Take the advisory lock until the transaction ends, and log a warning if the wait is long."""
    reason = "A restore or an upgrade holds the database's lock. This goes on when that has ended."
    notice = asyncio.get_running_loop().call_later(
        LOG_LOCK_WAIT_AFTER_S, lambda: log.warning("waiting_for_store_lock", reason=reason)
    )
    try:
        await connection.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
    finally:
        notice.cancel()


async def _check(connection: psycopg.AsyncConnection[Any], partitions: int) -> int:
    """Refuse a database that this node cannot use. Otherwise return its format, or 0 if it has no store."""
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":
        raise refusal(f"has the encoding {encoding}. Create one with ENCODING 'UTF8'")
    format = await format_of(connection)
    if not format:
        return 0
    (stored,) = await _fetch_row(connection, "SELECT partitions FROM runwire.meta")
    if stored != partitions:
        raise refusal(
            f"has {stored} partitions, not {partitions}. "
            f"Set partitions to {stored}, or restore a backup into a new database"
        )
    if format < FORMAT and await has_nodes(connection):
        raise refusal(f"must go from format {format} to {FORMAT}, but older nodes use it. Stop them first")
    return format


async def format_of(connection: psycopg.AsyncConnection[Any]) -> int:
    """The format of the database's store, or 0 if it has none. A format newer than this code's is refused."""
    if await _fetch_row(connection, "SELECT to_regclass('runwire.meta')") == (None,):
        return 0
    format: int = (await _fetch_row(connection, "SELECT format FROM runwire.meta"))[0]
    if format > FORMAT:
        raise refusal(f"has the newer format {format}; this reads {FORMAT}. Upgrade runwire")
    return format


async def _migrate(connection: psycopg.AsyncConnection[Any], format: int, partitions: int) -> None:
    """Bring the tables and the records from `format` to the present one. From 0, create the store."""
    if format == FORMAT:
        return
    if format:
        log.info("store_migrating", old_format=format, new_format=FORMAT)
    if await _fetch_row(connection, "SELECT to_regnamespace('runwire')") == (None,):
        await connection.execute("CREATE SCHEMA runwire")  # IF NOT EXISTS would demand the right to create it
    for script in MIGRATIONS[format:]:
        await connection.execute(script)
    if format == 0:
        await connection.execute("INSERT INTO runwire.meta (format, partitions) VALUES (0, %s)", [partitions])
        await connection.execute("INSERT INTO runwire.leases SELECT generate_series(0, %s - 1)", [partitions])
    await _migrate_records(connection, format)
    await connection.execute("UPDATE runwire.meta SET format = %s", [FORMAT])


async def _migrate_records(connection: psycopg.AsyncConnection[Any], format: int) -> None:
    """Rewrite the records whose values differ between `format` and the present format."""
    update = "UPDATE runwire.records SET value = %s WHERE space = %s AND owner = %s AND key = %s"
    async with connection.cursor("migrating") as reading, connection.cursor() as writing:
        await reading.execute(
            f"SELECT space, owner, key, value FROM runwire.records WHERE {migrations.MAY_CHANGE}"
        )
        while rows := await reading.fetchmany(MIGRATED_PER_FETCH):
            changed = []
            for space, owner, key, value in rows:
                new_value = migrations.migrated(format, owner, key, value)
                if new_value != value:
                    changed.append((new_value, space, owner, key))
            await writing.executemany(update, changed)


async def has_nodes(connection: psycopg.AsyncConnection[Any]) -> bool:
    """Whether any node has a lease that has not run out."""
    return bool(
        await _fetch_row(connection, "SELECT 1 FROM runwire.nodes WHERE expires_at > clock_timestamp()")
    )


async def _fetch_row(connection: psycopg.AsyncConnection[Any], query: str) -> Any:
    return await (await connection.execute(query)).fetchone()


def refusal(problem: str) -> RunwireError:
    """The error for a database that cannot be used. `problem` completes "The PostgreSQL database ..."."""
    return RunwireError("store_unavailable", f"The PostgreSQL database {problem}.")
