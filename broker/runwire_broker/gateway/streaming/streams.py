"""A stream: what one SSE or WebSocket connection follows, and what it is owed next."""

import asyncio
import time
from contextlib import ExitStack
from typing import Any

from runwire import Position, RunwireError
from runwire_broker.gateway.auth.tokens import Identity, expired
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.outgoing import SLICE_BYTES
from runwire_broker.gateway.http.replies import error_object
from runwire_broker.gateway.streaming.channels import Encoded
from runwire_protocol.limits import KIB

BEAT_S = 1.0
BATCH_BYTES = 256 * KIB

Note = dict[str, Any]
"""Anything that is not a step."""


def error_note(topic: str | None, error: RunwireError) -> Note:
    return {"type": "error", "topic": topic, **error_object(error)}


class Watch:
    """A reader's position in one channel."""

    def __init__(self, stream: "Stream", topic: str, since: Position | None) -> None:
        self._stream, self.topic = stream, topic
        self.epoch, self.seq = (since.epoch, since.seq) if since else ("", 0)
        self.sync: tuple[int, int | str] | None = None
        """The doubt that has to be cleared first, and the id to answer with."""
        backend, space = stream.backend, stream.identity.space
        with ExitStack() as held:
            held.enter_context(backend.quotas.hold(space, "max_watches"))
            self.channel = backend.channels.join(space, topic, self.wake)
            held.callback(backend.channels.leave, self.channel, self.wake)
            self.close = held.pop_all().close
        self._opening = self.channel.follower.doubt()  # a shared view may be behind what the reader has seen

    def wake(self) -> None:
        self._stream.owed[self.topic] = None
        self._stream.wake()

    def take(self) -> list[Encoded] | None:
        """What the reader lacks. None if that is much, and has to wait because its space is full."""
        channel = self.channel
        if not channel.follower.has_cleared(self._opening):
            return []
        steps = channel.after(self.epoch, self.seq)
        if channel.space in self._stream.backend.outgoing.full and (
            steps is None or _size(steps) > SLICE_BYTES
        ):
            return None
        if steps is None:
            steps = [self._stream.backend.channels.snapshot(channel)]
        if steps:
            self.epoch, self.seq, _ = steps[-1]
        return steps


class Stream:
    def __init__(self, backend: Backend, identity: Identity) -> None:
        self.backend, self.identity = backend, identity
        self.watches: dict[str, Watch] = {}
        self.owed: dict[str, None] = {}
        self._postponed: dict[str, None] = {}
        """The topics to try again at the next beat."""
        self._loop = asyncio.get_running_loop()
        self._woken: asyncio.Future[None] = self._loop.create_future()
        self._beat_due = False
        self.has_expired = False
        """Whether the reader has been told that its token has."""
        self._timer = self._loop.call_later(BEAT_S, self._on_timer)

    def close(self) -> None:
        self._timer.cancel()
        for topic in list(self.watches):
            self.unwatch(topic)

    def watch(self, topic: str, since: Position | None) -> None:
        self.unwatch(topic)
        self.watches[topic] = Watch(self, topic, since)

    def unwatch(self, topic: str) -> None:
        self.owed.pop(topic, None)
        self._postponed.pop(topic, None)
        if watch := self.watches.pop(topic, None):
            watch.close()

    def sync(self, topic: str, id: int | str) -> None:
        if watch := self.watches.get(topic):
            watch.sync = watch.channel.follower.doubt(), id

    def renew(self, identity: Identity) -> None:
        self.identity, self.has_expired = identity, False
        self.wake()

    def wake(self) -> None:
        if not self._woken.done():
            self._woken.set_result(None)

    async def next(self) -> list[Encoded | Note]:
        """All that has piled up since the last call, once there is anything."""
        while True:
            await self._woken
            self._woken = self._loop.create_future()
            if batch := self._collect():
                return batch

    def _collect(self) -> list[Encoded | Note]:
        batch: list[Encoded | Note] = []
        if time.time() < self.identity.expires_at:
            size = 0
            while self.owed:
                del self.owed[topic := next(iter(self.owed))]
                size += self._serve(self.watches[topic], batch)
                if size >= BATCH_BYTES:
                    self.wake()  # the rest goes in the next batch
                    break
        elif not self.has_expired:
            self.has_expired = True
            batch.append(error_note(None, expired()))
        if self._beat_due:
            self._beat_due = False
            batch.append(self._beat())
        return batch

    def _serve(self, watch: Watch, batch: list[Encoded | Note]) -> int:
        channel = watch.channel
        steps = watch.take()
        batch += steps or ()
        if error := channel.follower.error:
            batch.append(error_note(watch.topic, error))
            self.unwatch(watch.topic)
        elif steps is None:
            self._postponed[watch.topic] = None
        elif watch.sync and channel.follower.has_cleared(watch.sync[0]):
            batch.append({"type": "synced", "topic": watch.topic, "id": watch.sync[1]})
            watch.sync = None
        return _size(steps or [])

    def _beat(self) -> Note:
        heads = {topic: {"epoch": w.epoch, "seq": w.seq} for topic, w in self.watches.items() if w.epoch}
        is_held_back = any(topic in heads for topic in self._postponed)
        live = self.backend.subscriptions.is_live(self.identity.space) and not is_held_back
        return {"type": "beat", "now": self.backend.client.now(), "live": live, "heads": heads}

    def _on_timer(self) -> None:
        self._timer, self._beat_due = self._loop.call_later(BEAT_S, self._on_timer), True
        self.owed, self._postponed = self.owed | self._postponed, {}
        self.wake()


def _size(steps: list[Encoded]) -> int:
    return len(steps[0].json) if len(steps) == 1 else sum(len(step.json) for step in steps)
