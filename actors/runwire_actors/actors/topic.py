"""What the actors of all topics share: waking, receipts, numbered steps, and the commit gate."""

from collections import deque
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Raw, Struct

from runwire_actors.records.store import OUTBOX, RECEIPTS, Erase, Put, StoreError
from runwire_actors.rules.decision import Decision, Forward, digest
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.long_reads import failure_of
from runwire_actors.services.scheduler import LoopActor
from runwire_protocol import wire
from runwire_protocol.commands import DeleteRun, Sync, Synced
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.events import Step
from runwire_protocol.ids import new_id
from runwire_protocol.limits import KIB
from runwire_protocol.logs import log
from runwire_protocol.state import Position

if TYPE_CHECKING:
    from runwire_actors.runtime.runtime import Runtime

RECEIPT_S = 24 * 3600
REPLAY_STEPS = 256
REPLAY_BYTES = 128 * KIB


class Receipt(Struct, frozen=True, array_like=True):
    digest: bytes
    """Empty after a migration, since a digest cannot be carried over. Any command with the id is a repeat."""
    failure: Failure | None
    result: Raw


class TopicActor(LoopActor):
    """Owns one topic. Every output leaves through `after_commit`, and so in order and only once stored."""

    READS: ClassVar[frozenset[type]] = frozenset()
    """The messages that need something from the store before they are decided."""

    def __init__(self, runtime: "Runtime", space: str, topic: str) -> None:
        super().__init__(runtime.scheduler, space)
        self.runtime, self.topic = runtime, topic
        self.prefix = wire.prefix(space, topic)
        self.batch = runtime.committed
        self.used_at = runtime.clock.ticked_at
        self.published: tuple[str, int] | None = None
        """The last position that is on disk."""
        self._forget()

    def _forget(self) -> None:
        self.awake = False
        self.epoch, self.seq = new_id(), 0
        self._replay: deque[bytes] = deque()
        self._replay_bytes = 0
        self._snapshot: Synced | None = None
        """Kept until the next step, so that a crowd of views, or a flood, shares one copy."""

    # For each kind of actor to fill in

    async def wake(self) -> None:
        """Load the state from the store."""

    def reads(self, message: Any) -> bool:
        return type(message) in self.READS

    async def read(self, mail: Envelope) -> Any:
        """Fetch what deciding `mail` needs."""

    def puts_off(self, mail: Envelope) -> bool:
        """Take over a command or a read that is not to be handled here and now."""
        return False

    def adds(self, message: Any, facts: Any) -> bool:
        """Whether a command is one that a space's quota refuses."""
        return False

    def decide(self, mail: Envelope, facts: Any) -> tuple[Any, Decision]:
        return None, Decision()

    def freeze(self) -> Any:
        """The state as a snapshot."""

    def carry_out(self, mail: Envelope, out: Decision) -> None:
        """Pass on the parts of a decision that only this kind of actor makes."""

    def is_due(self, up: float) -> bool:
        return False

    def is_spare(self, unused_since: float) -> bool:
        """Whether it may leave memory."""
        return self.used_at < unused_since

    # The way of a message

    def after_commit(self, output: Any, *arguments: Any) -> None:
        self.batch.then(output, *arguments)

    def on_receive(self, mail: Envelope) -> None:
        if self.awake and not mail.id and not self.reads(mail.message):
            self._handle(mail, None)
        else:
            self.pause_for(mail, self._read_and_handle(mail))

    async def _read_and_handle(self, mail: Envelope) -> None:
        await self.batch.wait()  # so that the store has all that this actor has decided
        if not self.awake:
            await self.wake()
            self.awake, self.published = True, (self.epoch, 0)
        if mail.id and (
            stored := await self.runtime.store.get(self.space, RECEIPTS, self._receipt_key(mail))
        ):
            self._finish(mail, _recall(wire.decoder(Receipt).decode(stored), mail), Decision())
            return
        if self.puts_off(mail):
            return
        try:
            facts = await self.read(mail) if self.reads(mail.message) else None
            if self.adds(mail.message, facts):
                await self.runtime.quotas.check(self.space)
        except RunwireError as error:
            self._finish(mail, Failure.of(error), Decision())
        else:
            self._handle(mail, facts)

    def _handle(self, mail: Envelope, facts: Any) -> None:
        reply: Any
        try:
            if type(mail.message) is Sync:
                if mail.message.gap:
                    self.runtime.counts["gaps"] += 1
                reply, out = self._sync(mail.message.since), Decision()
            else:
                reply, out = self.decide(mail, facts)
        except RunwireError as error:
            reply, out = Failure.of(error), Decision()
        if mail.id and _needs_receipt(mail.message, reply):
            failure, result = (reply, None) if type(reply) is Failure else (None, reply)
            receipt = wire.pack(Receipt(digest(mail.message), failure, Raw(wire.pack(result))))
            expires_at = self.runtime.clock.now().wall + RECEIPT_S
            out.changes.append(Put(RECEIPTS, self._receipt_key(mail), receipt, expires_at))
        if mail.outbox_key:
            out.changes.append(Erase.one(OUTBOX, mail.outbox_key))
        self._finish(mail, reply, out)

    def _finish(self, mail: Envelope, reply: Any, out: Decision) -> None:
        runtime = self.runtime
        self.used_at = runtime.clock.ticked_at
        if out.changes:
            self.batch = runtime.journal.write(self.space, out.changes)
        if out.events:
            self._number(out)
        self.carry_out(mail, out)
        if out.notices:
            self.batch = runtime.post.send(self.space, self.topic, out.notices, mail.cascade)
        if type(reply) is Forward:
            forwarded = Envelope(reply.request, mail.reply, mail.id, mail.peer)
            self.after_commit(runtime.deliver, self.space, reply.request.address, forwarded)
        elif mail.reply:
            self.reply(mail, reply)
        if mail.cascade:
            runtime.post.done(mail.cascade)

    def reply(self, mail: Envelope, reply: Any) -> None:
        self.after_commit(mail.reply, reply)

    def _receipt_key(self, mail: Envelope) -> str:
        return f"{self.topic}/{mail.id}"

    def on_error(self, mail: Envelope, error: BaseException) -> None:
        """The state may be half changed, and none of that was passed on. So wake again from the store."""
        if isinstance(error, StoreError) and mail.reply and self.space not in self.runtime.recovery.spaces:
            self._finish(mail, failure_of(error), Decision())  # reading comes before deciding
            return
        if isinstance(error, StoreError):
            self.runtime.fail(error)
            return
        log.error("actor_failed", topic=self.topic, on=type(mail.message).__name__, exc_info=error)
        self.runtime.counts["actor_errors"] += 1
        was_awake = self.awake
        self._forget()
        if mail.outbox_key and not mail.retried:
            mail.retried = True
            self.tell(mail)
            self.actor_inbox.envelopes.rotate(1)
            return
        self.runtime.post.done(mail.cascade)
        if mail.reply:
            self.after_commit(mail.reply, Failure("internal", "The broker failed at this. Its log says why."))
        if was_awake:
            self.tell(Envelope(Sync(self.topic)))

    # Broadcasts

    @property
    def position(self) -> Position:
        return Position(self.epoch, self.seq)

    def _number(self, out: Decision) -> None:
        self.seq, self._snapshot = self.seq + 1, None
        step = wire.pack(Step(self.epoch, self.seq, tuple(out.events)))
        replay = self._replay
        replay.append(step)
        self._replay_bytes += len(step)
        while self._replay_bytes > REPLAY_BYTES or len(replay) > REPLAY_STEPS:
            self._replay_bytes -= len(replay.popleft())
        self.batch.then(self._publish, self.epoch, self.seq, step)

    def _publish(self, epoch: str, seq: int, step: bytes) -> None:
        self.published = epoch, seq
        self.runtime.outlet.publish(self.prefix, seq, step)

    def _sync(self, since: Position | None) -> Synced:
        if since and since.epoch == self.epoch and 0 <= (missed := self.seq - since.seq) <= len(self._replay):
            return Synced(tuple(map(Raw, islice(self._replay, len(self._replay) - missed, None))))
        self._snapshot = self._snapshot or Synced(snapshot=Raw(wire.pack(self.freeze())))
        return self._snapshot


def _needs_receipt(command: Any, reply: Any) -> bool:
    """A refusal has changed nothing, and time may cure it, so the same id may be tried again.

    Not so a delete of a run that is not there: a late copy of that would take a run that was made since.
    """
    return type(command) is DeleteRun if type(reply) is Failure else type(reply) is not Forward


def _recall(receipt: Receipt, mail: Envelope) -> Any:
    if receipt.digest and receipt.digest != digest(mail.message):
        return Failure("id_conflict", f"The id {mail.id!r} was used for another command. Use a new one.")
    return receipt.failure or receipt.result
