"""Receiving a request's body, within its size, its time and its space's part of the gateway's memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from runwire import RunwireError
from runwire.transport.flow_control import SMALL_BYTES
from runwire_broker.gateway.http.parsing import check_body_size, largest_body
from runwire_broker.gateway.limits.shares import Shares
from runwire_protocol.limits import KIB, Limits

COPIES = 3
"""How many times its size a body takes, as it is parsed, sent to the broker, and decoded and stored there."""
PROGRESS_BYTES, PROGRESS_S = 64 * KIB, 20
"""A body must end, or grow by this much, in this time."""
DISCARD_S = 10
"""How long the rest of a refused body is read, before its connection is closed."""


class Stalled(RunwireError):
    def __init__(self) -> None:
        pace = f"less than {PROGRESS_BYTES:,} bytes in {PROGRESS_S:g} s"
        super().__init__("invalid", f"The body came too slowly: {pace}. Send it again.")


class Intake(ExitStack):
    """One request's body. The memory that it has taken is given back when the `with` ends."""

    def __init__(self, memory: Shares, space: str, limits: Limits) -> None:
        super().__init__()
        self._memory, self._space, self._limits = memory, space, limits
        self._room = SMALL_BYTES  # this much never waits: the server has read it already

    async def receive(self, request: Request, kind: Any) -> bytearray:
        declared = int(request.headers.get("content-length", 0))
        check_body_size(declared, kind, self._limits)
        await self._make_room(declared)
        body, chunks = bytearray(), request.stream()
        while await _extend(body, chunks):
            if len(body) > self._room:  # it has not said how long it is
                check_body_size(len(body), kind, self._limits)
                await self._make_room(min(2 * len(body), largest_body(kind, self._limits)))
        return body

    async def reserve(self, size: int) -> None:
        """Count more bytes as part of the body, such as a stored file that it names."""
        await self._make_room(self._room + size)

    async def _make_room(self, size: int) -> None:
        """Only a body that holds nothing yet waits, or several could wait for each other."""
        if size > self._room:
            if self._room == SMALL_BYTES:
                await self._memory.wait(self._space, COPIES * size)
            self.close()
            self.enter_context(self._memory.hold(self._space, COPIES * size))
            self._room = size


def discarding_the_rest(scope: Scope, receive: Receive, send: Send) -> tuple[Receive, Send]:
    """Keep a connection that closes after its reply open until its body has come.

    Closed with bytes unread it is reset, and a caller that is still sending, such as urllib or nginx, would
    get that in place of the refusal.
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
    """Add `PROGRESS_BYTES` or more to a body in time, and say whether it goes on."""
    goal = len(body) + PROGRESS_BYTES
    try:
        async with asyncio.timeout(PROGRESS_S):
            async for chunk in chunks:
                body += chunk
                if len(body) >= goal:
                    return True
    except TimeoutError:
        raise Stalled from None
    return False
