"""Receiving a request's body, within its size, its time and its space's part of the gateway's memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from starlette.requests import Request

from runwire import RunwireError
from runwire.windows import SMALL_BYTES
from runwire_broker.gateway.parsing import check_body_size, largest_body
from runwire_broker.gateway.shares import Shares
from runwire_protocol.limits import KIB, Limits

COPIES = 3
"""How many times its size a body takes, as it is parsed, sent to the broker, and decoded and stored there."""
PROGRESS_BYTES, PROGRESS_S = 64 * KIB, 20
"""A body must end, or grow by this much, in this time."""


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
