"""Receiving one node's broadcasts, and checking regularly that no follower has missed any.

ZeroMQ does not say when a subscription has taken effect, and a follower that took its snapshot sooner could
miss the next steps. So after subscribing to a topic, the receiver also subscribes to a random *probe*, which
the broker echoes. Subscriptions arrive in order, so the echo proves that the topic's is in effect.

The *head check* asks the node for the latest position of each topic that has gone quiet, which reveals a lost
last step. Its reply also shows that the node is alive, and gives the node's clock and its broadcast port.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from weakref import ref

from runwire.sync.follower import Follower
from runwire.transport.connection import ANY_NODE, Connection
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.commands import MAX_HEADS, GetHeads, Heads
from runwire_protocol.ids import new_id

HEAD_CHECK_S = 0.7
"""The time between two head checks."""
CUT_OFF_S = 2.0
"""When a node has been silent for this long, its views stop being `live`."""
MAX_OPEN_CHECKS = 3
"""How many of the latest head checks may still be answered. Older ones are abandoned."""


class _FollowerInSpace(NamedTuple):
    """A follower, and the space that its topic belongs to."""

    space: str
    follower: Follower


class Receiver:
    """Passes one node's broadcasts to the followers of their topics, and runs the head check for them.

    `on_clock` gets our time when a head check was sent, and the node's time in its reply.
    """

    def __init__(
        self, connection: Connection, request_queue: RequestQueue, on_clock: Callable[[float, float], None]
    ) -> None:
        self._connection = connection
        self._request_queue = request_queue
        self._on_clock = on_clock
        self.live = True
        """Whether the node has been heard recently enough for its views to count as up to date."""
        self._followers: dict[bytes, _FollowerInSpace] = {}
        """The followers, by the prefix of their topic's broadcasts."""
        self._probes: dict[bytes, Follower] = {}
        """The followers that have not started, by the probe whose echo each is waiting for."""
        self._head_checks: deque[list[PendingRequest]] = deque()
        """The requests of each of the latest head checks. A check of many topics takes several."""
        self._assembler = wire.Assembler()
        self._assumed_heard_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        """The timer of the next head check. It is None while there are no followers."""
        request_queue.sockets.listen(0, self._on_fragment)
        self._ask_for_heads([])  # the reply names the broadcast port

    @property
    def heard_at(self) -> float:
        """When the node last replied, or the time given to `add` when head checks began, if that is later."""
        return max(self._request_queue.heard_at, self._assumed_heard_at)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def add(self, space: str, follower: Follower, heard_at: float) -> None:
        """Subscribe to a follower's topic, and start the follower once the subscription is in effect.

        `heard_at` is the present for a new follower. For one that moves here from another node, it is when
        that node was last heard, so that moving alone does not make a view look live.
        """
        prefix = wire.prefix(space, follower.topic)
        probe = wire.SUBSCRIPTION_PROBE + new_id().encode()
        self._followers[prefix] = _FollowerInSpace(space, follower)
        self._probes[probe] = follower
        self._request_queue.sockets.subscribe(prefix, True)
        self._request_queue.sockets.subscribe(probe, True)
        if self._timer is None:
            loop = self._connection.loop
            self._assumed_heard_at = heard_at
            self.live = loop.time() - self.heard_at < CUT_OFF_S + HEAD_CHECK_S
            self._timer = loop.call_later(HEAD_CHECK_S, self._check_heads)

    def remove(self, prefix: bytes) -> None:
        """Unsubscribe from the topic whose broadcasts begin with `prefix`, and forget its follower."""
        del self._followers[prefix]
        self._request_queue.sockets.subscribe(prefix, False)

    def _on_fragment(self, frame: bytes) -> None:
        """Take a frame from the SUB socket: a fragment of a broadcast step, or the echo of a probe."""
        if broadcast := self._assembler.add(frame):
            prefix, step = broadcast
            if followed := self._followers.get(prefix):
                followed.follower.receive(step)
        elif frame in self._probes:
            self._start_follower(frame)

    def _start_follower(self, probe: bytes) -> None:
        self._request_queue.sockets.subscribe(probe, False)
        self._probes.pop(probe).start()

    def _check_heads(self) -> None:
        """Ask for the heads of the quiet topics, and notice if the node has been silent for too long."""
        loop = self._connection.loop
        # These echoes are lost or late. A follower that misses a step by starting anyway repairs the gap.
        for probe in list(self._probes):
            self._start_follower(probe)
        if not self._followers:
            self._timer = None
            return
        self._timer = loop.call_later(HEAD_CHECK_S, self._check_heads)
        quiet = []
        for followed in self._followers.values():
            follower = followed.follower
            if follower.quiet and follower.epoch and not follower.error:
                quiet.append(followed)
            follower.quiet = True
        self._ask_for_heads(quiet)
        if loop.time() - self.heard_at > CUT_OFF_S:
            self._set_live(False)

    def _ask_for_heads(self, quiet: list[_FollowerInSpace]) -> None:
        """Send one head check, in requests of `MAX_HEADS` topics. With no topics, it is one empty request."""
        starts = range(0, len(quiet) or 1, MAX_HEADS)
        self._head_checks.append([self._submit(quiet[start : start + MAX_HEADS]) for start in starts])
        if len(self._head_checks) > MAX_OPEN_CHECKS:
            for pending in self._head_checks.popleft():
                self._connection.abandon(pending)

    def _submit(self, quiet: list[_FollowerInSpace]) -> PendingRequest:
        request = GetHeads(tuple((space, follower.topic) for space, follower in quiet))
        # The references are weak, so that a kept request does not hold the state of a view that has closed.
        on_heads = partial(self._on_heads, time.time(), [ref(follower) for _, follower in quiet])
        return self._connection.submit(ANY_NODE, request, on_heads, on=self._request_queue)

    def _on_heads(self, asked_at: float, followers: list[ref[Follower]], heads: Heads | Exception) -> None:
        if isinstance(heads, Exception):
            return
        if time.time() - asked_at < HEAD_CHECK_S:  # a slow reply says little about the node's clock
            self._on_clock(asked_at, heads.now)
        self._request_queue.sockets.listen(heads.events_port, self._on_fragment)
        for reference, head in zip(followers, heads.positions, strict=True):
            if follower := reference():
                follower.check_head(head)
        self._set_live(True)

    def _set_live(self, live: bool) -> None:
        if live != self.live:
            self.live = live
            for _, follower in list(self._followers.values()):
                follower.notify_listeners(None, 0)
