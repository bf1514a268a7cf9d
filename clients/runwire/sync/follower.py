"""The follower, which keeps a copy of one topic equal to the broker's although broadcasts get lost. No I/O.

Every step of a topic has a position: an epoch, and a number, `seq`, that rises by one with each step. The
follower starts from a snapshot, and then compares each broadcast step with its own position. The next step is
applied, and one that it has already is dropped. A later step, or a step of another epoch, shows a *gap*: the
follower sets that step aside and sends the broker a `Sync` with its position. The broker answers with the
missed steps if it still has them, or else with a new snapshot. A lost last step leaves no gap to see, so the
`Receiver` also asks for the *head*, the broker's latest position, of each topic that has gone quiet.

A copy without gaps can still lag behind a command that was just acknowledged. A caller who must see the
command's effect requests a sync, and gets a *ticket*. The ticket is served by the reply to the first `Sync`
that is sent after it. Only one `Sync` is under way at a time, so many tickets share one.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from runwire_protocol import wire
from runwire_protocol.commands import Sync, Synced
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.events import PendingAdded, PendingRemoved, Resynced, RunDeleted, Step
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log, log_entries
from runwire_protocol.replicas.apply import Replica
from runwire_protocol.state import Position, RunState
from runwire_protocol.topics import TOPIC_KINDS, kind_of, name_of

MAX_EARLY_STEPS = 256
MAX_EARLY_BYTES = 4 * MIB
"""Limits on the steps that are set aside while a gap is repaired. The oldest are dropped first."""

_decode_step = wire.decoder(Step).decode

Listener = Callable[[Step | None, int], None]
"""A callback that gets each step that a follower applies, with its size in bytes.

It gets None in place of a step when a sync has finished, the follower has ended, or its node may have been
lost or found again.
"""


@dataclass
class ViewStats:
    """`gaps` counts the times that a view missed steps, and `resyncs` its snapshots after the first."""

    gaps: int = 0
    resyncs: int = 0


class _SizedStep(NamedTuple):
    """A step that has yet to be applied, and the size that it had on the wire."""

    step: Step
    size_bytes: int


class Follower:
    """A copy of one topic's state, which applies broadcast steps in order and repairs its own gaps.

    It calls `send_sync` when it needs the broker, and must then be given the broker's reply.
    """

    def __init__(self, topic: str, send_sync: Callable[[Sync], object]) -> None:
        self.topic = topic
        self._name = name_of(topic)
        self._send_sync = send_sync
        self.listeners: list[Listener] = []
        self.stats = ViewStats()
        self.epoch = ""
        self.seq = 0
        self.failure: Failure | None = None
        """Why the follower has ended, or None while it follows. `error` is the same as an exception."""
        self.started = False
        self.quiet = True
        """Whether no new step has been broadcast since the receiver's last head check."""
        self.replica: Replica | None = None
        """The mutable state to which steps are applied. It is None until the first snapshot."""
        self._frozen_state: Any = None
        self._needs_snapshot = True
        self._early: deque[_SizedStep] = deque()
        """The steps that arrived before their turn, set aside until the gap before them is filled."""
        self._early_bytes = 0
        self._sync_under_way = False
        self._last_ticket = 0
        self._ticket_under_way = 0
        """The last ticket that had been given out when the latest `Sync` was sent."""
        self._served_ticket = 0

    @property
    def state(self) -> Any:
        """The topic's state as an immutable value, made on demand. It is None until the first snapshot."""
        if self._frozen_state is None and self.replica:
            self._frozen_state = self.replica.freeze(Position(self.epoch, self.seq))
        return self._frozen_state

    @property
    def error(self) -> RunwireError | None:
        """Why the follower has ended, or None while it follows.

        Each read makes a new exception, since a kept one would hold stack frames in a cycle once raised.
        """
        return self.failure.exception() if self.failure else None

    @property
    def is_up_to_date(self) -> bool:
        """Whether the copy is at least as new as the broker's state was when a sync was last requested."""
        return self.has_synced(self._last_ticket)

    def start(self) -> None:
        """Ask for the first snapshot. The subscription must be in effect, or steps could be missed."""
        self.started = True
        self._sync()

    def request_sync(self) -> int:
        """Ask the broker whether the copy is behind, and return a ticket by which to await the answer."""
        self._last_ticket += 1
        self._sync()
        return self._last_ticket

    def has_synced(self, ticket: int) -> bool:
        """Whether the copy is at least as new as the broker's state was when `ticket` was given out."""
        return not self._needs_snapshot and ticket <= self._served_ticket

    def receive(self, data: bytes) -> None:
        """Take a broadcast step: apply it if it is the next, drop it if it is old, or else repair the gap."""
        if self.failure:
            return
        step = _decode_step(data)
        if self._needs_snapshot or step.epoch != self.epoch or step.seq > self.seq + 1:
            self._set_aside(step, len(data))
            self._repair_gap()
        elif step.seq == self.seq + 1:
            self.quiet = False
            self._apply(step, len(data))

    def check_head(self, head: Position | None) -> None:
        """Compare the copy with the broker's last position, and sync if it is behind or a ticket is unserved.

        This finds a lost last step, which no later step reveals. `head` is None if the broker does not have
        the topic in memory, which also causes a sync.
        """
        is_behind = head is None or head.epoch != self.epoch or head.seq > self.seq
        if is_behind or not self.is_up_to_date:
            self._repair_gap()

    def on_sync_reply(self, reply: Synced | RunwireError) -> None:
        """Take the broker's reply to a `Sync`, and send another if the copy is still behind.

        An error ends the follower if it has no state yet or the run is gone. Otherwise the next head check
        tries again.
        """
        self._sync_under_way = False
        if isinstance(reply, RunwireError):
            if self.replica is None or reply.code == "not_found":
                self.end(reply)
            return
        if reply.snapshot:
            self._take_snapshot(reply.snapshot)
        gap_remains = self._catch_up([_SizedStep(_decode_step(data), len(data)) for data in reply.steps])
        self._served_ticket = self._ticket_under_way
        if gap_remains or not self.is_up_to_date:
            self._sync()
        self.notify_listeners(None, 0)

    def end(self, error: RunwireError) -> None:
        """Stop following for good, and tell the listeners. Of several errors, the first is kept."""
        self.failure = self.failure or Failure.of(error)
        self.notify_listeners(None, 0)

    def notify_listeners(self, step: Step | None, size_bytes: int) -> None:
        """Call every listener. One that raises is logged, and does not keep the others from being called."""
        for listener in tuple(self.listeners):
            try:
                listener(step, size_bytes)
            except Exception:
                log.exception("listener_failed", topic=self.topic)

    def _set_aside(self, step: Step, size_bytes: int) -> None:
        while self._early_bytes > MAX_EARLY_BYTES or len(self._early) >= MAX_EARLY_STEPS:
            self._early_bytes -= self._early.popleft().size_bytes
        self._early.append(_SizedStep(step, size_bytes))
        self._early_bytes += size_bytes

    def _repair_gap(self) -> None:
        """Sync, and count a gap unless the first snapshot or an earlier repair is still awaited."""
        is_new_gap = self.replica is not None and not self._sync_under_way
        if is_new_gap:
            self.stats.gaps += 1
        self._sync(gap=is_new_gap)

    def _sync(self, *, gap: bool = False) -> None:
        """Send a `Sync`, unless one is under way or the follower has not started or has ended."""
        if not self.started or self._sync_under_way or self.failure:
            return
        self._sync_under_way = True
        self._ticket_under_way = self._last_ticket
        since = None if self._needs_snapshot else Position(self.epoch, self.seq)
        self._send_sync(Sync(self.topic, since, gap))

    def _catch_up(self, missed: list[_SizedStep]) -> bool:
        """Apply the missed steps and those set aside, in order, and return whether a gap remains."""
        steps = sorted([*missed, *self._early], key=lambda sized: sized.step.seq)
        self._early.clear()
        self._early_bytes = 0
        gap_remains = False
        for step, size_bytes in steps:
            if step.epoch != self.epoch:
                continue
            if step.seq == self.seq + 1 and not self._needs_snapshot:
                self._apply(step, size_bytes)
            elif step.seq > self.seq:
                gap_remains = True
        return gap_remains

    def _apply(self, step: Step, size_bytes: int) -> None:
        assert self.replica
        if self.failure:
            return
        for event in step.events:
            self.replica.apply(event)
        self.seq = step.seq
        self._frozen_state = None
        log_entries("client", self._name, step.seq, step.events)
        self.notify_listeners(step, size_bytes)
        if type(step.events[-1]) is RunDeleted:
            self.end(RunwireError("not_found", f"Run {self._name!r} was deleted."))

    def _take_snapshot(self, data: msgspec.Raw) -> None:
        """Replace the copy with a snapshot, which the listeners get as a `Resynced` step."""
        state_type, replica_type = TOPIC_KINDS[kind_of(self.topic)]
        state = wire.decoder(state_type).decode(data)
        position = state.position
        self._needs_snapshot = False
        if position.epoch == self.epoch and position.seq <= self.seq:  # broadcasts overtook the snapshot
            return
        old_state = self.state
        if old_state is not None:
            self.stats.resyncs += 1
        self.replica = replica_type(state)
        self._frozen_state = state
        self.epoch = position.epoch
        self.seq = position.seq
        if isinstance(state, RunState):
            _log_skipped_entries(old_state, state)
        self.notify_listeners(Step(self.epoch, self.seq, (Resynced(state),)), len(data))


def _log_skipped_entries(old: RunState | None, new: RunState) -> None:
    """Log the pending entries that a snapshot adds or removes, since the follower never sees their events."""
    log.debug("resynced", run=new.id, seq=new.position.seq)
    before = {entry.id: entry for entry in old.pending} if old else {}
    after = {entry.id: entry for entry in new.pending}
    message_ids = {message.id for message in new.messages}
    removed = [PendingRemoved(entry, id in message_ids) for id, entry in before.items() if id not in after]
    added = [PendingAdded(entry) for id, entry in after.items() if id not in before]
    log_entries("client", new.id, new.position.seq, [*removed, *added])
