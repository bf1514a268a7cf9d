"""The topics that one connection follows, each at the node that serves its space.

Each followed topic has one `Follower`, which all views of that topic share. Each node has one `Receiver`,
which hands that node's broadcasts to the followers. When a space moves, its followers change receivers.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from runwire.sync.change_reader import ChangeReader
from runwire.sync.follower import Follower, Listener
from runwire.sync.receiver import Receiver
from runwire.transport.connection import ANY_NODE, Connection, closed_error
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.commands import GetHeads, Sync
from runwire_protocol.ids import new_id, root_of
from runwire_protocol.topics import kind_of
from runwire_protocol.worker_commands import Push, ResultReady

_WHOLE_SPACE = ""
"""What `_scope_of` gives for the feed and for workspaces, which any command in the space may change."""


class FollowedTopic(NamedTuple):
    """A topic's follower, with the receiver that hands it broadcasts."""

    space: str
    follower: Follower
    receiver: Receiver


class Subscriptions:
    """Wraps a connection, and hands its steps, acknowledgements and results to whoever waits for them."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.claimant = new_id()
        """The name under which this connection claims screens' calls."""
        self.clock_offset_s = 0.0
        """How far the broker's clock is ahead of this machine's."""
        self.acknowledged_commands = 0
        """How many commands of this connection the broker has acknowledged."""
        self.change_readers: set[ChangeReader] = set()
        """The open readers of the change log, which are closed in good order before the connection is."""
        self._result_waiters: dict[ResultReady, list[asyncio.Event]] = {}
        self._command_callbacks: dict[tuple[str, str], dict[Callable[[], None], None]] = {}
        """The callbacks of `after_commands`, by space and scope."""
        self._followed: dict[bytes, FollowedTopic] = {}
        """The followed topics, by the prefix of their broadcasts."""
        self._sync_requests: dict[bytes, PendingRequest] = {}
        """Each topic's latest `Sync` request, to be abandoned if the topic is no longer followed."""
        self._receivers: dict[RequestQueue, Receiver] = {}
        connection.on_acknowledged = self._on_acknowledged
        connection.on_push = self._on_push
        connection.on_rerouted = self._on_rerouted

    async def greet(self, *, patient: bool = False) -> None:
        """Learn the broker's map, limits and clock. A `patient` caller waits for the broker without end."""
        await self.connection.greet(patient=patient)
        asked_at = time.time()
        heads = await self.connection.request(ANY_NODE, GetHeads(), patient=patient)
        self._set_clock(asked_at, heads.now)

    def close(self) -> None:
        """Close the connection, and end every follower with an error that says so."""
        self.connection.close()
        for receiver in self._receivers.values():
            receiver.close()
        for followed in list(self._followed.values()):
            followed.follower.end(closed_error())

    def is_live(self, space: str) -> bool:
        """Return whether the connection is open and the space has a node that no head check found silent."""
        connection = self.connection
        has_no_node = connection.map.owners and not connection.map.owner_of(space)
        if connection.closed or has_no_node:
            return False
        receiver = self._receivers.get(connection.request_queue_for(space))
        return receiver is None or receiver.live

    def follow(self, space: str, topic: str, listener: Listener) -> Follower:
        """Add a listener to the topic's follower, which is made anew if there is none or it has failed."""
        if self.connection.closed:
            raise closed_error()
        prefix = wire.prefix(space, topic)
        if prefix in self._followed and self._followed[prefix].follower.error:
            self._forget(prefix)
        if prefix not in self._followed:
            new = Follower(topic, partial(self._send_sync, prefix))
            self._assign_receiver(space, new, heard_at=self.connection.loop.time())
        follower = self._followed[prefix].follower
        follower.listeners.append(listener)
        return follower

    def unfollow(self, space: str, follower: Follower, listener: Listener) -> None:
        """Remove a listener, and stop following the topic if that was the last."""
        follower.listeners.remove(listener)
        if follower.listeners:
            return
        prefix = wire.prefix(space, follower.topic)
        followed = self._followed.get(prefix)
        if followed and followed.follower is follower:
            self._forget(prefix)

    @contextmanager
    def after_commands(self, space: str, topic: str, callback: Callable[[], None]) -> Iterator[None]:
        """During a block, call back whenever a command is acknowledged that may have changed `topic`."""
        scope = space, _scope_of(topic)
        callbacks = self._command_callbacks.setdefault(scope, {})
        entry = partial(callback)  # a new object, since one callback may be in several blocks at once
        callbacks[entry] = None
        try:
            yield
        finally:
            del callbacks[entry]
            if not callbacks:
                del self._command_callbacks[scope]

    @contextmanager
    def on_result_ready(self, push: ResultReady) -> Iterator[asyncio.Event]:
        """Give an event that is set whenever the broker sends `push` during the block."""
        ready = asyncio.Event()
        waiters = self._result_waiters.setdefault(push, [])
        waiters.append(ready)
        try:
            yield ready
        finally:
            waiters.remove(ready)
            if not waiters:
                del self._result_waiters[push]

    def _assign_receiver(self, space: str, follower: Follower, heard_at: float) -> None:
        """Subscribe a follower at the node that serves its space."""
        queue = self.connection.request_queue_for(space)
        if queue not in self._receivers:
            self._receivers[queue] = Receiver(self.connection, queue, self._set_clock)
        receiver = self._receivers[queue]
        self._followed[wire.prefix(space, follower.topic)] = FollowedTopic(space, follower, receiver)
        receiver.add(space, follower, heard_at)

    def _send_sync(self, prefix: bytes, sync: Sync) -> None:
        space, follower, _ = self._followed[prefix]
        self._sync_requests[prefix] = self.connection.submit(space, sync, follower.on_sync_reply)

    def _forget(self, prefix: bytes) -> None:
        """Stop following a topic."""
        self.connection.abandon(self._sync_requests.pop(prefix, None))
        _, follower, receiver = self._followed.pop(prefix)
        receiver.remove(prefix)
        follower.end(closed_error())

    def _set_clock(self, asked_at: float, brokers_time: float) -> None:
        """Estimate the clock's offset, taking the broker to have read its clock halfway through a request."""
        self.clock_offset_s = brokers_time - (asked_at + time.time()) / 2

    def _on_rerouted(self) -> None:
        """Move each follower to the node that serves its space now, and close departed nodes' receivers."""
        for prefix, (space, follower, receiver) in list(self._followed.items()):
            if receiver is not self._receivers.get(self.connection.request_queue_for(space)):
                receiver.remove(prefix)
                self._assign_receiver(space, follower, receiver.heard_at)
        for queue in [
            queue for queue in self._receivers if queue not in self.connection.request_queues.values()
        ]:
            self._receivers.pop(queue).close()
        for followed in list(self._followed.values()):
            followed.follower.notify_listeners(None, 0)  # `is_live` may have changed

    def _on_acknowledged(self, space: str, topic: str) -> None:
        """Have the views that a command may have changed check with the broker."""
        self.acknowledged_commands += 1
        if self._followed and (followed := self._followed.get(wire.prefix(space, topic))):
            followed.follower.request_sync()
        for scope in dict.fromkeys((_WHOLE_SPACE, _scope_of(topic))):
            for callback in self._command_callbacks.get((space, scope), ()):
                callback()

    def _on_push(self, push: Push) -> None:
        if isinstance(push, ResultReady):
            for ready in self._result_waiters.get(push, ()):
                ready.set()


def _scope_of(topic: str) -> str:
    """Return a topic's *scope*: the key for the group of commands that can change the topic.

    A run changes only by commands to its own tree, so its scope is the topic of its root run.
    """
    return root_of(topic) if kind_of(topic) == "run" else _WHOLE_SPACE
