"""Channels: the gateway's one copy of each watched topic, whose steps are encoded once for all readers.

Nothing is queued for a reader. A reader has a position, and takes the steps after it from the channel's
replay buffer, or a snapshot if those are gone. So a first snapshot, a resume and a slow reader are one case.
"""

import asyncio
import time
from collections import Counter
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from runwire import Resynced, RunwireError, Step
from runwire.internal import Follower, SharedConnection
from runwire_broker.gateway.http.outgoing import SLICE_BYTES, OutgoingBodies
from runwire_broker.gateway.limits.shares import add_count
from runwire_protocol.limits import KIB, MIB
from runwire_protocol.plain_json import plain
from runwire_protocol.replicas.replay import ReplayBuffer

RECENT_STEPS = 1024
RECENT_BYTES = 512 * KIB
"""A channel keeps its latest steps for replay: at most `RECENT_STEPS`, and about this many bytes."""
LINGER_S = 10
"""A channel outlives its last reader by this long, so that a reconnect can resume."""
LINGERING_BYTES = 32 * MIB
"""When the channels that have no reader hold more than this, the oldest close early."""


class EncodedStep(Struct, frozen=True, gc=False):
    """A step as the JSON that readers are sent, with its position.

    Channels keep many, so the garbage collector is told to pass them over.
    """

    epoch: str
    seq: int
    json: bytes


def size_of(steps: list[EncodedStep]) -> int:
    return len(steps[0].json) if len(steps) == 1 else sum(len(step.json) for step in steps)


class ChannelReader(Protocol):
    """What a channel asks of each of its readers."""

    def wake(self) -> None:
        """Note that the topic has changed, and take what is new from the channel when there is room."""

    def offer(self, steps: list[EncodedStep], now: float) -> None:
        """Write the topic's newest steps at once, or else do as `wake` does.

        `now` is in Unix seconds, and is the same for all offers of one pass of the loop.
        """


class Channel:
    """One topic that the gateway follows, with its latest steps and the readers that watch it."""

    def __init__(self, channels: "Channels", space: str, topic: str) -> None:
        self._channels = channels
        self.space = space
        self.topic = topic
        self.readers: dict[ChannelReader, None] = {}
        self._recent = ReplayBuffer[EncodedStep](RECENT_STEPS, RECENT_BYTES, count_newest=False)
        self._state_bytes = 0
        """An upper bound on the state's size: the last snapshot and all steps since."""
        self._snapshot_bytes = 0
        """The size of the last snapshot, which counts towards the space's `max_watched_bytes`."""
        self.follower = channels.connection.follow(space, topic, self._on_step)

    def close(self) -> None:
        self._count_snapshot(0)
        self._channels.connection.unfollow(self.space, self.follower, self._on_step)

    @property
    def size_bytes(self) -> int:
        """Roughly the most memory that the channel's state and recent steps take."""
        most = self._channels.connection.limits.snapshot_bytes
        return min(self._state_bytes, most) + self._recent.size_bytes

    def steps_after(self, epoch: str, seq: int) -> list[EncodedStep] | None:
        """Return the steps that follow a position, or None if they are no longer kept."""
        follower = self.follower
        return self._recent.latest(follower.seq - seq) if epoch == follower.epoch else None

    def snapshot(self) -> EncodedStep:
        """Encode the whole current state as one step."""
        follower = self.follower
        return self.encode(Step(follower.epoch, follower.seq, (Resynced(follower.state),)))

    def offer_latest(self, count: int, now: float) -> None:
        """Offer the last `count` steps to every reader. If they are large or gone, wake the readers."""
        steps = self._recent.latest(count)
        if not steps or size_of(steps) > SLICE_BYTES:
            self._wake_readers()
            return
        for reader in self.readers:
            reader.offer(steps, now)

    def _on_step(self, step: Step | None, size: int) -> None:
        """Keep a step that the follower has applied, and let every reader know."""
        if not step:
            self._wake_readers()
        elif type(step.events[0]) is Resynced:
            self._on_snapshot(size)
        else:
            self._state_bytes += size
            encoded = self.encode(step)
            self._recent.append(encoded, len(encoded.json))
            self._channels.offer_soon(self)

    def _on_snapshot(self, size: int) -> None:
        self._recent.clear()
        self._state_bytes = size
        is_first = not self._snapshot_bytes  # a later snapshot must not turn its readers away
        self._count_snapshot(size)
        if is_first and self._channels.is_over_limit(self.space):
            self._refuse()
        self._wake_readers()

    def _wake_readers(self) -> None:
        for reader in self.readers:
            reader.wake()

    def _refuse(self) -> None:
        """End the channel with `limit_reached`, because its first snapshot took its space over the limit.

        An empty follower replaces the real one, so that the snapshot is freed at once. A stalled reader may
        take long to leave.
        """
        self.close()
        self._state_bytes = 0
        self.follower = Follower(self.topic, lambda sync: None)
        self.follower.listeners.append(self._on_step)
        advice = "This space is at max_watched_bytes. Watch fewer large runs, or raise it."
        self.follower.end(RunwireError("limit_reached", advice))

    def _count_snapshot(self, size: int) -> None:
        """Count a snapshot of this size against the channel's space, in place of the last one."""
        add_count(self._channels.watched_bytes, self.space, size - self._snapshot_bytes)
        self._snapshot_bytes = size

    def encode(self, step: Step) -> EncodedStep:
        epoch, seq = step.epoch, step.seq
        events = [plain(event) for event in step.events]
        json = encode({"type": "step", "topic": self.topic, "epoch": epoch, "seq": seq, "events": events})
        return EncodedStep(epoch, seq, json)


class _Lingering(NamedTuple):
    """The timer that will close a channel that has no reader, and the size that the channel counts for."""

    timer: asyncio.TimerHandle
    size_bytes: int


class Channels:
    """All of a gateway's channels. Each opens for its first reader, and closes a while after its last."""

    def __init__(
        self, connection: SharedConnection, outgoing: OutgoingBodies, max_watched_bytes: int
    ) -> None:
        self.connection = connection
        self.outgoing = outgoing
        self._max_watched_bytes = max_watched_bytes
        self.watched_bytes: Counter[str] = Counter()
        """For each space, the total size of its channels' latest snapshots."""
        self._last_snapshot: EncodedStep | None = None
        self._last_snapshot_of: tuple[str, str, str, int] | None = None
        """The space, topic, epoch and sequence number of `_last_snapshot`."""
        self.open: dict[tuple[str, str], Channel] = {}
        """The open channels, by space and topic."""
        self._lingering: dict[Channel, _Lingering] = {}
        """The open channels that have no reader, oldest first."""
        self._lingering_bytes = 0
        self._new_steps: dict[Channel, int] = {}
        """How many steps of each channel have yet to be offered to its readers."""

    def offer_soon(self, channel: Channel) -> None:
        """Have a new step offered in the loop's next pass, so that steps which came together go together."""
        if not self._new_steps:
            asyncio.get_running_loop().call_soon(self._offer_new_steps)
        self._new_steps[channel] = self._new_steps.get(channel, 0) + 1

    def join(self, space: str, topic: str, reader: ChannelReader) -> Channel:
        """Add a reader to a topic's channel, and open that if need be."""
        channel = self.open.get((space, topic))
        if not channel or channel.follower.error:
            channel = self.open[space, topic] = Channel(self, space, topic)
        if channel in self._lingering:
            self._stop_lingering(channel)
        channel.readers[reader] = None
        return channel

    def leave(self, channel: Channel, reader: ChannelReader) -> None:
        """Remove a reader from a channel. If it was the last, the channel lingers and then closes."""
        del channel.readers[reader]
        if not channel.readers:
            linger_s = 0 if channel.follower.error else LINGER_S
            timer = asyncio.get_running_loop().call_later(linger_s, self._close, channel)
            self._lingering[channel] = _Lingering(timer, channel.size_bytes)
            self._lingering_bytes += channel.size_bytes
            while self._lingering_bytes > LINGERING_BYTES:
                self._close(next(iter(self._lingering)))

    def is_over_limit(self, space: str) -> bool:
        return self.watched_bytes[space] > self._max_watched_bytes

    def snapshot(self, channel: Channel) -> EncodedStep:
        """Return a channel's encoded snapshot. The gateway's most recent one is cached.

        One is enough, as a channel's readers ask together. One for each channel would treble their memory.
        """
        wanted = channel.space, channel.topic, channel.follower.epoch, channel.follower.seq
        if not self._last_snapshot or self._last_snapshot_of != wanted:
            new = channel.snapshot()
            self._last_snapshot = replace(new, json=self.outgoing.shared(channel.space, new.json))
            self._last_snapshot_of = wanted
        return self._last_snapshot

    def _offer_new_steps(self) -> None:
        new_steps, self._new_steps = self._new_steps, {}
        now = time.time()
        for channel, count in new_steps.items():
            channel.offer_latest(count, now)

    def _stop_lingering(self, channel: Channel) -> None:
        timer, size = self._lingering.pop(channel)
        timer.cancel()
        self._lingering_bytes -= size

    def _close(self, channel: Channel) -> None:
        self._stop_lingering(channel)
        if self.open.get((channel.space, channel.topic)) is channel:
            del self.open[channel.space, channel.topic]
        channel.close()
