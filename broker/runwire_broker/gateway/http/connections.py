"""Keeping the gateway's connections within the process's limit on open files.

A connection is *identified* while a caller with a valid token is being served on it, and else *anonymous*.
`Quotas` limits the identified ones, which leaves room for anonymous ones. Each anonymous connection has a
deadline, and the oldest is dropped when a new connection needs room.
"""

import asyncio
import resource
import sys
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from starlette.types import Receive, Scope
from uvicorn.protocols.http.h11_impl import H11Protocol

from runwire_protocol.limits import KIB

HEADERS_S = 10
"""How long a connection has to send a request's headers, from its start or from its last reply."""
MAX_ANONYMOUS = 4096
"""The most anonymous connections that are kept."""
SPARE_FILES = 128
"""The fewest open files that are left for other uses than connections."""
FEWEST_CONNECTIONS = 16
"""How many connections are allowed however low the limit on open files is."""
READ_BYTES = 4 * KIB
"""How much is read from one connection in one turn of the loop, also after an upgrade to a WebSocket.

Each HTTP chunk or WebSocket frame is parsed in Python and may be queued. asyncio would read 256 KiB at once,
and that many bytes of tiny chunks or frames would hold up everyone else.
"""
BODY_READ_BYTES = 64 * KIB
"""Replaces `READ_BYTES` while a body with a `Content-Length` is read, as that has no chunks to parse."""


def max_open_connections() -> int:
    """Return how many connections may be open.

    A quarter of the open files, or at least `SPARE_FILES`, are left for the store, ZeroMQ and the rest.
    """
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return sys.maxsize
    return max(files - max(files // 4, SPARE_FILES), FEWEST_CONNECTIONS)


def max_identified_connections() -> int:
    """Return how many connections may be identified at once. The rest are for anonymous ones."""
    return max_open_connections() * 7 // 8


def max_accepts_at_once() -> int:
    """Return how many connections may be accepted in one turn of the loop.

    The number is small, because each takes an open file at once, and an older connection is dropped to make
    room for it only a few turns later.
    """
    return min(max_open_connections(), MAX_ANONYMOUS) // 64 or 1


def identified(scope: Scope) -> AbstractContextManager[None]:
    """Mark a request's connection as identified for the length of a block, so that it is not dropped."""
    connection = _connection_of(scope)
    return connection.identified() if connection else nullcontext()


async def abort(scope: Scope) -> None:
    """Close a request's connection at once, and discard whatever is unsent.

    Under an ASGI server other than ours this does nothing. That server closes the connection itself when the
    app returns with its response unfinished.
    """
    if connection := _connection_of(scope):
        connection.transport.abort()
        await asyncio.sleep(0)  # so that uvicorn hears of it, and logs no unfinished response


def chunk_sender(scope: Scope) -> Callable[[bytes], bool] | None:
    """Return `send_chunk_now` of a request's connection. None under another server, and for HTTP/1.0."""
    connection = _connection_of(scope)
    return connection.send_chunk_now if connection and scope["http_version"] == "1.1" else None


async def until_disconnected(receive: Receive) -> None:
    """Wait until an HTTP request's caller has gone."""
    while (await receive())["type"] != "http.disconnect":
        pass


def _connection_of(scope: Scope) -> "LimitedHttpProtocol | None":
    """Return a request's connection, or None if another ASGI server than ours serves the request."""
    reference = scope.get("state", {}).get("runwire.connection")
    return reference() if reference else None


class LimitedHttpProtocol(H11Protocol):
    """Uvicorn's HTTP connection, with a deadline for headers, small reads, and a limit on connections.

    Uvicorn's own waits for headers for ever, and accepts connections until no file is left.
    """

    def __init__(self, anonymous: "AnonymousConnections", **arguments: Any) -> None:
        super().__init__(**arguments)
        self._anonymous = anonymous
        self.app_state = {"runwire.connection": weakref.ref(self)}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._limit_reads(READ_BYTES)
        self._start_deadline()
        self._make_room()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_in_body = self.cycle and self.cycle.more_body and self.transport.get_protocol() is self
        is_plain = is_in_body and all(name != b"transfer-encoding" for name, _ in self.headers)
        self._limit_reads(BODY_READ_BYTES if is_plain else READ_BYTES)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._cancel_deadline()

    def on_response_complete(self) -> None:
        self._start_deadline()
        super().on_response_complete()

    def send_chunk_now(self, data: bytes) -> bool:
        """Add to a response that has begun and has no `Content-Length`. Return False if that would wait.

        No task has to wake for this. h11 keeps no count of chunks, so it need not see them.
        """
        if not data or self.flow.write_paused or self.transport.is_closing():
            return False
        self.transport.write(b"%x\r\n%b\r\n" % (len(data), data))
        return True

    @contextmanager
    def identified(self) -> Iterator[None]:
        """Suspend the connection's deadline, and keep it from being dropped, for the length of a block."""
        self._cancel_deadline()
        try:
            yield
        finally:
            self._start_deadline()

    def _limit_reads(self, size: int) -> None:
        with suppress(AttributeError):  # uvloop's transports have no `max_size`
            self.transport.max_size = size  # type: ignore[attr-defined]

    def _make_room(self) -> None:
        """Drop the oldest anonymous connection, if there are too many of those or of all connections."""
        is_full = len(self.connections) > max_open_connections()
        while len(self._anonymous) > (0 if is_full else MAX_ANONYMOUS):
            oldest = next(iter(self._anonymous))
            oldest._cancel_deadline()
            if oldest._is_open:
                oldest.transport.abort()
                return

    @property
    def _is_open(self) -> bool:
        """Whether the connection is open. `connection_lost` is not called here once it is a WebSocket."""
        return self.transport.get_protocol() in self.connections

    def _start_deadline(self) -> None:
        self._cancel_deadline()
        if self._is_open:
            self._anonymous[self] = self.loop.call_later(HEADERS_S, self._on_deadline)

    def _cancel_deadline(self) -> None:
        if timer := self._anonymous.pop(self, None):
            timer.cancel()

    def _on_deadline(self) -> None:
        """Close the connection, unless it is sending a response or has become a WebSocket."""
        is_answering = self.cycle is not None and not self.cycle.response_complete
        if self.transport.get_protocol() is self and not is_answering:  # a WebSocket has its own deadline
            self.transport.close()
        self._start_deadline()


AnonymousConnections = OrderedDict[LimitedHttpProtocol, asyncio.TimerHandle]
"""A server's anonymous connections, oldest first, with their deadlines."""
