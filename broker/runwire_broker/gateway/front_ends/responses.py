"""The responses that are streamed to front ends: chunks as server-sent events, and one long JSON value."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, aclosing, suppress
from typing import NamedTuple

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire import RunwireError
from runwire_broker.gateway.auth.identity import expired_error
from runwire_broker.gateway.front_ends.chunks import Chunk, Chunks, Fragments
from runwire_broker.gateway.http.outgoing import HttpWriter
from runwire_broker.gateway.http.replies import JSON_HEADERS
from runwire_broker.gateway.http.sse import DATA_START, EVENT_END, EventStream, data_events
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.limits import KIB

KEEP_ALIVE_S = 10.0
"""How often a stream gets an SSE comment, so that proxies do not close it as idle."""
WRITE_BYTES = 32 * KIB
"""Small fragments are joined into writes of this size."""
GRACE_S = 3600
"""How long a stream stays open after its token has expired, since front ends cannot renew one in a stream."""


class StreamFormat(NamedTuple):
    """What differs between the event streams of two front ends' protocols."""

    error: Callable[[str, str], Chunk]
    """Makes the chunk that reports an error, from a code and a message."""
    headers: dict[str, str]
    trailer: bytes
    """The bytes with which every stream ends."""


class ChunkStream(EventStream):
    """A response that sends each chunk as one server-sent event, and ends with an error chunk if it fails."""

    def __init__(self, context: RequestContext, stream_format: StreamFormat, chunks: Chunks) -> None:
        super().__init__(stream_format.headers)
        self._context = context
        self._format = stream_format
        self._chunks = chunks
        self._is_in_event = False
        """Whether a large event is half written, so that nothing else may be written."""

    def open(self) -> AbstractContextManager[None]:
        return self._context.backend.quotas.hold_watch(self._context.identity.space)

    async def write_events(self, writer: HttpWriter) -> bytes:
        try:
            work = (
                self._write_chunks(writer),
                self._keep_alive(writer),
                self._expire(),
                self._context.keep_checking(),
            )
            if await self._context.while_connected(*work):
                return self._format.trailer
            raise RunwireError("unreachable", "The gateway is closing. Resume to get the rest.")
        except RunwireError as error:
            end_of_event = EVENT_END if self._is_in_event else b""
            error_event = data_events([self._format.error(error.code, error.message)])
            return end_of_event + error_event + self._format.trailer

    async def _write_chunks(self, writer: HttpWriter) -> bool:
        """Write all the chunks. Return True, since `while_connected` returns None if it was interrupted."""
        async with aclosing(self._chunks):
            async for chunks in self._chunks:
                if not isinstance(chunks, list):
                    await self._write_large_event(writer, chunks)
                elif chunks:
                    events = data_events(chunks)
                    if not writer.write_now(events):
                        await _write(writer, events)
                    del events
                del chunks  # or a large value would stay until the next one comes
        return True

    async def _write_large_event(self, send: Send, fragments: Fragments) -> None:
        """Write one chunk that comes in fragments."""
        async with aclosing(_joined(fragments, DATA_START, EVENT_END)) as bodies:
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

    async def _expire(self) -> None:
        """Raise `unauthorized` when the caller's token has been expired for `GRACE_S`."""
        while (left_s := self._context.identity.expires_at + GRACE_S - time.time()) > 0:
            await (asyncio.sleep(left_s) if math.isfinite(left_s) else asyncio.Future())
        raise expired_error()


class JsonStream(Response):
    """A JSON reply that is made as fast as it is read. An error after the first write cuts it short."""

    media_type = "application/json"

    def __init__(self, context: RequestContext, fragments: Fragments) -> None:
        self.init_headers(JSON_HEADERS)
        self._context = context
        self._fragments = fragments

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(_joined(self._fragments)) as bodies:
            body = await anext(bodies)
            with suppress(OSError):
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                if scope["method"] != "HEAD":
                    writing = self._write_all(send, body, bodies)
                    del body
                    with suppress(RunwireError):
                        await self._context.while_connected(writing, self._context.keep_checking())
                await send({"type": "http.response.body"})

    async def _write_all(self, send: Send, body: bytes, later: Fragments) -> None:
        while body:
            await _write(send, body)
            del body
            body = await anext(later, b"")


def _write(send: Send, body: bytes) -> Awaitable[None]:
    return send({"type": "http.response.body", "body": body, "more_body": True})


async def _joined(fragments: Fragments, start: bytes = b"", end: bytes = b"") -> Fragments:
    """Join small fragments into writes of at least `WRITE_BYTES`, between `start` and `end`."""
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
