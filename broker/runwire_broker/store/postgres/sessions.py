"""Connections to PostgreSQL that cannot hang, and errors that cannot hold a password."""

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

CONNECT_S = 10
"""The longest wait for one host of the URL."""
TRUSTED_IDLE_S = 0.1
"""A connection that has been idle for longer is pinged before it is used."""
PING_S = 1.0
"""A connection that does not answer a ping in this time is replaced."""

Values = Sequence[Any] | Mapping[str, Any]

# With a bare @, / or ? in a password, libpq would take a part of it for the host, and quote that.
# Only some of its releases take a bare space.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:[^@/? ]*@)?[^@ ]* *")
# Where the @host is left out, it would take the password for the port.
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
    """A connection whose every commit is synced, and on which the server ends what outlasts `timeout_s`.

    Of several hosts it takes the primary. A lone standby serves a caller that never `writes`.
    """
    given = _parse(url)
    hosts = str(given.get("host", "")).count(",") + 1
    options = {
        "target_session_attrs": "read-write" if writes or hosts > 1 else "any",
        # A host that is silent must leave time for the next.
        "connect_timeout": min(CONNECT_S, math.ceil(timeout_s / (hosts + 1)) or CONNECT_S),
        "keepalives_idle": CONNECT_S,  # these three end the wait for a machine that has gone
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
    with suppress(psycopg.Error, ValueError):  # its message would quote the URL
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
    """Without the detail, which can quote a row."""
    return error.diag.message_primary or " ".join(str(error).partition("\nMultiple")[0].split())


def array(items: Iterable[str | float | None]) -> str:
    """psycopg spends Python on each item. Without control characters, JSON differs only in its brackets."""
    return "{" + json.encode(items).decode()[1:-1] + "}"


class Session:
    """One connection, made when it is first needed. Each statement is a transaction of its own.

    A statement that is given up on costs its connection. psycopg would ask the server to cancel it and
    wait for the answer, which a broken network never brings.

    A statement is never sent twice, because the first copy may have landed or may yet land. So a connection
    that may have been closed while idle, by the server, a pooler or a firewall, is pinged first.
    """

    def __init__(self, url: str, name: str, timeout_s: float) -> None:
        self._url, self._name, self._timeout_s = url, name, timeout_s
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._lock = asyncio.Lock()
        self._used_at = 0.0
        self._server_started_at: list[Any] = []

    async def run(self, statement: str, values: Values = ()) -> list[Any]:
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
        idle = self._connection
        if idle and await self._is_alive(idle):
            return idle
        connection = self._connection = await self._connect()
        earlier, self._server_started_at = self._server_started_at, await self._fetch(connection, _STARTED_AT)
        if idle and earlier != self._server_started_at:  # it may not hold what the caller remembers
            raise StoreError("PostgreSQL has restarted or failed over")
        return connection

    async def _is_alive(self, connection: psycopg.AsyncConnection[Any]) -> bool:
        if time.monotonic() - self._used_at < TRUSTED_IDLE_S and not _has_input(connection):
            return True
        with suppress(TimeoutError, psycopg.Error):
            async with asyncio.timeout(min(PING_S, self._timeout_s / 4)):
                return bool(await self._fetch(connection, "SELECT 1"))
        return False

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        """In a task of its own, because psycopg can swallow a cancellation that comes with an answer."""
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
        async def fetch() -> list[Any]:
            return await (await connection.execute(statement, values, prepare=True, binary=True)).fetchall()

        fetching = asyncio.create_task(fetch())
        try:
            rows = await asyncio.shield(fetching)
        except BaseException:
            self._connection = None
            _sever(connection)
            fetching.add_done_callback(lambda _: _discard(connection, fetching))
            raise
        self._used_at = time.monotonic()
        return rows

    def disconnect(self) -> None:
        """Drop the connection, unless it is in use: then its statement decides whether it is any good."""
        if self._connection and not self._lock.locked():
            self._connection.pgconn.finish()
            self._connection = None


def _close_unused(connecting: asyncio.Task[psycopg.AsyncConnection[Any]]) -> None:
    if not (connecting.cancelled() or connecting.exception()):
        connecting.result().pgconn.finish()


def _has_input(connection: psycopg.AsyncConnection[Any]) -> bool:
    """Between two statements, input is nearly always the server's goodbye."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))


def _sever(connection: psycopg.AsyncConnection[Any]) -> None:
    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as end:
        end.shutdown(socket.SHUT_RDWR)


def _discard(connection: psycopg.AsyncConnection[Any], fetching: asyncio.Task[Any]) -> None:
    connection.pgconn.finish()
    if not fetching.cancelled():
        fetching.exception()  # or asyncio would log it
