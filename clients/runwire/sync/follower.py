"""Following one topic: drop what was seen, repair a gap, or start again from a snapshot. No I/O."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from runwire_protocol import wire
from runwire_protocol.commands import Sync, Synced
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.events import PendingAdded, PendingRemoved, Resynced, RunDeleted, Step
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log, log_entries
from runwire_protocol.replicas.apply import Replica
from runwire_protocol.state import Position, RunState
from runwire_protocol.topics import KINDS, kind_of, name_of

EARLY_STEPS = 256
EARLY_BYTES = 4 * MIB
"""The steps that are kept while a gap is repaired. Any others are asked for again."""

_decode_step = wire.decoder(Step).decode

Listener = Callable[[Step | None, int], None]
"""Gets each step with its size in bytes, or None when something else about the follower has changed."""


@dataclass
class ViewStats:
    """`gaps` counts the times that a view missed steps, and `resyncs` its snapshots after the first."""

    gaps: int = 0
    resyncs: int = 0


class Follower:
    def __init__(self, topic: str, ask: Callable[[Sync], object]) -> None:
        self.topic, self._name, self._ask = topic, name_of(topic), ask
        self.listeners: list[Listener] = []
        self.stats = ViewStats()
        self.epoch, self.seq = "", 0
        self._failure: Failure | None = None
        self.started = False
        self.quiet = True
        self.replica: Replica | None = None
        self._state: Any = None
        self._needs_snapshot = True
        self._early: deque[tuple[Step, int]] = deque()
        self._early_bytes = 0
        self._asking = False
        self._doubts = self._doubts_asked = self._doubts_cleared = 0

    @property
    def state(self) -> Any:
        if self._state is None and self.replica:
            self._state = self.replica.freeze(Position(self.epoch, self.seq))
        return self._state

    @property
    def error(self) -> RunwireError | None:
        """Why it will follow no further. Each is new, as one that was raised would hold frames in a cycle."""
        return self._failure.exception() if self._failure else None

    @property
    def sure(self) -> bool:
        """Whether the state is at least as new as the broker's was at the last `doubt`."""
        return self.has_cleared(self._doubts)

    def start(self) -> None:
        """Take the first snapshot. The subscription must be in effect, or steps could slip between."""
        self.started = True
        self._sync()

    def doubt(self) -> int:
        self._doubts += 1
        self._sync()
        return self._doubts

    def has_cleared(self, doubt: int) -> bool:
        """As `sure`, for one doubt, whatever others have been raised since."""
        return not self._needs_snapshot and doubt <= self._doubts_cleared

    def receive(self, data: bytes) -> None:
        if self._failure:
            return
        step = _decode_step(data)
        if self._needs_snapshot or step.epoch != self.epoch or step.seq > self.seq + 1:
            self._keep_early(step, len(data))
            self._notice_gap()
        elif step.seq == self.seq + 1:
            self.quiet = False
            self._apply(step, len(data))

    def hear_head(self, head: Position | None) -> None:
        """A lost last step leaves no gap to see. Only the head shows it."""
        if not self.sure or head is None or head.epoch != self.epoch or head.seq > self.seq:
            self._notice_gap()

    def synced(self, reply: Synced | RunwireError) -> None:
        self._asking = False
        if isinstance(reply, RunwireError):
            if self.replica is None or reply.code == "not_found":
                self.end(reply)
            return
        if reply.snapshot:
            self._take_snapshot(reply.snapshot)
        missed = [(_decode_step(data), len(data)) for data in reply.steps]
        early, self._early, self._early_bytes = self._early, deque(), 0
        ahead = False
        for step, size in sorted([*missed, *early], key=lambda known: known[0].seq):
            if step.epoch == self.epoch and step.seq == self.seq + 1 and not self._needs_snapshot:
                self._apply(step, size)
            else:
                ahead |= step.epoch == self.epoch and step.seq > self.seq
        self._doubts_cleared = self._doubts_asked
        if ahead or not self.sure:
            self._sync()
        self.tell(None, 0)

    def end(self, error: RunwireError) -> None:
        self._failure = self._failure or Failure.of(error)
        self.tell(None, 0)

    def tell(self, step: Step | None, size: int) -> None:
        for listener in tuple(self.listeners):
            try:
                listener(step, size)
            except Exception:
                log.exception("listener_failed", topic=self.topic)

    def _keep_early(self, step: Step, size: int) -> None:
        while self._early_bytes > EARLY_BYTES or len(self._early) >= EARLY_STEPS:
            self._early_bytes -= self._early.popleft()[1]
        self._early.append((step, size))
        self._early_bytes += size

    def _notice_gap(self) -> None:
        gap = self.replica is not None and not self._asking
        self.stats.gaps += gap
        self._sync(gap=gap)

    def _sync(self, *, gap: bool = False) -> None:
        if self.started and not self._asking and not self._failure:
            self._asking, self._doubts_asked = True, self._doubts
            self._ask(Sync(self.topic, None if self._needs_snapshot else Position(self.epoch, self.seq), gap))

    def _apply(self, step: Step, size: int) -> None:
        assert self.replica
        if self._failure:
            return
        for event in step.events:
            self.replica.apply(event)
        self.seq, self._state = step.seq, None
        log_entries("client", self._name, step.seq, step.events)
        self.tell(step, size)
        if type(step.events[-1]) is RunDeleted:
            self.end(RunwireError("not_found", f"Run {self._name!r} was deleted."))

    def _take_snapshot(self, data: msgspec.Raw) -> None:
        state_type, replica_type = KINDS[kind_of(self.topic)]
        state, old = wire.decoder(state_type).decode(data), self.state
        epoch, seq = state.position.epoch, state.position.seq
        if epoch == self.epoch and seq <= self.seq:  # broadcasts overtook it
            self._needs_snapshot = False
            return
        self.stats.resyncs += old is not None
        self.replica, self._state, self._needs_snapshot = replica_type(state), state, False
        self.epoch, self.seq = epoch, seq
        if isinstance(state, RunState):
            _log_difference(old, state)
        self.tell(Step(epoch, seq, (Resynced(state),)), len(data))


def _log_difference(old: RunState | None, new: RunState) -> None:
    """Account for the entries whose events a snapshot has skipped."""
    log.debug("resynced", run=new.id, seq=new.position.seq)
    before, after = ({entry.id: entry for entry in state.pending} if state else {} for state in (old, new))
    placed = {message.id for message in new.messages}
    removed = [PendingRemoved(entry, id in placed) for id, entry in before.items() if id not in after]
    added = [PendingAdded(entry) for id, entry in after.items() if id not in before]
    log_entries("client", new.id, new.position.seq, [*removed, *added])
