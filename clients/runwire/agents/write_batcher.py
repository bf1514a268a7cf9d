"""Sends the deltas of all of a worker's turns together: one request, one commit and one reply.

Each node has one `WriteMany` in flight at a time. The turns that write meanwhile line up for the next. So no
timer is needed: a lone delta leaves at once, and under load the requests grow to match the broker's pace.

A `WriteMany` never waits for a run. A write that the broker did not take at once is sent again alone, as is a
large one. It then waits for its run, follows its space to another node, or gets its refusal, as any request
does, and the other turns go on.
"""

from collections import defaultdict, deque
from collections.abc import Container
from functools import partial
from typing import Any, NamedTuple, Protocol

from msgspec import Raw

from runwire.transport.connection import ANY_NODE, Connection
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import KIB
from runwire_protocol.worker_commands import MAX_WRITES, Write, WriteMany

LARGE_WRITE_BYTES = 15 * KIB
FULL_BYTES = 48 * KIB
"""Together these keep a `WriteMany` too small to count as an upload, so it never waits behind one."""


class Writer(Protocol):
    """A turn that has deltas to send. `OperationQueue` describes each member."""

    space: str

    def take_write(self) -> Write | None: ...

    def send_alone(self, batch: Write) -> None: ...

    def send_next(self) -> None: ...


class _InFlight(NamedTuple):
    """An unanswered `WriteMany`, and who sent each of its writes."""

    request: PendingRequest
    writes: list[tuple[Writer, Write]]


class WriteBatcher:
    """Gathers the writes of one connection's turns, node by node."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: defaultdict[RequestQueue, deque[Writer]] = defaultdict(deque)
        self._in_flight: dict[RequestQueue, _InFlight] = {}

    def add(self, writer: Writer) -> None:
        """Line a turn up. Its deltas are taken only when the request leaves, so that later ones join them."""
        node = self._connection.request_queue_for(writer.space)
        waiting = self._waiting[node]
        if not waiting and node not in self._in_flight:
            self._connection.loop.call_soon(self._send, node)
        waiting.append(writer)

    def reroute(self) -> None:
        """Start over after the map has changed, because a node that has gone will never answer."""
        in_flight, self._in_flight = self._in_flight, {}
        waiting, self._waiting = self._waiting, defaultdict(deque)
        for request, writes in in_flight.values():
            self._connection.abandon(request)
            _settle(writes, left=range(len(writes)))
        for writers in waiting.values():
            for writer in writers:
                self.add(writer)

    def _send(self, node: RequestQueue) -> None:
        """Send a node the writes of the first turns in its line, unless it has a request in flight."""
        if node in self._in_flight:
            return
        waiting = self._waiting.get(node)
        writes: list[tuple[Writer, Write]] = []
        encoded: list[Any] = []
        size = 0
        while waiting and size < FULL_BYTES and len(writes) < MAX_WRITES:
            writer = waiting.popleft()
            if write := writer.take_write():
                data = wire.pack((writer.space, write))
                if len(data) > LARGE_WRITE_BYTES or self._connection.closed:
                    writer.send_alone(write)
                else:
                    writes.append((writer, write))
                    encoded.append(Raw(data))
                    size += len(data)
        if writes:
            on_reply = partial(self._on_reply, node)
            request = self._connection.submit(ANY_NODE, WriteMany(tuple(encoded)), on_reply, on=node)
            self._in_flight[node] = _InFlight(request, writes)

    def _on_reply(self, node: RequestQueue, reply: tuple[int, ...] | RunwireError) -> None:
        writes = self._in_flight[node].writes
        _settle(writes, left=range(len(writes)) if isinstance(reply, RunwireError) else set(reply))
        del self._in_flight[node]
        self._send(node)


def _settle(writes: list[tuple[Writer, Write]], left: Container[int]) -> None:
    """Have the writes whose index is in `left` sent alone. The others are stored, so their turns go on."""
    for index, (writer, write) in enumerate(writes):
        if index in left:
            writer.send_alone(write)
        else:
            writer.send_next()
