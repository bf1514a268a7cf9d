"""Channels: one view of each watched topic, whose steps are encoded once for all its readers.

Nothing is queued for a reader. It has a position, and takes what follows that from the channel.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from msgspec.json import encode

from runwire import Resynced, Step
from runwire.subscriptions import Subscriptions
from runwire_protocol.limits import KIB, MIB
from runwire_protocol.plain import plain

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
    def __init__(self, subscriptions: Subscriptions, space: str, topic: str) -> None:
        self._subscriptions, self.space, self.topic = subscriptions, space, topic
        self.readers: dict[Callable[[], None], None] = {}
        self._recent: deque[Encoded] = deque()
        self._recent_bytes = self._state_bytes = 0
        self._snapshot: Encoded | None = None
        self.follower = subscriptions.follow(space, topic, self._on_step)

    def close(self) -> None:
        self._subscriptions.unfollow(self.space, self.follower, self._on_step)

    def rest(self) -> int:
        """Drop what only a reader needs, and say about how many bytes are left."""
        self._snapshot = None
        return (
            min(self._state_bytes, self._subscriptions.connection.limits.snapshot_bytes) + self._recent_bytes
        )

    def after(self, epoch: str, seq: int) -> list[Encoded] | None:
        """The steps that follow a position, or None where those are gone."""
        follower = self.follower
        if epoch == follower.epoch and 0 <= (missed := follower.seq - seq) <= len(self._recent):
            return [self._recent[-1]] if missed == 1 else list(islice(reversed(self._recent), missed))[::-1]
        return None

    def snapshot(self) -> Encoded:
        if not self._snapshot:
            follower = self.follower
            self._snapshot = self._encode(Step(follower.epoch, follower.seq, (Resynced(follower.state),)))
        return self._snapshot

    def _on_step(self, step: Step | None, size: int) -> None:
        if step:
            self._snapshot = None
            self._state_bytes += size
            if type(step.events[0]) is Resynced:
                self._recent, self._recent_bytes, self._state_bytes = deque(), 0, size
            else:
                self._keep(self._encode(step))
        for wake in self.readers:
            wake()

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
    def __init__(self, subscriptions: Subscriptions) -> None:
        self._subscriptions = subscriptions
        self.open: dict[tuple[str, str], Channel] = {}
        self._lingering: dict[Channel, tuple[asyncio.TimerHandle, int]] = {}
        self._lingering_bytes = 0

    def join(self, space: str, topic: str, wake: Callable[[], None]) -> Channel:
        channel = self.open.get((space, topic))
        if not channel or channel.follower.error:
            channel = self.open[space, topic] = Channel(self._subscriptions, space, topic)
        if channel in self._lingering:
            self._stop_lingering(channel)
        channel.readers[wake] = None
        return channel

    def leave(self, channel: Channel, wake: Callable[[], None]) -> None:
        del channel.readers[wake]
        if not channel.readers:
            timer, size = (
                asyncio.get_running_loop().call_later(LINGER_S, self._close, channel),
                channel.rest(),
            )
            self._lingering[channel] = timer, size
            self._lingering_bytes += size
            while self._lingering_bytes > LINGERING_BYTES:
                self._close(next(iter(self._lingering)))

    def _stop_lingering(self, channel: Channel) -> None:
        timer, size = self._lingering.pop(channel)
        timer.cancel()
        self._lingering_bytes -= size

    def _close(self, channel: Channel) -> None:
        self._stop_lingering(channel)
        if self.open.get((channel.space, channel.topic)) is channel:
            del self.open[channel.space, channel.topic]
        channel.close()
