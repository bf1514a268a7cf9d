"""A reader's stream: the topics that one SSE or WebSocket connection watches, and what to send it next.

A channel marks a topic as due. When the connection can take more, `next_batch` collects what its reader
lacks of each due topic. Once a second it adds a *beat*: the broker's time, whether the stream is live, and
the reader's position in each topic.

Nearly always a reader keeps up, and lacks only a few small steps of one topic. Those are written at once, by
a plain call, and the connection's task sleeps on.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from runwire import Position, RunwireError
from runwire_broker.gateway.auth.identity import Identity, expired_error, has_expired
from runwire_broker.gateway.http.outgoing import SLICE_BYTES
from runwire_broker.gateway.http.replies import error_object
from runwire_broker.gateway.limits.quotas import Quotas
from runwire_broker.gateway.streaming.channels import Channels, EncodedStep, size_of
from runwire_protocol.limits import KIB

BEAT_S = 1.0
"""The time between two beats."""
BATCH_BYTES = 256 * KIB
"""A batch takes no further topic once it has this many bytes."""

ControlMessage = dict[str, Any]
"""Anything that a reader is sent and that is no step: `ready`, `beat`, `synced` or `error`."""
WriteNow = Callable[[list[EncodedStep]], bool]
"""A function that writes steps to a reader without waiting, or else writes nothing and returns False."""


def error_message(topic: str | None, error: RunwireError) -> ControlMessage:
    """Return the control message for an error of one topic, or with None, of the whole stream."""
    return {"type": "error", "topic": topic, **error_object(error)}


class PendingSync(NamedTuple):
    """A reader's `sync` that has not been answered, with the `id` that the answer must have."""

    check: int
    """The ticket from the follower's `request_sync`. `synced` is sent once the follower has reached it."""
    id: int | str


class TopicWatch:
    """One reader's position in one topic's channel. It counts towards `max_watches` until it is closed."""

    def __init__(self, stream: "ReaderStream", topic: str, since: Position | None) -> None:
        self._stream = stream
        self.topic = topic
        self.epoch, self.seq = (since.epoch, since.seq) if since else ("", 0)
        self.sync: PendingSync | None = None
        """The reader's latest `sync` of this topic, until it has been answered."""
        space = stream.identity.space
        with ExitStack() as held:
            held.enter_context(stream.quotas.hold_watch(space))
            self.channel = stream.channels.join(space, topic, self)
            held.callback(stream.channels.leave, self.channel, self)
            self._held = held.pop_all()
        self._first_check = self.channel.follower.request_sync()
        """A ticket from `request_sync`. No step is sent until the channel has caught up with the broker,
        because the reader may already have seen a later position than the channel's.
        """

    def close(self) -> None:
        self._held.close()

    def has_synced(self, sync: PendingSync) -> bool:
        """Whether `take` has all that the broker had when the reader sent a `sync`."""
        return self.channel.follower.has_synced(sync.check)

    def wake(self) -> None:
        """Mark the topic as due in the reader's stream."""
        self._stream.due_topics[self.topic] = None
        self._stream.wake()

    def offer(self, steps: list[EncodedStep], now: float) -> None:
        """Write steps at once if they are the reader's next, and else leave them for `next_batch`."""
        first = steps[0]
        if first.seq == self.seq + 1 and first.epoch == self.epoch and self._stream.write_now(steps, now):
            self.seq += len(steps)
        else:
            self.wake()

    def take(self) -> list[EncodedStep] | None:
        """Return the steps or the snapshot that the reader lacks, and advance its position.

        Return None, and advance nothing, if that is large and must wait because the reader's space is full.
        """
        channel = self.channel
        if not channel.follower.has_synced(self._first_check):
            return []
        steps = channel.steps_after(self.epoch, self.seq)
        is_space_full = channel.space in self._stream.channels.outgoing.full_spaces
        if is_space_full and (steps is None or size_of(steps) > SLICE_BYTES):
            return None
        if steps is None:
            steps = [self._stream.channels.snapshot(channel)]
        if steps:
            self.epoch, self.seq = steps[-1].epoch, steps[-1].seq
        return steps


class ReaderStream:
    """The topics that one SSE or WebSocket connection watches, as a series of batches to send."""

    def __init__(self, channels: Channels, quotas: Quotas, identity: Identity) -> None:
        self.channels = channels
        self.quotas = quotas
        self.identity = identity
        self.watches: dict[str, TopicWatch] = {}
        self.due_topics: dict[str, None] = {}
        """The topics that may have something new for the reader, in the order in which to serve them."""
        self.endings: dict[str, ControlMessage] = {}
        """The errors with which watches were ended, by topic, until the reader has been sent them."""
        self._postponed: dict[str, None] = {}
        """The topics that were held back because the space is full. They are due again at the next beat."""
        self._loop = asyncio.get_running_loop()
        self._woken: asyncio.Future[None] = self._loop.create_future()
        self._write_now: WriteNow | None = None
        """Set while `next_batch` waits, when all that was collected before has been written."""
        self._wrote_at = 0.0
        self._beat_due = False
        self.has_expired = False
        """Whether the reader has been told that its token has expired."""
        self._timer = self._loop.call_later(BEAT_S, self._on_timer)

    def close(self) -> None:
        self._timer.cancel()
        for topic in list(self.watches):
            self.unwatch(topic)

    def watch(self, topic: str, since: Position | None) -> None:
        """Start watching a topic from a position or a snapshot. This replaces any earlier watch of it."""
        self.unwatch(topic)
        self.watches[topic] = TopicWatch(self, topic, since)

    def end_watch(self, topic: str, error: RunwireError) -> None:
        """Stop watching a topic at once, and have the reader told why."""
        self.unwatch(topic)
        self.endings[topic] = error_message(topic, error)
        self.wake()

    def unwatch(self, topic: str) -> None:
        self.endings.pop(topic, None)
        self.due_topics.pop(topic, None)
        self._postponed.pop(topic, None)
        if watch := self.watches.pop(topic, None):
            watch.close()

    def sync(self, topic: str, id: int | str) -> None:
        """Have the reader sent `synced` with this `id`, once it has every step that the broker has now."""
        if watch := self.watches.get(topic):
            watch.sync = PendingSync(watch.channel.follower.request_sync(), id)

    def renew(self, identity: Identity) -> None:
        """Go on under a new token's identity, also if the last token has expired."""
        self.identity = identity
        self.has_expired &= has_expired(identity)
        self.wake()

    def wake(self) -> None:
        """Have `next_batch` look again for something to send."""
        if not self._woken.done():
            self._woken.set_result(None)

    def write_now(self, steps: list[EncodedStep], now: float) -> bool:
        """Write steps if nothing has to be waited for, and return whether that was done.

        Only one topic is written so in a pass of the loop. A reader of many gets the others in one batch.
        """
        if not self._write_now or now == self._wrote_at or now >= self.identity.expires_at:
            return False
        self._wrote_at = now
        return self._write_now(steps)

    async def next_batch(self, write_now: WriteNow) -> list[EncodedStep | ControlMessage]:
        """Wait until there is something to send that `write_now` has not taken, and return all of that."""
        while True:
            self._write_now = write_now
            try:
                await self._woken
            finally:
                self._write_now = None
            self._woken = self._loop.create_future()
            if batch := self._collect():
                return batch

    def _collect(self) -> list[EncodedStep | ControlMessage]:
        """Return what can be sent now, which may be nothing. An expired token gets no steps."""
        batch: list[EncodedStep | ControlMessage] = [*self.endings.values()]
        self.endings = {}
        if time.time() < self.identity.expires_at:
            size = 0
            while self.due_topics:
                topic = next(iter(self.due_topics))
                del self.due_topics[topic]
                size += self._collect_topic(self.watches[topic], batch)
                if size >= BATCH_BYTES:
                    self.wake()  # the rest goes in the next batch
                    break
        elif not self.has_expired:
            self.has_expired = True
            batch.append(error_message(None, expired_error()))
        if self._beat_due:
            self._beat_due = False
            batch.append(self._beat())
        return batch

    def _collect_topic(self, watch: TopicWatch, batch: list[EncodedStep | ControlMessage]) -> int:
        """Add to `batch` what the reader lacks of one topic, and return the size of those steps in bytes."""
        channel = watch.channel
        steps = watch.take()
        batch += steps or ()
        if error := channel.follower.error:
            batch.append(error_message(watch.topic, error))
            self.unwatch(watch.topic)
        elif steps is None:
            self._postponed[watch.topic] = None
        elif watch.sync and watch.has_synced(watch.sync):
            batch.append({"type": "synced", "topic": watch.topic, "id": watch.sync.id})
            watch.sync = None
        return size_of(steps or [])

    def _beat(self) -> ControlMessage:
        heads = {topic: {"epoch": w.epoch, "seq": w.seq} for topic, w in self.watches.items() if w.epoch}
        is_held_back = any(topic in heads for topic in self._postponed)
        connection = self.channels.connection
        live = connection.is_live(self.identity.space) and not is_held_back
        return {"type": "beat", "now": connection.now(), "live": live, "heads": heads}

    def _on_timer(self) -> None:
        self._timer = self._loop.call_later(BEAT_S, self._on_timer)
        self._beat_due = True
        self.due_topics |= self._postponed
        self._postponed = {}
        self.wake()
