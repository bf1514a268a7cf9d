"""Reading the change log from every node, under a lease, and sending acknowledgements behind the reader."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from runwire.transport.connection import ANY_NODE, TICK_S, Connection, closed_error
from runwire.transport.request_queue import RequestQueue
from runwire_protocol import admin_commands as a
from runwire_protocol.changes import ChangeKind, LogEntry
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import new_id

CLOSE_S = 2
"""How long closing waits for a broker that is away. What it has not stored by then comes again."""

ACK_S = 1
"""How long `ack` waits for its commit. A node that is away must not hold up the entries of the others."""

RENEWALS_PER_LEASE = 4


class _NodeFeed:
    """The entries that one node has given, and that have not been handed on yet."""

    task: asyncio.Task[None]

    def __init__(self) -> None:
        self.entries: deque[LogEntry] = deque()
        self.consumer = ""
        self.leased_until = 0.0
        """After this time of the event loop, the node may have given these entries' spaces to another."""
        self.emptied = asyncio.Event()
        self.acked: dict[str, int] = {}
        """By space, the acknowledged positions that the node may not have known of when it gave entries."""


class ChangeReader:
    """One process's use of a consumer's name. It asks a node for more when it has handed on all it had."""

    def __init__(
        self, connection: Connection, name: str, kinds: tuple[ChangeKind, ...] | None, *, paced: bool = False
    ) -> None:
        self._connection = connection
        self._name = name
        self._read = a.ReadChanges("", new_id(), kinds=kinds, paced=paced)
        self._feeds: dict[RequestQueue, _NodeFeed] = {}
        self._arrived = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._acks_on_their_way: dict[str, asyncio.Future[None]] = {}
        self._later_acks: dict[str, a.AckChanges] = {}
        """For each space whose acknowledgement is on its way, the one that is to follow it."""
        self._closing: asyncio.Task[None] | None = None

    async def entries(self) -> AsyncGenerator[tuple[str, LogEntry], None]:
        """Give each entry with the id of the consumer, which `ack` takes. The nodes go in rotation."""
        self._follow_map()
        while not self._closing:
            self._arrived.clear()
            for feed in self._ready_feeds():
                entry = feed.entries.popleft()
                if not feed.entries:
                    feed.emptied.set()
                self._arrived.set()
                if entry.position > feed.acked.get(entry.space, 0):
                    yield feed.consumer, entry
                else:  # the first acknowledgement has freed the space for others, or else was ignored
                    self._start_ack(feed.consumer, entry.space, entry.position)
            await self._arrived.wait()
        raise closed_error()

    def _ready_feeds(self) -> Iterator[_NodeFeed]:
        for feed in list(self._feeds.values()):
            if feed.task.done() and not feed.task.cancelled():
                feed.task.result()
            if feed.entries and self._connection.loop.time() < feed.leased_until:
                yield feed

    def _follow_map(self) -> None:
        """Keep a feed for each node of the map. A departed node's entries come again from the next owner."""
        self._timer = self._connection.loop.call_later(TICK_S, self._follow_map)
        nodes = self._connection.nodes
        for node in [node for node in self._feeds if node not in nodes]:
            self._end_feed(self._feeds.pop(node))
        for node in nodes:
            if node not in self._feeds:
                feed = self._feeds[node] = _NodeFeed()
                feed.task = asyncio.create_task(self._keep_reading(node, feed))
                feed.task.add_done_callback(lambda _: self._arrived.set())

    @staticmethod
    def _end_feed(feed: _NodeFeed) -> None:
        feed.task.cancel()
        feed.entries.clear()

    async def _keep_reading(self, node: RequestQueue, feed: _NodeFeed) -> None:
        while True:
            adding = a.AddConsumer(self._name)
            feed.consumer = await self._connection.request(a.CONSUMERS_SPACE, adding, patient=True)
            try:
                await self._read_as_consumer(node, feed)
            except RunwireError as error:
                if error.code != "not_found":
                    raise
                feed.entries.clear()

    async def _read_as_consumer(self, node: RequestQueue, feed: _NodeFeed) -> None:
        mark = ""
        while True:
            asked_at = self._connection.loop.time()
            if not feed.entries:
                feed.acked = {
                    space: at for space, at in feed.acked.items() if space in self._acks_on_their_way
                }
            read = replace(self._read, consumer=feed.consumer, after=mark, only_renew=bool(feed.entries))
            batch = await self._connection.request(ANY_NODE, read, patient=True, on=node)
            mark = batch.mark
            if not batch.continues:
                feed.entries.clear()
            feed.entries += batch.entries
            feed.leased_until = asked_at + batch.lease_s
            if feed.entries:
                feed.emptied.clear()
                self._arrived.set()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(asked_at + batch.lease_s / RENEWALS_PER_LEASE):
                        await feed.emptied.wait()

    # Acknowledging

    async def ack(self, consumer: str, space: str, position: int) -> None:
        """Acknowledge a space's entries through `position`.

        While more entries are in hand, this does not wait for the commit, or a consumer could never read
        faster than the disk syncs.
        """
        self._start_ack(consumer, space, position)
        if any(feed.entries for feed in self._feeds.values()):
            await asyncio.sleep(0)
        else:
            await asyncio.wait([self._acks_on_their_way[space]], timeout=ACK_S)

    def _start_ack(self, consumer: str, space: str, position: int) -> None:
        for feed in self._feeds.values():
            feed.acked[space] = max(position, feed.acked.get(space, 0))
        later = self._later_acks.get(space)
        if not later or later.position < position:
            self._later_acks[space] = a.AckChanges(consumer, self._read.reader, position)
        if space not in self._acks_on_their_way:
            self._send_ack(space, self._connection.loop.create_future())

    def _send_ack(self, space: str, all_stored: asyncio.Future[None]) -> None:
        self._connection.submit(space, self._later_acks.pop(space), partial(self._on_acked, space))
        self._acks_on_their_way[space] = all_stored

    def _on_acked(self, space: str, error: RunwireError | None) -> None:
        all_stored = self._acks_on_their_way.pop(space)
        if space in self._later_acks and not error:  # after an error, the entries only come again
            self._send_ack(space, all_stored)
        else:
            all_stored.set_result(None)

    # Closing

    async def close(self) -> None:
        """Stop reading, wait for the acknowledgements, and free the reader's spaces for others."""
        self._closing = self._closing or asyncio.create_task(self._leave())
        await asyncio.shield(self._closing)

    async def _leave(self) -> None:
        if self._timer:
            self._timer.cancel()
        for feed in self._feeds.values():
            self._end_feed(feed)
        self._arrived.set()
        request = partial(self._connection.request, ANY_NODE)
        stops = [(node, feed.consumer) for node, feed in self._feeds.items() if feed.consumer]
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_S):
                if self._acks_on_their_way:
                    await asyncio.wait(self._acks_on_their_way.values())
                leaving = (request(a.StopReading(id, self._read.reader), on=node) for node, id in stops)
                await asyncio.gather(*leaving, return_exceptions=True)
