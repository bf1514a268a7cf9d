"""The topics that one connection follows, each at the node that serves its space."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from runwire.sync.follower import Follower, Listener
from runwire.sync.receiver import Receiver
from runwire.transport.connection import ANY_NODE, Connection, closed_error
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.commands import GetHeads, Sync
from runwire_protocol.ids import root_of
from runwire_protocol.topics import kind_of
from runwire_protocol.worker_commands import Push, ResultReady


class Followed(NamedTuple):
    space: str
    follower: Follower
    receiver: Receiver


class Subscriptions:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.clock_offset = 0.0
        self.acknowledged = 0
        self.awaited: dict[ResultReady, list[asyncio.Event]] = {}
        self._waiting: dict[tuple[str, str], dict[Callable[[], None], None]] = {}
        self._followed: dict[bytes, Followed] = {}
        self._syncs: dict[bytes, PendingRequest] = {}
        self._receivers: dict[RequestQueue, Receiver] = {}
        connection.on_acknowledged, connection.on_push = self._on_acknowledged, self._on_push
        connection.on_rerouted = self._on_rerouted

    async def greet(self, *, patient: bool = False) -> None:
        await self.connection.greet(patient=patient)
        asked_at = time.time()
        self._set_clock(asked_at, (await self.connection.request(ANY_NODE, GetHeads(), patient=patient)).now)

    def close(self) -> None:
        self.connection.close()
        for receiver in self._receivers.values():
            receiver.close()
        for followed in list(self._followed.values()):
            followed.follower.end(closed_error())

    def is_live(self, space: str) -> bool:
        connection = self.connection
        if connection.closed or (connection.map.owners and not connection.map.owner_of(space)):
            return False
        receiver = self._receivers.get(connection.line_to(space))
        return receiver is None or receiver.live

    def follow(self, space: str, topic: str, listener: Listener) -> Follower:
        """Views of one topic share a follower."""
        if self.connection.closed:
            raise closed_error()
        prefix = wire.prefix(space, topic)
        if prefix in self._followed and self._followed[prefix].follower.error:
            self._forget(prefix)
        if prefix not in self._followed:
            new = Follower(topic, partial(self._sync, prefix))
            self._place(space, new, heard_at=self.connection.loop.time())
        follower = self._followed[prefix].follower
        follower.listeners.append(listener)
        return follower

    def unfollow(self, space: str, follower: Follower, listener: Listener) -> None:
        follower.listeners.remove(listener)
        prefix = wire.prefix(space, follower.topic)
        if not follower.listeners and (known := self._followed.get(prefix)) and known.follower is follower:
            self._forget(prefix)

    @contextmanager
    def after_commands(self, space: str, topic: str, callback: Callable[[], None]) -> Iterator[None]:
        """Call back whenever a command of this client's is acknowledged that may have changed `topic`."""
        callbacks = self._waiting.setdefault(key := (space, _reach(topic)), {})
        callbacks[own := partial(callback)] = None
        try:
            yield
        finally:
            del callbacks[own]
            if not callbacks:
                del self._waiting[key]

    def _place(self, space: str, follower: Follower, heard_at: float) -> None:
        if (line := self.connection.line_to(space)) not in self._receivers:
            self._receivers[line] = Receiver(self.connection, line, self._set_clock)
        self._followed[wire.prefix(space, follower.topic)] = Followed(space, follower, self._receivers[line])
        self._receivers[line].add(space, follower, heard_at)

    def _sync(self, prefix: bytes, sync: Sync) -> None:
        space, follower, _ = self._followed[prefix]
        self._syncs[prefix] = self.connection.submit(space, sync, follower.synced)

    def _forget(self, prefix: bytes) -> None:
        self.connection.abandon(self._syncs.pop(prefix, None))
        _, follower, receiver = self._followed.pop(prefix)
        receiver.remove(prefix)
        follower.end(closed_error())

    def _set_clock(self, asked_at: float, brokers_time: float) -> None:
        self.clock_offset = brokers_time - (asked_at + time.time()) / 2

    def _on_rerouted(self) -> None:
        for prefix, (space, follower, receiver) in list(self._followed.items()):
            if receiver is not self._receivers.get(self.connection.line_to(space)):
                receiver.remove(prefix)
                self._place(space, follower, receiver.heard_at)
        for line in [line for line in self._receivers if line not in self.connection.lines.values()]:
            self._receivers.pop(line).close()
        for followed in list(self._followed.values()):
            followed.follower.tell(None, 0)

    def _on_acknowledged(self, space: str, topic: str) -> None:
        self.acknowledged += 1
        if self._followed and (known := self._followed.get(wire.prefix(space, topic))):
            known.follower.doubt()
        for reach in dict.fromkeys(("", _reach(topic))):
            for callback in self._waiting.get((space, reach), ()):
                callback()

    def _on_push(self, push: Push) -> None:
        if isinstance(push, ResultReady):
            for event in self.awaited.get(push, ()):
                event.set()


def _reach(topic: str) -> str:
    """A run changes only by commands to its tree. The feed and a workspace may change by any."""
    return root_of(topic) if kind_of(topic) == "run" else ""
