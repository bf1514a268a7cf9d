"""The topics that one connection follows, and the head check that keeps them honest."""

import asyncio
import time
from collections import deque
from functools import partial

from runwire.connection import Connection, Flight, closed_error
from runwire.following import Follower, Listener
from runwire_protocol import wire
from runwire_protocol.commands import GetHeads, Heads
from runwire_protocol.ids import new_id
from runwire_protocol.work import Push, ResultReady

HEAD_CHECK_S = 0.7
CUT_OFF_S = 2.0


class Subscriptions:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.live = True
        self.clock_offset = 0.0
        self.acknowledged = 0
        self.awaited: dict[ResultReady, list[asyncio.Event]] = {}
        self._followers: dict[bytes, tuple[str, Follower]] = {}
        self._probes: dict[bytes, Follower] = {}
        self._checks: deque[Flight] = deque()
        self._assembler = wire.Assembler()
        self._events_port = 0
        self._checking_since = 0.0
        self._timer: asyncio.TimerHandle | None = None
        connection.on_acknowledged, connection.on_push = self._on_acknowledged, self._on_push

    async def greet(self, *, patient: bool = False) -> None:
        await self.connection.greet(patient=patient)
        asked_at = time.time()
        self._hear(asked_at, [], await self.connection.request("default", GetHeads(), patient=patient))

    def close(self) -> None:
        self.live = False
        if self._timer:
            self._timer.cancel()
        for _, follower in list(self._followers.values()):
            follower.end(closed_error())
        self.connection.close()

    def follow(self, space: str, topic: str, listener: Listener) -> Follower:
        """Views of one topic share a follower."""
        if self.connection.closed:
            raise closed_error()
        prefix = wire.prefix(space, topic)
        if prefix in self._followers and self._followers[prefix][1].error:
            self._forget(prefix)
        if prefix not in self._followers:
            self._begin(space, topic, prefix)
        follower = self._followers[prefix][1]
        follower.listeners.append(listener)
        return follower

    def unfollow(self, space: str, follower: Follower, listener: Listener) -> None:
        follower.listeners.remove(listener)
        prefix = wire.prefix(space, follower.topic)
        if not follower.listeners and self._followers.get(prefix) == (space, follower):
            self._forget(prefix)

    def _begin(self, space: str, topic: str, prefix: bytes) -> None:
        link = self.connection.link
        follower: Follower = Follower(
            topic, lambda sync: self.connection.submit(space, sync, follower.synced)
        )
        probe = wire.PROBE + new_id().encode()
        self._followers[prefix], self._probes[probe] = (space, follower), follower
        link.listen(self._events_port, self._on_piece)
        link.subscribe(prefix, True)
        link.subscribe(probe, True)
        if self._timer is None:
            self.live, self._checking_since = True, self.connection.loop.time()
            self._timer = self.connection.loop.call_later(HEAD_CHECK_S, self._check)

    def _forget(self, prefix: bytes) -> None:
        self._followers.pop(prefix)[1].end(closed_error())
        self.connection.link.subscribe(prefix, False)

    def _on_piece(self, frame: bytes) -> None:
        if whole := self._assembler.add(frame):
            if known := self._followers.get(whole[0]):
                known[1].receive(whole[1])
        elif frame in self._probes:
            self._start(frame)

    def _start(self, probe: bytes) -> None:
        self.connection.link.subscribe(probe, False)
        self._probes.pop(probe).start()

    def _check(self) -> None:
        """Ask for the heads of the quiet topics. The answer also shows that the broker is alive."""
        connection = self.connection
        for probe in list(self._probes):  # its echo is lost or late; a gap repairs what that may cost
            self._start(probe)
        if not self._followers:
            self._timer = None
            return
        self._timer = connection.loop.call_later(HEAD_CHECK_S, self._check)
        quiet = [(space, follower) for space, follower in self._followers.values() if follower.quiet]
        for _, follower in self._followers.values():
            follower.quiet = True
        quiet = [(space, follower) for space, follower in quiet if follower.epoch and not follower.error]
        request = GetHeads(tuple((space, follower.topic) for space, follower in quiet))
        self._checks.append(connection.submit("default", request, partial(self._hear, time.time(), quiet)))
        if len(self._checks) > 3:
            connection.abandon(self._checks.popleft())
        if connection.loop.time() - max(connection.heard_at, self._checking_since) > CUT_OFF_S:
            self._set_live(False)

    def _hear(self, asked_at: float, asked: list[tuple[str, Follower]], heads: Heads | Exception) -> None:
        if isinstance(heads, Exception):
            return
        now = time.time()
        if now - asked_at < HEAD_CHECK_S or not self._events_port:
            self.clock_offset = heads.now - (asked_at + now) / 2
        self._events_port = heads.events_port
        if self._followers:
            self.connection.link.listen(heads.events_port, self._on_piece)
        for (_, follower), head in zip(asked, heads.positions, strict=True):
            follower.hear_head(head)
        self._set_live(True)

    def _set_live(self, live: bool) -> None:
        if live != self.live:
            self.live = live
            for _, follower in list(self._followers.values()):
                follower.tell(None, 0)

    def _on_acknowledged(self, space: str, topic: str) -> None:
        self.acknowledged += 1
        if self._followers and (known := self._followers.get(wire.prefix(space, topic))):
            known[1].doubt()

    def _on_push(self, push: Push) -> None:
        if isinstance(push, ResultReady):
            for event in self.awaited.get(push, ()):
                event.set()
