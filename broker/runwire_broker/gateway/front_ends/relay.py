"""Sending a front end its chunks, as server-sent events."""

import asyncio
import base64
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

import msgspec
from starlette.types import Receive, Scope, Send

from runwire import File, RunwireError
from runwire_broker.gateway.sse import EventStream
from runwire_broker.gateway.tokens import expired
from runwire_broker.gateway.visits import Visit
from runwire_protocol.errors import Ending

KEEP_ALIVE_S = 10.0
GRACE_S = 3600
"""How long an answer goes on after its token has expired. These clients cannot renew one in a stream."""

Chunk = dict[str, Any]
Chunks = AsyncGenerator[list[Chunk], None]


class Dialect(NamedTuple):
    error: Callable[[str, str], Chunk]
    """The chunk for a code and a message."""
    headers: dict[str, str]
    trailer: bytes


def present(**fields: Any) -> Chunk:
    """Both protocols refuse `null` in an optional field."""
    return {name: value for name, value in fields.items() if value is not None}


def url_of(file: File) -> str:
    return file.url or f"data:{file.media_type};base64,{base64.b64encode(file.data or b'').decode()}"


def why_failed(ending: Ending) -> str:
    return ending.error or ending.exception().message


class Relay(EventStream):
    def __init__(self, visit: Visit, dialect: Dialect, chunks: Chunks) -> None:
        super().__init__(dialect.headers)
        self._visit, self._dialect, self._chunks = visit, dialect, chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = self._visit
        # ASGI servers raise OSError when the reader has gone.
        with suppress(OSError), visit.backend.quotas.hold(visit.identity.space, "max_watches"):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            last = b"" if scope["method"] == "HEAD" else await self._serve(send) + self._dialect.trailer
            await send({"type": "http.response.body", "body": last})

    async def _serve(self, send: Send) -> bytes:
        """Send the chunks, and give the error that cut them short, if any."""
        visit = self._visit
        try:
            if await visit.while_connected(self._pour(send), _keep_alive(send), self._expiry()):
                return b""
            raise RunwireError("unreachable", "The gateway is closing. Resume to get the rest.")
        except RunwireError as error:
            return _events([self._dialect.error(error.code, error.message)])

    async def _pour(self, send: Send) -> bool:
        async with aclosing(self._chunks):
            async for chunks in self._chunks:
                if chunks:
                    await send({"type": "http.response.body", "body": _events(chunks), "more_body": True})
        return True

    async def _expiry(self) -> None:
        left_s = self._visit.identity.expires_at + GRACE_S - time.time()
        await (asyncio.sleep(left_s) if math.isfinite(left_s) else asyncio.Future())
        raise expired()


async def _keep_alive(send: Send) -> None:
    while True:
        await asyncio.sleep(KEEP_ALIVE_S)
        await send({"type": "http.response.body", "body": b": keep-alive\n\n", "more_body": True})


def _events(chunks: list[Chunk]) -> bytes:
    return b"".join([b"data: %b\n\n" % msgspec.json.encode(chunk) for chunk in chunks])
