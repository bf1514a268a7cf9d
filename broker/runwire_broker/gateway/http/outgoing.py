"""Writing large bodies to readers in slices, and limiting the memory that unread bodies take.

A server's transport copies whatever it is given. So a large body is given to it a slice at a time, from one
copy that all its readers share. A space that holds too many bytes of such bodies is *full*. It gets no more
large replies or snapshots until it has room, and its stalled readers are disconnected to make some.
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
"""The most that is given to a transport at once. A body that is no larger is written directly."""
SPACE_BYTES = 64 * MIB
"""A space is full when the bodies that are being written to its readers reach this size."""
TOTAL_BYTES = 256 * MIB
"""When all spaces' bodies together reach this size, each space that holds the average or more is full."""
STALLED_S = 2.0
"""A reader in a full space is dropped when it has taken nothing for this long."""
_STALL_CHECKS = 4
"""How many checks make up `STALLED_S`. Checks are counted, not time, so the gateway's pauses do not count."""


class _HeldBodies:
    """The bodies that are being written to one space's readers. A body that readers share counts once."""

    def __init__(self) -> None:
        self.size = 0
        self.large: dict[bytes, bytes] = {}
        """The bodies larger than a slice. Each is its own key, so an equal body finds the copy held here."""
        self.idle_checks: dict[asyncio.Timeout, int] = {}
        """For each write under way, by its timeout, how many stall checks it has had since its last slice."""
        self._readers: Counter[int] = Counter()
        """How many readers each body has, by the body's `id`."""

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


class OutgoingBodies:
    """Accounts for the large bodies that a gateway is writing, and decides which spaces are full."""

    def __init__(self, full_spaces: set[str]) -> None:
        self.full_spaces = full_spaces
        """The spaces that are full. The connection to the broker pauses their downloads."""
        self._spaces: dict[str, _HeldBodies] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def respond(
        self, space: str, response: Response, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Send an HTTP response with its body in slices, and drop the connection if its reader stalls."""
        if hasattr(response, "body"):
            response.body = self.shared(space, bytes(response.body))
        writer = HttpWriter(self, space, send)
        with suppress(ConnectionAbortedError):
            await response(scope, receive, writer)
        if writer.cut_short:
            await abort(scope)

    def shared(self, space: str, body: bytes) -> bytes:
        """Return an equal body that is already being written to another reader, or else `body` itself."""
        return self._spaces[space].large.get(body, body) if space in self._spaces else body

    async def write(
        self, space: str, segments: Sequence[bytes], send: Callable[[bytes], Awaitable[None]]
    ) -> bool:
        """Send byte strings in slices. Return False if the reader has stalled and must be dropped."""
        held = self._spaces.setdefault(space, _HeldBodies())
        deadline = asyncio.timeout(None)  # `_drop_stalled` sets it
        held.idle_checks[deadline] = 0
        for segment in segments:
            held.add(segment)
        self._update_full_spaces()
        try:
            async with deadline:
                for data in _slices(segments):
                    await send(data)
                    held.idle_checks[deadline] = 0
                    await asyncio.sleep(0)  # let others run: `send` never waits if the reader is fast or gone
            return True
        except TimeoutError:
            return False
        finally:
            for segment in segments:
                held.remove(segment)
            del held.idle_checks[deadline]
            del deadline  # or it, its task and an exception's traceback would form a reference cycle
            if not held.idle_checks:
                del self._spaces[space]
            self._update_full_spaces()

    def _update_full_spaces(self) -> None:
        """Work out which spaces are full, and start checking for stalled readers if any is."""
        total = sum(held.size for held in self._spaces.values())
        most = SPACE_BYTES if total < TOTAL_BYTES else min(SPACE_BYTES, total // len(self._spaces))
        self.full_spaces.clear()
        self.full_spaces.update(space for space, held in self._spaces.items() if held.size >= most)
        if self.full_spaces and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(STALLED_S / _STALL_CHECKS, self._drop_stalled)

    def _drop_stalled(self) -> None:
        """Check the full spaces' writes once, and end those that have been idle for too many checks."""
        self._timer = None
        for space in self.full_spaces:
            idle_checks = self._spaces[space].idle_checks
            for deadline in idle_checks:
                idle_checks[deadline] += 1
            stalled = [
                each for each, checks in idle_checks.items() if checks > _STALL_CHECKS and not each.expired()
            ]
            for deadline in stalled:
                deadline.reschedule(0)
            if stalled:
                log.warning("stalled_readers_dropped", space=space, readers=len(stalled))
        self._update_full_spaces()


class SlicedWriter:
    """Writes to one reader, one write at a time, and in slices if it is large.

    `send` takes some bytes, and whether more of the same body or WebSocket message follow.
    """

    def __init__(
        self, outgoing: OutgoingBodies, space: str, send: Callable[[bytes, bool], Awaitable[None]]
    ) -> None:
        self._outgoing = outgoing
        self.space = space
        self._send_bytes = send
        self.send_now: Callable[[bytes], bool] | None = None
        """The server's way to send a chunk or a whole message by a plain call. Only our server has one."""
        self._lock = asyncio.Lock()
        self.cut_short = False
        """Whether a write in slices has begun and not finished. If it never does, the connection is unusable.
        """

    def write_now(self, data: bytes) -> bool:
        """Write a few bytes if nothing has to be waited for. If it returns False, use `write`."""
        if not self.send_now or len(data) > SLICE_BYTES or self.cut_short or self._lock.locked():
            return False
        return self.send_now(data)

    async def write(self, segments: Sequence[bytes], *, more: bool) -> None:
        """Write byte strings one after another. Raise `ConnectionAbortedError` if the reader is dropped."""
        async with self._lock:
            if self.cut_short:  # more bytes would be read as the rest of the unfinished write
                raise ConnectionAbortedError
            if sum(map(len, segments)) <= SLICE_BYTES:
                await self._send_bytes(b"".join(segments), more)
                return
            self.cut_short = True
            if not await self._outgoing.write(
                self.space, segments, lambda data: self._send_bytes(data, True)
            ):
                raise ConnectionAbortedError
            self.cut_short = False
            if not more:
                await self._send_bytes(b"", False)


class HttpWriter(SlicedWriter):
    """An ASGI `send` that writes the body in slices."""

    def __init__(self, outgoing: OutgoingBodies, space: str, send: Send) -> None:
        def send_body(body: bytes, more: bool) -> Awaitable[None]:
            return send({"type": "http.response.body", "body": body, "more_body": more})

        super().__init__(outgoing, space, send_body)
        self._send = send

    async def __call__(self, message: Message) -> None:
        if body := message.get("body"):
            await self.write([bytes(body)], more=message.get("more_body", False))
        elif not self.cut_short:
            await self._send(message)


def _slices(segments: Sequence[bytes]) -> Iterator[bytes]:
    """Yield the concatenation of `segments` in slices of `SLICE_BYTES`, without ever building all of it."""
    data = b""
    for segment in segments:
        start = 0
        while start < len(segment):
            end = start + SLICE_BYTES - len(data)
            data += segment[start:end]
            start = end
            if len(data) == SLICE_BYTES:
                yield data
                data = b""
    if data:
        yield data
