"""Receiving a request's body within three limits: its size, its pace, and its space's share of memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from runwire import RunwireError
from runwire.internal import SMALL_BYTES
from runwire_broker.gateway.http.parsing import check_body_size, largest_body
from runwire_broker.gateway.limits.shares import Shares
from runwire_protocol.limits import KIB, Limits

COPIES = 3
"""How many times its own size a body takes in memory, as it is parsed, sent to the broker and stored."""
PROGRESS_BYTES = 64 * KIB
PROGRESS_S = 20
"""A body must end, or grow by `PROGRESS_BYTES`, within this time."""
DISCARD_S = 10
"""How long the rest of a refused body is read, before its connection is closed."""


class BodyTooSlow(RunwireError):
    """The error for a body that arrives too slowly. It gets the status 408."""

    def __init__(self) -> None:
        pace = f"less than {PROGRESS_BYTES:,} bytes in {PROGRESS_S:g} s"
        super().__init__("invalid", f"The body came too slowly: {pace}. Send it again.")


class BodyReader(ExitStack):
    """Receives one request's body, and holds memory for it from its space's share until the `with` ends."""

    def __init__(self, memory: Shares, space: str, limits: Limits) -> None:
        super().__init__()
        self._memory = memory
        self._space = space
        self._limits = limits
        self._room_bytes = SMALL_BYTES
        """How large the body may grow before more memory must be held for it.

        Up to `SMALL_BYTES` none is held, since the server reads that much whether or not it is asked to.
        """

    async def receive(self, request: Request, kind: Any) -> bytearray:
        """Read the whole of a body that is meant for the struct `kind`."""
        declared = int(request.headers.get("content-length", 0))
        check_body_size(declared, kind, self._limits)
        await self._make_room(declared)
        body = bytearray()
        chunks = request.stream()
        while await _extend(body, chunks):
            if len(body) > self._room_bytes:  # the request has declared no length
                check_body_size(len(body), kind, self._limits)
                await self._make_room(min(2 * len(body), largest_body(kind, self._limits)))
        return body

    async def reserve(self, size: int) -> None:
        """Count more bytes as part of the body, such as a stored file that it names."""
        await self._make_room(self._room_bytes + size)

    async def _make_room(self, size: int) -> None:
        """Hold enough memory for a body of `size` bytes, or raise `limit_reached`.

        Only a body that holds no memory yet waits for some, or several bodies could wait for each other.
        """
        if size > self._room_bytes:
            if self._room_bytes == SMALL_BYTES:
                await self._memory.wait(self._space, COPIES * size)
            self.close()
            self.enter_context(self._memory.hold(self._space, COPIES * size))
            self._room_bytes = size


def draining_unread_body(scope: Scope, receive: Receive, send: Send) -> tuple[Receive, Send]:
    """Wrap `receive` and `send` so that a connection does not close before its request's body has come.

    A connection that is closed with bytes unread is reset. A caller that is still sending, such as urllib or
    nginx, would then see the reset and not the refusal.
    """
    closes = (
        scope.get("http_version") == "1.0" or Headers(scope=scope).get("connection", "").lower() == "close"
    )
    if not closes or scope["type"] != "http":
        return receive, send
    is_unread = True

    async def receive_body() -> Message:
        nonlocal is_unread
        message = await receive()
        is_unread = message.get("more_body", False)
        return message

    async def send_reply(message: Message) -> None:
        if is_unread and message["type"] == "http.response.body" and not message.get("more_body"):
            await send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(DISCARD_S):
                    while is_unread:
                        await receive_body()
            message = {"type": "http.response.body"}
        await send(message)

    return receive_body, send_reply


async def _extend(body: bytearray, chunks: AsyncIterator[bytes]) -> bool:
    """Read at least `PROGRESS_BYTES` more of a body, or raise `BodyTooSlow`. Return False at its end."""
    goal = len(body) + PROGRESS_BYTES
    try:
        async with asyncio.timeout(PROGRESS_S):
            async for chunk in chunks:
                body += chunk
                if len(body) >= goal:
                    return True
    except TimeoutError:
        raise BodyTooSlow from None
    return False
