"""Channels: the gateway's one copy of each watched topic, whose steps are encoded once for all readers.

Nothing is queued for a reader. A reader has a position, and takes the steps after it from the channel's
replay buffer, or a snapshot if those are gone. So a first snapshot, a resume and a slow reader are one case.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from msgspec.json import encode

from runwire import Resynced, RunwireError, Step
from runwire.internal import Follower, SharedConnection
from runwire_broker.gateway.http.outgoing import OutgoingBodies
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


class EncodedStep(NamedTuple):
    """A step as the JSON that readers are sent, with its position."""

    epoch: str
    seq: int
    json: bytes


class Channel:
    """One topic that the gateway follows, with its latest steps and the readers that watch it."""

    def __init__(self, channels: "Channels", space: str, topic: str) -> None:
        self._channels = channels
        self.space = space
        self.topic = topic
        self.readers: dict[Callable[[], None], None] = {}
        """For each reader, the function that wakes it when the topic changes."""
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
        return self._encode(Step(follower.epoch, follower.seq, (Resynced(follower.state),)))

    def _on_step(self, step: Step | None, size: int) -> None:
        """Keep a step that the follower has applied, and wake every reader."""
        if step:
            self._state_bytes += size
            if type(step.events[0]) is Resynced:
                self._recent.clear()
                self._state_bytes = size
                is_first = not self._snapshot_bytes  # a later snapshot must not turn its readers away
                self._count_snapshot(size)
                if is_first and self._channels.is_over_limit(self.space):
                    self._refuse()
            else:
                encoded = self._encode(step)
                self._recent.append(encoded, len(encoded.json))
        for wake in self.readers:
            wake()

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

    def _encode(self, step: Step) -> EncodedStep:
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
        self._due_readers: dict[Callable[[], None], None] = {}

    def serve_soon(self, serve: Callable[[], None]) -> None:
        """Call `serve` once in the loop's next pass, so that steps which came together are sent together."""
        if not self._due_readers:
            asyncio.get_running_loop().call_soon(self._serve_due_readers)
        self._due_readers[serve] = None

    def join(self, space: str, topic: str, wake: Callable[[], None]) -> Channel:
        """Add a reader to a topic's channel, and open that if need be. `wake` is called at each change."""
        channel = self.open.get((space, topic))
        if not channel or channel.follower.error:
            channel = self.open[space, topic] = Channel(self, space, topic)
        if channel in self._lingering:
            self._stop_lingering(channel)
        channel.readers[wake] = None
        return channel

    def leave(self, channel: Channel, wake: Callable[[], None]) -> None:
        """Remove a reader from a channel. If it was the last, the channel lingers and then closes."""
        del channel.readers[wake]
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
            self._last_snapshot = new._replace(json=self.outgoing.shared(channel.space, new.json))
            self._last_snapshot_of = wanted
        return self._last_snapshot

    def _serve_due_readers(self) -> None:
        due, self._due_readers = self._due_readers, {}
        for serve in due:
            serve()

    def _stop_lingering(self, channel: Channel) -> None:
        timer, size = self._lingering.pop(channel)
        timer.cancel()
        self._lingering_bytes -= size

    def _close(self, channel: Channel) -> None:
        self._stop_lingering(channel)
        if self.open.get((channel.space, channel.topic)) is channel:
            del self.open[channel.space, channel.topic]
        channel.close()
