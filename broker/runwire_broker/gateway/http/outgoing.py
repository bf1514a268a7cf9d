"""What the gateway holds for readers that have not taken it yet, and writing that to them in slices.

A server's transport copies whatever it is given. So a large body is given to it a slice at a time, from one
copy that all its readers share. A space that holds too much of them is *full*: it gets no more large replies
or snapshots until it has room, and those of its readers that have stalled are disconnected to make some.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from runwire_broker.gateway.http.connections import abort
from runwire_protocol.limits import KIB, MIB
from runwire_protocol.logs import log

SLICE_BYTES = 64 * KIB
SPACE_BYTES = 64 * MIB
TOTAL_BYTES = 256 * MIB
"""Past this, every space that holds more than the average is full."""
STALLED_S = 2.0
_CHECKS = 4
"""A stall is counted in checks, not by the clock, so that the gateway's own pauses do not count."""


class _Held:
    """One space's bodies, each with its number of readers."""

    def __init__(self) -> None:
        self.size = 0
        self.large: dict[bytes, bytes] = {}
        """To find the copy that is held, given an equal one."""
        self.idle_checks: dict[asyncio.Timeout, int] = {}
        self._readers: Counter[int] = Counter()

    def add(self, body: bytes) -> None:
        self._readers[id(body)] += 1
        if self._readers[id(body)] == 1:
            self.size += len(body)
            if len(body) > SLICE_BYTES:
                self.large.setdefault(body, body)

    def remove(self, body: bytes) -> None:
        self._readers[id(body)] -= 1
        if not self._readers[id(body)]:
            del self._readers[id(body)]
            self.size -= len(body)
            if len(body) > SLICE_BYTES and self.large.get(body) is body:
                del self.large[body]


class Outgoing:
    def __init__(self, full: set[str]) -> None:
        self.full = full
        """The spaces that are full. The connection to the broker pauses their downloads."""
        self._spaces: dict[str, _Held] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def respond(
        self, space: str, response: Response, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if hasattr(response, "body"):
            response.body = self.shared(space, bytes(response.body))
        writer = HttpWriter(self, space, send)
        with suppress(ConnectionAbortedError):
            await response(scope, receive, writer)
        if writer.cut_short:
            await abort(scope)

    def shared(self, space: str, body: bytes) -> bytes:
        """The copy of `body` that is being written to another reader, if there is one."""
        return self._spaces[space].large.get(body, body) if space in self._spaces else body

    async def write(
        self, space: str, pieces: Sequence[bytes], send: Callable[[bytes], Awaitable[None]]
    ) -> bool:
        """Send `pieces` in slices. False means that the reader has stalled, and must be dropped."""
        held, patience = self._spaces.setdefault(space, _Held()), asyncio.timeout(None)
        held.idle_checks[patience] = 0
        for piece in pieces:
            held.add(piece)
        self._find_full()
        try:
            async with patience:
                for data in _slices(pieces):
                    await send(data)
                    held.idle_checks[patience] = 0
                    await asyncio.sleep(0)  # `send` never waits for a reader that is fast, or has just left
            return True
        except TimeoutError:
            return False
        finally:
            for piece in pieces:
                held.remove(piece)
            del held.idle_checks[patience]
            del patience  # it holds the task, which may come to hold this frame by an exception
            if not held.idle_checks:
                del self._spaces[space]
            self._find_full()

    def _find_full(self) -> None:
        total = sum(held.size for held in self._spaces.values())
        most = SPACE_BYTES if total < TOTAL_BYTES else min(SPACE_BYTES, total // len(self._spaces))
        self.full.clear()
        self.full.update(space for space, held in self._spaces.items() if held.size >= most)
        if self.full and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(STALLED_S / _CHECKS, self._drop_stalled)

    def _drop_stalled(self) -> None:
        self._timer = None
        for space in self.full:
            idle_checks = self._spaces[space].idle_checks
            for patience in idle_checks:
                idle_checks[patience] += 1
            stalled = [
                each for each, checks in idle_checks.items() if checks > _CHECKS and not each.expired()
            ]
            for patience in stalled:
                patience.reschedule(0)
            if stalled:
                log.warning("stalled_readers_dropped", space=space, readers=len(stalled))
        self._find_full()


class Writer:
    """Writes to one reader, one thing at a time. `send` takes some bytes, and whether more follow."""

    def __init__(
        self, outgoing: Outgoing, space: str, send: Callable[[bytes, bool], Awaitable[None]]
    ) -> None:
        self._outgoing, self.space, self._send_bytes = outgoing, space, send
        self._lock = asyncio.Lock()
        self.cut_short = False

    async def write(self, pieces: Sequence[bytes], *, more: bool) -> None:
        async with self._lock:
            if self.cut_short:  # whatever followed would be read as the rest of it
                raise ConnectionAbortedError
            if sum(map(len, pieces)) <= SLICE_BYTES:
                await self._send_bytes(b"".join(pieces), more)
                return
            self.cut_short = True
            if not await self._outgoing.write(self.space, pieces, lambda data: self._send_bytes(data, True)):
                raise ConnectionAbortedError
            self.cut_short = False
            if not more:
                await self._send_bytes(b"", False)


class HttpWriter(Writer):
    """An ASGI `send` that writes the body in slices."""

    def __init__(self, outgoing: Outgoing, space: str, send: Send) -> None:
        def send_body(body: bytes, more: bool) -> Awaitable[None]:
            return send({"type": "http.response.body", "body": body, "more_body": more})

        super().__init__(outgoing, space, send_body)
        self._send = send

    async def __call__(self, message: Message) -> None:
        if body := message.get("body"):
            await self.write([bytes(body)], more=message.get("more_body", False))
        elif not self.cut_short:
            await self._send(message)


def _slices(pieces: Sequence[bytes]) -> Iterator[bytes]:
    data = b""
    for piece in pieces:
        start = 0
        while start < len(piece):
            end = start + SLICE_BYTES - len(data)
            data, start = data + piece[start:end], end
            if len(data) == SLICE_BYTES:
                yield data
                data = b""
    if data:
        yield data
