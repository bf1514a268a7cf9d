"""The broadcasts of one node, and the head check that keeps their followers honest."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from weakref import ref

from runwire.sync.follower import Follower
from runwire.transport.connection import ANY_NODE, Connection
from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol import wire
from runwire_protocol.commands import MAX_HEADS, GetHeads, Heads
from runwire_protocol.ids import new_id

HEAD_CHECK_S = 0.7
CUT_OFF_S = 2.0
UNANSWERED_CHECKS = 3


class Receiver:
    def __init__(
        self, connection: Connection, line: RequestQueue, on_clock: Callable[[float, float], None]
    ) -> None:
        self._connection, self._line, self._on_clock = connection, line, on_clock
        self.live = True
        self._followers: dict[bytes, tuple[str, Follower]] = {}
        self._probes: dict[bytes, Follower] = {}
        self._checks: deque[list[PendingRequest]] = deque()
        self._assembler = wire.Assembler()
        self._trusted_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        line.link.listen(0, self._on_piece)
        self._ask_for_heads([])  # the reply names the port

    @property
    def heard_at(self) -> float:
        return max(self._line.heard_at, self._trusted_at)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def add(self, space: str, follower: Follower, heard_at: float) -> None:
        """`heard_at` comes along with a follower that moves, or moving would make it look live."""
        prefix, probe = wire.prefix(space, follower.topic), wire.PROBE + new_id().encode()
        self._followers[prefix], self._probes[probe] = (space, follower), follower
        self._line.link.subscribe(prefix, True)
        self._line.link.subscribe(probe, True)
        if self._timer is None:
            loop, self._trusted_at = self._connection.loop, heard_at
            self.live = loop.time() - self.heard_at < CUT_OFF_S + HEAD_CHECK_S
            self._timer = loop.call_later(HEAD_CHECK_S, self._check)

    def remove(self, prefix: bytes) -> None:
        del self._followers[prefix]
        self._line.link.subscribe(prefix, False)

    def _on_piece(self, frame: bytes) -> None:
        if whole := self._assembler.add(frame):
            if known := self._followers.get(whole[0]):
                known[1].receive(whole[1])
        elif frame in self._probes:
            self._start(frame)

    def _start(self, probe: bytes) -> None:
        self._line.link.subscribe(probe, False)
        self._probes.pop(probe).start()

    def _check(self) -> None:
        """Ask for the heads of the quiet topics. The answer also shows that the node is alive."""
        loop = self._connection.loop
        for probe in list(self._probes):  # its echo is lost or late; a gap repairs what that may cost
            self._start(probe)
        if not self._followers:
            self._timer = None
            return
        self._timer = loop.call_later(HEAD_CHECK_S, self._check)
        quiet = [(space, follower) for space, follower in self._followers.values() if follower.quiet]
        for _, follower in self._followers.values():
            follower.quiet = True
        self._ask_for_heads([(space, each) for space, each in quiet if each.epoch and not each.error])
        if loop.time() - self.heard_at > CUT_OFF_S:
            self._set_live(False)

    def _ask_for_heads(self, asked: list[tuple[str, Follower]]) -> None:
        starts = range(0, len(asked) or 1, MAX_HEADS)
        self._checks.append([self._submit(asked[start : start + MAX_HEADS]) for start in starts])
        if len(self._checks) > UNANSWERED_CHECKS:
            for flight in self._checks.popleft():
                self._connection.abandon(flight)

    def _submit(self, asked: list[tuple[str, Follower]]) -> PendingRequest:
        request = GetHeads(tuple((space, follower.topic) for space, follower in asked))
        hear = partial(self._hear, time.time(), [ref(follower) for _, follower in asked])
        return self._connection.submit(ANY_NODE, request, hear, on=self._line)

    def _hear(self, asked_at: float, asked: list[ref[Follower]], heads: Heads | Exception) -> None:
        if isinstance(heads, Exception):
            return
        if time.time() - asked_at < HEAD_CHECK_S:
            self._on_clock(asked_at, heads.now)
        self._line.link.listen(heads.events_port, self._on_piece)
        for reference, head in zip(asked, heads.positions, strict=True):
            if follower := reference():
                follower.hear_head(head)
        self._set_live(True)

    def _set_live(self, live: bool) -> None:
        if live != self.live:
            self.live = live
            for _, follower in list(self._followers.values()):
                follower.tell(None, 0)
