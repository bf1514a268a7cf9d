"""Sending a front end its chunks, as server-sent events."""

import asyncio
import base64
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire import File, RunwireError
from runwire_broker.gateway.auth.tokens import expired
from runwire_broker.gateway.http.replies import JSON_HEADERS
from runwire_broker.gateway.request_context import Visit
from runwire_broker.gateway.routes.sse import EventStream
from runwire_protocol.errors import Ending
from runwire_protocol.limits import KIB

KEEP_ALIVE_S = 10.0
WRITE_BYTES = 32 * KIB
"""Small fragments are joined into writes of this size."""
GRACE_S = 3600
"""How long an answer goes on after its token has expired. These clients cannot renew one in a stream."""

Chunk = dict[str, Any]
Fragments = AsyncGenerator[bytes, None]
"""One JSON value that is too large to hold, a fragment at a time.

A space's budget in `Outgoing` counts only what is being written. So a fragment has all that was loaded for
it, and nothing holds it while the next one waits its turn.
"""
Chunks = AsyncGenerator[list[Chunk] | Fragments, None]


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
        self._is_in_event = False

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
            if await visit.while_connected(self._pour(send), self._keep_alive(send), self._expiry()):
                return b""
            raise RunwireError("unreachable", "The gateway is closing. Resume to get the rest.")
        except RunwireError as error:
            end_of_event = b"\n\n" if self._is_in_event else b""
            return end_of_event + _events([self._dialect.error(error.code, error.message)])

    async def _pour(self, send: Send) -> bool:
        async with aclosing(self._chunks):
            async for chunks in self._chunks:
                if not isinstance(chunks, list):
                    await self._send_event(send, chunks)
                elif chunks:
                    await _write(send, _events(chunks))
                del chunks  # or a large value would stay until the next one comes
        return True

    async def _send_event(self, send: Send, fragments: Fragments) -> None:
        async with aclosing(_joined(fragments, b"data: ", b"\n\n")) as bodies:
            async for body in bodies:
                self._is_in_event = True
                await _write(send, body)
                del body
        self._is_in_event = False

    async def _keep_alive(self, send: Send) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_S)
            if not self._is_in_event:
                await _write(send, b": keep-alive\n\n")

    async def _expiry(self) -> None:
        left_s = self._visit.identity.expires_at + GRACE_S - time.time()
        await (asyncio.sleep(left_s) if math.isfinite(left_s) else asyncio.Future())
        raise expired()


class JsonStream(Response):
    """A JSON reply that is made as fast as it is read. An error after the first write cuts it short."""

    media_type = "application/json"

    def __init__(self, visit: Visit, fragments: Fragments) -> None:
        self.init_headers(JSON_HEADERS)
        self._request, self._fragments = visit.request, fragments

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(_joined(self._fragments)) as bodies:
            body = await anext(bodies)
            with suppress(OSError):
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                with suppress(RunwireError):
                    while body and scope["method"] != "HEAD" and not await self._request.is_disconnected():
                        await _write(send, body)
                        del body
                        body = await anext(bodies, b"")
                await send({"type": "http.response.body"})


def _write(send: Send, body: bytes) -> Awaitable[None]:
    return send({"type": "http.response.body", "body": body, "more_body": True})


async def _joined(fragments: Fragments, start: bytes = b"", end: bytes = b"") -> Fragments:
    held = start
    async with aclosing(fragments):
        async for fragment in fragments:
            held += fragment
            del fragment
            if len(held) >= WRITE_BYTES:
                yield held
                held = b""
                await asyncio.sleep(0)  # a fast reader never makes `send` wait, and others need the loop
    if held or end:
        yield held + end


def _events(chunks: list[Chunk]) -> bytes:
    return b"".join([b"data: %b\n\n" % msgspec.json.encode(chunk) for chunk in chunks])
