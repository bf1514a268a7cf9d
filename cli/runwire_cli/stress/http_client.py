"""A small HTTP client for the gateway, which can also stop half way through a request or a reply.

It speaks HTTP/1.0, in which a reply has no chunks and ends with its connection.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import jwt

from runwire_cli.stress.control.messages import GatewayAccess
from runwire_protocol.limits import KIB, MIB

CHUNK_BYTES = 256 * KIB
LONGEST_LINE_BYTES = 16 * MIB
TOKEN_LASTS_S = 30 * 24 * 3600
CUT_OFF = 0
"""Stands in for an HTTP status when the connection failed or ended before one came."""

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class HttpClient:
    """Makes requests to the stress run's gateway with a token for one space, each on a new connection.

    `rights` narrows the token, as its claim `runwire`.
    """

    def __init__(self, gateway: GatewayAccess, space: str, rights: object = None) -> None:
        self._port = gateway.port
        claims = {"sub": space, "exp": time.time() + TOKEN_LASTS_S} | ({"runwire": rights} if rights else {})
        self._token = jwt.encode(claims, gateway.secret)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Stream]:
        """Open a TCP connection to the gateway, which is aborted at the end of the block."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port, limit=LONGEST_LINE_BYTES)
        try:
            yield reader, writer
        finally:
            writer.transport.abort()

    def head(self, method: str, path: str, length: int = 0, idempotency_key: str = "") -> bytes:
        """Return the request line and the headers of a request whose body has `length` bytes."""
        headers = {"Host": "127.0.0.1", "Authorization": f"Bearer {self._token}", "Content-Length": length}
        headers |= {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        lines = [f"{method} {path} HTTP/1.0", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()

    @asynccontextmanager
    async def open(
        self, method: str, path: str, body: bytes = b"", idempotency_key: str = ""
    ) -> AsyncIterator[tuple[int, Stream]]:
        """Send a request. Give the reply's status, and the connection at the start of the reply's body."""
        async with self.connect() as (reader, writer):
            writer.write(self.head(method, path, len(body), idempotency_key))
            # The body is sent by a task, because a refusal may come before all of it is sent.
            upload = asyncio.create_task(send_in_chunks(writer, body))
            try:
                head = await reader.readuntil(b"\r\n\r\n")
            finally:
                upload.cancel()
            yield int(head.split()[1]), (reader, writer)

    async def request(
        self, method: str, path: str, body: bytes = b"", idempotency_key: str = ""
    ) -> tuple[int, bytes]:
        """Send a request, and return the reply's status and body, or `CUT_OFF` if the connection fails."""
        try:
            async with self.open(method, path, body, idempotency_key) as (status, (reader, _)):
                return status, await reader.read()
        except (OSError, EOFError):
            return CUT_OFF, b""


async def send_in_chunks(writer: asyncio.StreamWriter, body: bytes) -> None:
    """Write a body a chunk at a time, and stop quietly if the connection fails.

    Many uploads can so share one body, with no whole copy of it for each.
    """
    with suppress(OSError):
        for start in range(0, len(body), CHUNK_BYTES):
            writer.write(body[start : start + CHUNK_BYTES])
            await writer.drain()
