"""Channels: one view of each watched topic, whose steps are encoded once for all its readers.

Nothing is queued for a reader. It has a position, and takes what follows that from the channel.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from msgspec.json import encode

from runwire import Resynced, RunwireError, Step
from runwire.sync.follower import Follower
from runwire.sync.subscriptions import Subscriptions
from runwire_broker.gateway.http.outgoing import Outgoing
from runwire_broker.gateway.limits.shares import add
from runwire_protocol.limits import KIB, MIB
from runwire_protocol.plain_json import plain

RECENT_STEPS = 1024
RECENT_BYTES = 512 * KIB
LINGER_S = 10
"""A channel outlives its last reader by this long, so that a reconnect can resume."""
LINGERING_BYTES = 32 * MIB
"""When the channels that have no reader hold more than this, the oldest close early."""


class Encoded(NamedTuple):
    epoch: str
    seq: int
    json: bytes


class Channel:
    def __init__(self, channels: "Channels", space: str, topic: str) -> None:
        self._channels, self.space, self.topic = channels, space, topic
        self.readers: dict[Callable[[], None], None] = {}
        self._recent: deque[Encoded] = deque()
        self._recent_bytes = self._state_bytes = self._snapshot_bytes = 0
        self.follower = channels.subscriptions.follow(space, topic, self._on_step)

    def close(self) -> None:
        self._count_snapshot(0)
        self._channels.subscriptions.unfollow(self.space, self.follower, self._on_step)

    @property
    def size(self) -> int:
        """At most about how many bytes it holds."""
        most = self._channels.subscriptions.connection.limits.snapshot_bytes
        return min(self._state_bytes, most) + self._recent_bytes

    def after(self, epoch: str, seq: int) -> list[Encoded] | None:
        """The steps that follow a position, or None where those are gone."""
        follower = self.follower
        if epoch == follower.epoch and 0 <= (missed := follower.seq - seq) <= len(self._recent):
            return [self._recent[-1]] if missed == 1 else list(islice(reversed(self._recent), missed))[::-1]
        return None

    def snapshot(self) -> Encoded:
        follower = self.follower
        return self._encode(Step(follower.epoch, follower.seq, (Resynced(follower.state),)))

    def _on_step(self, step: Step | None, size: int) -> None:
        if step:
            self._state_bytes += size
            if type(step.events[0]) is Resynced:
                self._recent, self._recent_bytes, self._state_bytes = deque(), 0, size
                is_first = not self._snapshot_bytes  # readers who are being served are never turned away
                self._count_snapshot(size)
                if is_first and self._channels.is_over_limit(self.space):
                    self._refuse()
            else:
                self._keep(self._encode(step))
        for wake in self.readers:
            wake()

    def _refuse(self) -> None:
        """Let go of the snapshot now, as a reader that has stalled may take long to leave."""
        self.close()
        self.follower, self._state_bytes = Follower(self.topic, lambda sync: None), 0
        self.follower.listeners.append(self._on_step)
        advice = "This space is at max_watched_bytes. Watch fewer large runs, or raise it."
        self.follower.end(RunwireError("limit_reached", advice))

    def _count_snapshot(self, size: int) -> None:
        add(self._channels.watched_bytes, self.space, size - self._snapshot_bytes)
        self._snapshot_bytes = size

    def _keep(self, step: Encoded) -> None:
        recent = self._recent
        while self._recent_bytes > RECENT_BYTES or len(recent) >= RECENT_STEPS:
            self._recent_bytes -= len(recent.popleft().json)
        recent.append(step)
        self._recent_bytes += len(step.json)

    def _encode(self, step: Step) -> Encoded:
        where = {"type": "step", "topic": self.topic, "epoch": step.epoch, "seq": step.seq}
        return Encoded(step.epoch, step.seq, encode({**where, "events": plain(step.events)}))


class Channels:
    def __init__(self, subscriptions: Subscriptions, outgoing: Outgoing, max_watched_bytes: int) -> None:
        self.subscriptions, self._outgoing = subscriptions, outgoing
        self._max_watched_bytes = max_watched_bytes
        self.watched_bytes: Counter[str] = Counter()
        """For each space, the size of its channels' latest snapshots."""
        self._last_snapshot: tuple[tuple[str, str, str, int], Encoded] | None = None
        self.open: dict[tuple[str, str], Channel] = {}
        self._lingering: dict[Channel, tuple[asyncio.TimerHandle, int]] = {}
        self._lingering_bytes = 0

    def join(self, space: str, topic: str, wake: Callable[[], None]) -> Channel:
        channel = self.open.get((space, topic))
        if not channel or channel.follower.error:
            channel = self.open[space, topic] = Channel(self, space, topic)
        if channel in self._lingering:
            self._stop_lingering(channel)
        channel.readers[wake] = None
        return channel

    def leave(self, channel: Channel, wake: Callable[[], None]) -> None:
        del channel.readers[wake]
        if not channel.readers:
            linger_s = 0 if channel.follower.error else LINGER_S
            timer = asyncio.get_running_loop().call_later(linger_s, self._close, channel)
            self._lingering[channel] = timer, channel.size
            self._lingering_bytes += channel.size
            while self._lingering_bytes > LINGERING_BYTES:
                self._close(next(iter(self._lingering)))

    def is_over_limit(self, space: str) -> bool:
        return self.watched_bytes[space] > self._max_watched_bytes

    def snapshot(self, channel: Channel) -> Encoded:
        """A channel's readers come together, so one is kept. One for each would treble what they hold."""
        key = channel.space, channel.topic, channel.follower.epoch, channel.follower.seq
        if not self._last_snapshot or self._last_snapshot[0] != key:
            new = channel.snapshot()
            self._last_snapshot = key, new._replace(json=self._outgoing.shared(channel.space, new.json))
        return self._last_snapshot[1]

    def _stop_lingering(self, channel: Channel) -> None:
        timer, size = self._lingering.pop(channel)
        timer.cancel()
        self._lingering_bytes -= size

    def _close(self, channel: Channel) -> None:
        self._stop_lingering(channel)
        if self.open.get((channel.space, channel.topic)) is channel:
            del self.open[channel.space, channel.topic]
        channel.close()
