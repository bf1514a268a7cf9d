"""Sends the deltas of all of a worker's turns together: one request, one commit and one reply.

A request and its commit cost as much as twenty deltas. So turns that have deltas line up, and the line leaves
as one `WriteMany` when it is long enough, or a few milliseconds after the last one. A lone delta leaves at
once. A turn lines up again only after its reply, so the slower the broker, the more deltas are joined into
one.

A `WriteMany` never waits for a run. A write that the broker did not take at once is sent again alone, as is a
large one. It then waits for its run, follows its space to another node, or gets its refusal, as any request
does, and the other turns go on.
"""

import asyncio
from collections import deque
from collections.abc import Container
from functools import partial
from itertools import count
from typing import Any, Protocol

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
ENOUGH_WRITES = 24
GATHER_S = 0.005
"""A `WriteMany` waits for this many turns, or until this long after the last one left."""
CLUSTER_GATHER_S = 0.015
"""Replaces `GATHER_S` in a cluster, where a commit costs more and each node has only a share of the turns."""


class Writer(Protocol):
    """A turn that has deltas to send. `OperationQueue` describes each member."""

    space: str

    def take_write(self) -> Write | None: ...

    def send_alone(self, batch: Write) -> None: ...

    def send_next(self) -> None: ...


_Writes = list[tuple[Writer, Write]]


class WriteBatcher:
    """Lines up the turns of one connection that have deltas, each at the node that serves its space."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lines: dict[RequestQueue, _NodeLine] = {}

    def add(self, writer: Writer) -> None:
        """Line a turn up. Its deltas are taken only when the request leaves, so that later ones join them."""
        self._line_of(writer).add(writer)

    def hurry(self, writer: Writer) -> None:
        """Have a turn's line wait for no further turns, because something is waiting for its deltas."""
        self._line_of(writer).hurry()

    def reroute(self) -> None:
        """Start over after the map has changed, because a node that has gone will never answer."""
        lines, self._lines = self._lines, {}
        for line in lines.values():
            for writer in line.close():
                self.add(writer)

    def _line_of(self, writer: Writer) -> "_NodeLine":
        node = self._connection.request_queue_for(writer.space)
        if node not in self._lines:
            self._lines[node] = _NodeLine(self._connection, node)
        return self._lines[node]


class _NodeLine:
    """The turns that wait to write to one node, and the requests that are in flight to it."""

    def __init__(self, connection: Connection, node: RequestQueue) -> None:
        self._connection = connection
        self._node = node
        self._waiting: deque[Writer] = deque()
        self._in_flight: dict[int, tuple[PendingRequest, _Writes]] = {}
        self._numbers = count()
        self._due_at = 0.0
        """When the next request leaves even if it has few writes, by the event loop's clock. 0 is at once."""
        self._timer: asyncio.Handle | None = None

    def add(self, writer: Writer) -> None:
        self._waiting.append(writer)
        if len(self._waiting) == 1:
            self._plan()
        elif len(self._waiting) == ENOUGH_WRITES:
            self.hurry()

    def hurry(self) -> None:
        if self._due_at:
            self._due_at = 0.0
            self._plan()

    def close(self) -> deque[Writer]:
        """Have the writes in flight sent alone, and give the turns that still wait."""
        if self._timer:
            self._timer.cancel()
        for request, writes in self._in_flight.values():
            self._connection.abandon(request)
            _settle(writes, left=range(len(writes)))
        return self._waiting

    def _plan(self) -> None:
        if self._timer:
            self._timer.cancel()
        loop = self._connection.loop
        is_due = self._due_at <= loop.time()
        self._timer = loop.call_soon(self._send_all) if is_due else loop.call_at(self._due_at, self._send_all)

    def _send_all(self) -> None:
        connection = self._connection
        while self._waiting:
            self._send_some()
            self._due_at = connection.loop.time() + (CLUSTER_GATHER_S if connection.map.nodes else GATHER_S)
        self._node.flush()  # a busy worker's next pass of the event loop may be many milliseconds away

    def _send_some(self) -> None:
        """Send the writes of the first turns in the line as one request."""
        connection = self._connection
        writes: _Writes = []
        encoded: list[Any] = []
        size = 0
        while self._waiting and size < FULL_BYTES and len(writes) < MAX_WRITES:
            writer = self._waiting.popleft()
            if write := writer.take_write():
                data = wire.pack((writer.space, write))
                if len(data) > LARGE_WRITE_BYTES or connection.closed:
                    writer.send_alone(write)
                else:
                    writes.append((writer, write))
                    encoded.append(Raw(data))
                    size += len(data)
        if writes:
            number = next(self._numbers)
            on_reply = partial(self._on_reply, number)
            request = connection.submit(ANY_NODE, WriteMany(tuple(encoded)), on_reply, on=self._node)
            self._in_flight[number] = request, writes

    def _on_reply(self, number: int, reply: tuple[int, ...] | RunwireError) -> None:
        _, writes = self._in_flight.pop(number)
        _settle(writes, left=range(len(writes)) if isinstance(reply, RunwireError) else set(reply))


def _settle(writes: _Writes, left: Container[int]) -> None:
    """Have the writes whose index is in `left` sent alone. The rest are stored, so their turns go on."""
    for index, (writer, write) in enumerate(writes):
        if index in left:
            writer.send_alone(write)
        else:
            writer.send_next()
