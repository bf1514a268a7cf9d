"""Connections to PostgreSQL. Every wait on one has a timeout, and no error's text can hold a password."""

import asyncio
import math
import os
import re
import select
import socket
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from msgspec import json
from psycopg.conninfo import conninfo_to_dict

from runwire_actors.records.store import StoreError, StoreFull
from runwire_protocol.errors import RunwireError

CONNECT_TIMEOUT_S = 10
"""The longest wait to connect to one of the URL's hosts."""
TRUSTED_IDLE_S = 0.1
"""A connection that has been idle for longer is pinged before it is used."""
PING_TIMEOUT_S = 1.0
"""A connection that does not answer a ping in this time is replaced."""

Values = Sequence[Any] | Mapping[str, Any]

# With a bare @, / or ? in a password, libpq would take part of it for the host and show it in errors.
# Only some releases of libpq accept a bare space.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:[^@/? ]*@)?[^@ ]* *")
# Where the @host is left out, libpq would take the password for the port.
_PORTS = re.compile(r"[0-9]{0,5}(?:,[0-9]{0,5})*")
_SET_UP = """
SELECT set_config('statement_timeout', %(ms)s, false),
       set_config('idle_in_transaction_session_timeout', (%(ms)s::bigint / 2)::text, false),
       set_config('lock_timeout', '0', false),
       set_config('default_transaction_isolation', 'read committed', false),
       set_config('tcp_keepalives_idle', '60', false),
       set_config('enable_seqscan', 'off', false),  -- a plan made for an empty table is kept when it grows
       set_config('enable_sort', 'off', false),
       set_config('plan_cache_mode', 'force_generic_plan', false),
       set_config('jit', 'off', false),
       set_config('synchronous_commit', CASE current_setting('synchronous_commit')
           WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on'
       END, false)"""
_STARTED_AT = "SELECT extract(epoch FROM pg_postmaster_start_time())"


async def connect(
    url: str, *, name: str = "runwire", timeout_s: float = 0, writes: bool = True
) -> psycopg.AsyncConnection[Any]:
    """Open a connection whose commits are synced, and whose statements the server ends after `timeout_s`.

    If the URL has several hosts, the primary is chosen. A lone standby is accepted only if `writes` is false.
    """
    given = _parse(url)
    hosts = str(given.get("host", "")).count(",") + 1
    options = {
        "target_session_attrs": "read-write" if writes or hosts > 1 else "any",
        # A host that is silent must leave time for the next.
        "connect_timeout": min(CONNECT_TIMEOUT_S, math.ceil(timeout_s / (hosts + 1)) or CONNECT_TIMEOUT_S),
        "keepalives_idle": CONNECT_TIMEOUT_S,  # these three end the wait for a machine that has gone
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        **given,
        "application_name": name,
        "client_encoding": "utf8",
    }
    connection = await psycopg.AsyncConnection.connect(autocommit=True, **options)
    try:
        await connection.execute(_SET_UP, {"ms": str(min(int(timeout_s * 1000), 2**31 - 1))})
    except BaseException:
        await connection.close()
        raise
    return connection


def _parse(url: str) -> dict[str, Any]:
    """Split a PostgreSQL URL into options. Refuse one that libpq might misread, without quoting the URL."""
    with suppress(psycopg.Error, ValueError):  # the error's message would quote the URL
        options = conninfo_to_dict(url)
        for host in str(options.get("host", "")).split(","):
            if not host.startswith("/"):
                host.encode("idna")  # the resolver would raise this ValueError later
        if _UNAMBIGUOUS.fullmatch(url) and _PORTS.fullmatch(str(options.get("port", ""))):
            return options
    raise RunwireError(
        "invalid",
        "The setting store is not a PostgreSQL URL such as postgresql://user:password@host:5432/database. "
        "In a password, write @ / ? % and a space as %40 %2F %3F %25 and %20.",
    )


def cause_of(error: psycopg.Error) -> str:
    """The main message of a database error, on one line. Its detail is left out, as that can quote a row."""
    return error.diag.message_primary or " ".join(str(error).partition("\nMultiple")[0].split())


def array(items: Iterable[str | float | None]) -> str:
    """Write items as a PostgreSQL array literal. They must hold no control characters.

    psycopg's own adapter runs Python code for each item. This uses JSON, which differs only in its brackets.
    """
    return "{" + json.encode(items).decode()[1:-1] + "}"


class PostgresSession:
    """One connection to PostgreSQL, opened when first needed. Each statement is a transaction of its own.

    When a statement times out or is cancelled, the connection is dropped. psycopg would instead ask the
    server to cancel the statement and wait for the answer, which a broken network never brings.

    A statement is never sent twice, because the first copy may have landed or may yet land. So a connection
    that may have been closed while idle, by the server, a pooler or a firewall, is pinged first.
    """

    def __init__(self, url: str, name: str, timeout_s: float) -> None:
        self._url = url
        self._name = name
        self._timeout_s = timeout_s
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._lock = asyncio.Lock()
        self._used_at = 0.0
        self._server_started_at: list[Any] = []

    async def run(self, statement: str, values: Values = ()) -> list[Any]:
        """Run one statement and return its rows. Any failure, or a timeout, raises `StoreError`."""
        async with self._lock:
            try:
                async with asyncio.timeout(self._timeout_s):
                    return await self._fetch(await self._live_connection(), statement, values)
            except TimeoutError:
                raise StoreError(f"PostgreSQL did not answer within {self._timeout_s:g} s") from None
            except psycopg.errors.DiskFull as error:
                raise StoreFull(cause_of(error)) from None
            except psycopg.Error as error:
                raise StoreError(cause_of(error)) from None

    async def _live_connection(self) -> psycopg.AsyncConnection[Any]:
        """Return the connection if it still works, or else a new one. Raise if the server has restarted."""
        idle = self._connection
        if idle and await self._is_alive(idle):
            return idle
        connection = self._connection = await self._connect()
        earlier = self._server_started_at
        self._server_started_at = await self._fetch(connection, _STARTED_AT)
        if idle and earlier != self._server_started_at:  # the server may have lost what the caller has seen
            raise StoreError("PostgreSQL has restarted or failed over")
        return connection

    async def _is_alive(self, connection: psycopg.AsyncConnection[Any]) -> bool:
        """Whether a connection works. One that was used a moment ago is trusted; any other is pinged."""
        if time.monotonic() - self._used_at < TRUSTED_IDLE_S and not _has_input(connection):
            return True
        with suppress(TimeoutError, psycopg.Error):
            async with asyncio.timeout(min(PING_TIMEOUT_S, self._timeout_s / 4)):
                return bool(await self._fetch(connection, "SELECT 1"))
        return False

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        """Connect in a separate task, as psycopg can swallow a cancellation that comes just as data does."""
        connecting = asyncio.create_task(connect(self._url, name=self._name, timeout_s=self._timeout_s))
        try:
            return await asyncio.shield(connecting)
        except asyncio.CancelledError:
            connecting.cancel()
            connecting.add_done_callback(_close_unused)
            raise

    async def _fetch(
        self, connection: psycopg.AsyncConnection[Any], statement: str, values: Values = ()
    ) -> list[Any]:
        """Run a statement on `connection`. On any error or cancellation, drop the connection at once."""

        async def fetch() -> list[Any]:
            return await (await connection.execute(statement, values, prepare=True, binary=True)).fetchall()

        fetching = asyncio.create_task(fetch())
        try:
            rows = await asyncio.shield(fetching)
        except BaseException:
            self._connection = None
            _shut_down_socket(connection)
            fetching.add_done_callback(lambda _: _discard(connection, fetching))
            raise
        self._used_at = time.monotonic()
        return rows

    def disconnect(self) -> None:
        """Drop the connection if it is idle. One that is in use is dropped only if its statement fails."""
        if self._connection and not self._lock.locked():
            self._connection.pgconn.finish()
            self._connection = None


def _close_unused(connecting: asyncio.Task[psycopg.AsyncConnection[Any]]) -> None:
    """Close the connection that a task made, if it made one after its caller had been cancelled."""
    if not (connecting.cancelled() or connecting.exception()):
        connecting.result().pgconn.finish()


def _has_input(connection: psycopg.AsyncConnection[Any]) -> bool:
    """Whether the server has sent something unasked. That nearly always means that it is disconnecting."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))


def _shut_down_socket(connection: psycopg.AsyncConnection[Any]) -> None:
    """Shut down a connection's socket, so that a statement that is waiting on it fails at once."""
    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as end:
        end.shutdown(socket.SHUT_RDWR)


def _discard(connection: psycopg.AsyncConnection[Any], fetching: asyncio.Task[Any]) -> None:
    """Free a dropped connection, once the task that was running its statement has ended."""
    connection.pgconn.finish()
    if not fetching.cancelled():
        fetching.exception()  # retrieve the exception, or asyncio would log it
