"""`TopicActor`: what the actors of runs, workspaces and feeds have in common.

Each owns one topic, and takes every message through the same stages:

1. **Wake.** If its state is not in memory, it loads that from the store.
2. **Recall.** If the message is a command that has a receipt, it gives the stored reply and stops here.
3. **Read.** It fetches what the rule needs from the store. Its inbox is paused meanwhile.
4. **Decide.** The rule changes the state in memory, and returns a reply and a `Decision`.
5. **Finish.** The decision's changes go to the journal, and its events become the topic's next numbered step.
   The reply, the broadcast and all other outputs are released once the changes are on disk.

Most messages need none of the first three, and are decided at once.
"""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Raw

from runwire_actors.actors import receipts
from runwire_actors.records import keys
from runwire_actors.records.store import Erase, StoreError
from runwire_actors.rules.decision import Decision, Forward, LogLine
from runwire_actors.services.envelope import INTERNAL_FAILURE, Envelope
from runwire_actors.services.long_reads import failure_of
from runwire_actors.services.ports import TopicPorts
from runwire_actors.services.scheduler import LoopActor
from runwire_actors.services.timers import Timer
from runwire_protocol import wire
from runwire_protocol.commands import Sync, Synced
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.events import Step
from runwire_protocol.ids import new_id
from runwire_protocol.limits import KIB
from runwire_protocol.logs import log
from runwire_protocol.replicas.replay import ReplayBuffer
from runwire_protocol.state import Position

REPLAY_STEPS = 256
REPLAY_BYTES = 128 * KIB
"""A view whose missed steps fit in these two limits gets them again, and needs no snapshot."""


class TopicActor(LoopActor):
    """The one owner of a topic's state. Its outputs leave in order, and only once their cause is stored."""

    def __init__(self, ports: TopicPorts, space: str, topic: str) -> None:
        super().__init__(ports.scheduler, space)
        self.ports = ports
        self.topic = topic
        self.prefix = wire.prefix(space, topic)
        self.batch = ports.journal.empty
        """The batch that has this actor's newest change. Every output waits for it."""
        self.used_at = ports.clock.ticked_at
        self.check_at = 0.0
        """The event loop's time before which ticks skip this actor. Every decision sets it back to 0."""
        self.save_timers_at = 0.0
        self.published: tuple[str, int] | None = None
        """The epoch and number of the last step that has been broadcast."""
        self._forget()

    def _forget(self) -> None:
        """Start a new epoch, whose state is still to be loaded. Every view will take a new snapshot."""
        self.awake = False
        self.epoch = new_id()
        self.seq = 0
        self._replay: ReplayBuffer[bytes] = ReplayBuffer(REPLAY_STEPS, REPLAY_BYTES)
        self._snapshot: Synced | None = None
        """The encoded snapshot, kept until the next step so that a crowd of views shares one copy."""

    # For each kind of actor to fill in

    async def wake(self) -> None:
        """Load the state from the store."""

    def reads(self, message: Any) -> bool:
        """Whether something must be read from the store before `message` can be decided."""
        return False

    async def read(self, envelope: Envelope) -> Any:
        """Fetch the facts that deciding the message needs."""

    def puts_off(self, envelope: Envelope) -> bool:
        """Hand a message to a background task if it must not hold up the inbox, and return whether it was."""
        return False

    def adds(self, message: Any, facts: Any) -> bool:
        """Whether the message adds to its space, and so is refused if the space is over its quota."""
        return False

    def decide(self, envelope: Envelope, facts: Any) -> tuple[Any, Decision]:
        """Apply the message's rule, and return the reply and the decision. A refusal is raised."""
        return None, Decision()

    def freeze(self) -> Any:
        """The present state as an immutable snapshot."""

    def carry_out(self, envelope: Envelope, decision: Decision) -> None:
        """Act on the parts of a decision that only this kind of actor makes."""

    def reply(self, envelope: Envelope, reply: Any) -> None:
        """Send the reply as soon as it may be sent."""
        assert envelope.reply
        self.after_commit(envelope.reply, reply)

    def is_due(self, up: float) -> bool:
        """Whether the actor has something to do at this uptime, and so wants a `Tick`."""
        return False

    def may_be_evicted(self, unused_since: float) -> bool:
        """Whether the actor may leave memory. By default it may if it was last used before `unused_since`."""
        return self.used_at < unused_since

    def quiet_s(self, up: float, unused_since: float) -> float:
        """The least time until the actor is due or may be evicted, if it decides nothing meanwhile."""
        return self.used_at - unused_since

    def timers(self) -> Iterable[Timer]:
        """The timers that are running, and that a restart must not begin anew."""
        return ()

    # The stages of a message

    def after_commit(self, output: Callable[..., None], *arguments: Any) -> None:
        """Call `output` once all that this actor has decided so far is on disk."""
        self.batch.then(output, *arguments)

    def on_receive(self, envelope: Envelope) -> None:
        if self.awake and not envelope.id and not self.reads(envelope.message):
            self._handle(envelope, None)
        else:
            self.pause_for(envelope, self._read_and_handle(envelope))

    async def _read_and_handle(self, envelope: Envelope) -> None:
        await self.batch.wait()  # so that the store has all that this actor has decided
        if not self.awake:
            await self.wake()
            self.awake = True
            self.published = self.epoch, 0
        if envelope.id and (
            receipt := await receipts.find(self.ports.store, self.space, self.topic, envelope)
        ):
            self._finish(envelope, receipts.reply_from(receipt, envelope), Decision())
            return
        if self.puts_off(envelope):
            return
        try:
            facts = await self.read(envelope) if self.reads(envelope.message) else None
            if self.adds(envelope.message, facts):
                await self.ports.quotas.check(self.space)
        except RunwireError as error:
            self._finish(envelope, Failure.of(error), Decision())
        else:
            self._handle(envelope, facts)

    def _handle(self, envelope: Envelope, facts: Any) -> None:
        reply: Any
        try:
            if type(envelope.message) is Sync:
                reply, decision = self._sync(envelope.message), Decision()
            else:
                reply, decision = self.decide(envelope, facts)
        except RunwireError as error:
            reply, decision = Failure.of(error), Decision()
        if envelope.id and receipts.is_needed(envelope.message, reply):
            decision.changes.append(receipts.put(self.topic, envelope, reply, self.ports.clock.now().wall))
        if envelope.outbox_key:
            decision.changes.append(Erase.one(keys.OUTBOX, envelope.outbox_key))
        self._finish(envelope, reply, decision)

    def record(self, decision: Decision) -> None:
        """Hand a decision's changes to the journal, and make its events the topic's next step."""
        self.used_at = self.ports.clock.ticked_at
        self.check_at = self.save_timers_at = 0
        if decision.changes:
            self.batch = self.ports.journal.write(self.space, decision.changes)
        if decision.logged:
            self.batch = self.ports.log_writer.write(self.space, decision.logged)
        if decision.events:
            self._add_step(decision)

    def _finish(self, envelope: Envelope, reply: Any, decision: Decision) -> None:
        ports = self.ports
        self.record(decision)
        if decision.notices:
            self.batch = ports.outbox.send(self.space, self.topic, decision.notices, envelope.cascade)
        self.carry_out(envelope, decision)
        if decision.logs:
            self.after_commit(_write_logs, decision.logs)
        if type(reply) is Forward:
            forwarded = Envelope(reply.request, envelope.reply, envelope.id, envelope.peer, envelope.caller)
            self.after_commit(ports.deliver, self.space, reply.request.address, forwarded)
        elif envelope.reply:
            self.reply(envelope, reply)
        if envelope.cascade:
            ports.outbox.handled(envelope.cascade)

    # When a stage raises

    def on_error(self, envelope: Envelope, error: BaseException) -> None:
        if not isinstance(error, StoreError):
            self._start_over(envelope, error)
        elif envelope.reply and self.space not in self.ports.unrecovered:
            self._finish(envelope, failure_of(error), Decision())  # a read failed, so nothing has changed
        else:
            self.ports.background.fail(error)  # nobody would ask again, so only a new recovery can go on

    def _start_over(self, envelope: Envelope, error: BaseException) -> None:
        """Drop the state, which a rule may have left half changed, and load it from the store again.

        Nothing of that half change was stored or broadcast. A notice is tried once more, and a request fails.
        """
        log.error("actor_failed", topic=self.topic, on=type(envelope.message).__name__, exc_info=error)
        self.ports.metrics.counts["actor_errors"] += 1
        was_awake = self.awake
        self._forget()
        if envelope.outbox_key and not envelope.retried:
            envelope.retried = True
            self.tell(envelope)
            self.actor_inbox.envelopes.rotate(1)  # to the front, since notices keep their order
            return
        if envelope.cascade:
            self.ports.outbox.handled(envelope.cascade)
        if envelope.reply:
            self.after_commit(envelope.reply, INTERNAL_FAILURE)
        if was_awake:
            self.tell(Envelope(Sync(self.topic)))  # any message wakes it

    # Steps and snapshots

    @property
    def position(self) -> Position:
        return Position(self.epoch, self.seq)

    def _add_step(self, decision: Decision) -> None:
        """Number a decision's events as the topic's next step, and broadcast that after its commit."""
        self.seq += 1
        self._snapshot = None
        step = wire.pack(Step(self.epoch, self.seq, tuple(decision.events)))
        self._replay.append(step, len(step))
        self.batch.then(self._publish, self.epoch, self.seq, step)

    def _publish(self, epoch: str, seq: int, step: bytes) -> None:
        self.published = epoch, seq
        self.ports.outlet.publish(self.prefix, seq, step)

    def _sync(self, request: Sync) -> Synced:
        """Bring a view up to date: with the steps that it missed if they are kept, else with a snapshot."""
        if request.gap:
            self.ports.metrics.counts["gaps"] += 1
        if request.since and request.since.epoch == self.epoch:
            missed = self._replay.latest(self.seq - request.since.seq)
            if missed is not None:
                return Synced(tuple(map(Raw, missed)))
        if self._snapshot is None:
            self._snapshot = Synced(snapshot=Raw(wire.pack(self.freeze())))
        return self._snapshot


def _write_logs(lines: tuple[LogLine, ...]) -> None:
    for level, event, fields in lines:
        getattr(log, level)(event, **fields)
