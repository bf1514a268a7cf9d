"""The run actor: the one owner of a run's buffer, generation and pending entries."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.actors.run_timers import resume_timers
from runwire_actors.actors.topic import TopicActor
from runwire_actors.reads.chunks import Chunks
from runwire_actors.reads.facts import FactReader
from runwire_actors.reads.queries import FindQueues, Queries
from runwire_actors.records.notices import Addressed, EraseChunk, Retracted, Spawned, Unsent
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.run import decide as rules
from runwire_actors.rules.run.answering import AnswerFromAbove
from runwire_actors.rules.run.state import LoadedRun
from runwire_actors.rules.workspace import Resolve
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.long_reads import failure_of
from runwire_actors.services.ports import RunPorts, TopicPorts
from runwire_protocol import commands as c
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import TurnEnded
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log, log_entries
from runwire_protocol.state import Resolution, RunState
from runwire_protocol.topics import name_of

ERASED_WITHIN_S = 5
"""How long the reply to a delete waits for the last chunk to be erased."""

_LARGE_LOOKUPS = frozenset({c.GetMessage, c.GetOutline, c.GetFile})
_LOOKUPS = _LARGE_LOOKUPS | {c.GetHistory, c.GetResult, w.Collect, FindQueues}
_APPROVALS = frozenset({w.RequestApproval, w.AskApproval})
_TREE_WIDE = (c.SendMessage, c.Regenerate, c.Stop, c.DeleteRun, c.Answer, c.EditPending, c.Recall)


class WakeUp(Struct, frozen=True):
    """Has a run load itself, after a restart. The reply is a `HeldJob` for each job that a worker holds."""


class HeldJob(NamedTuple):
    """An attempt at a turn or a call, and the id of the worker that has claimed it."""

    id: str
    attempt: int
    holder: str


class RunActor(TopicActor):
    READS = _LOOKUPS | {c.SendMessage, c.Regenerate, c.EditPending, c.Recall, c.Warm, w.Claim}
    READS |= {c.Answer, AnswerFromAbove, Addressed, Retracted, Unsent, EraseChunk}

    def __init__(self, ports: TopicPorts, run_ports: RunPorts, space: str, topic: str) -> None:
        super().__init__(ports, space, topic)
        self._run_ports = run_ports
        self.run = LoadedRun(space, name_of(topic), self.epoch, ports.limits)
        self._tree = space, root_of(self.run.id)
        self._waiting: dict[str, dict[bytes, None]] = {}
        """The clients that wait for each send's result."""
        self._histories = 0
        """How many are being read beside this actor."""

    async def wake(self) -> None:
        run = LoadedRun(self.space, self.run.id, self.epoch, self.ports.limits)
        stored = await FactReader(self.ports.store, run).state()
        for signal in rules.wake(run, self.ports.clock.now(), *stored):
            self._run_ports.tell_dispatcher(Envelope(signal))
        resume_timers(run, self._run_ports.timers)
        self.run = run
        self._count_self()

    def reads(self, message: Any) -> bool:
        """In a child, an approval may have been remembered above."""
        if type(message) is not w.Operate:
            return type(message) in self.READS
        return bool(self.run.parent) and not _APPROVALS.isdisjoint(map(type, message.operations))

    async def read(self, envelope: Envelope) -> Any:
        store, message, kind = self.ports.store, envelope.message, type(envelope.message)
        if kind in _LARGE_LOOKUPS:
            async with self._run_ports.long_reads.permit(self.space) as long_reads:
                return await Queries(long_reads, self.run).answer(message)
        if kind in _LOOKUPS:
            return await Queries(store, self.run).answer(message)
        if kind is EraseChunk:
            return await Chunks(store.long_reads, self.run).next()
        return await FactReader(store, self.run).facts(message)

    def puts_off(self, envelope: Envelope) -> bool:
        kind = type(envelope.message)
        if kind is c.GetHistory:
            self._histories += 1
            self.ports.background.start(self._serve_history(envelope))
        elif kind is c.CreateRun and not self.run.exists and self._run_ports.eraser.is_erasing(*self._tree):
            self.ports.background.start(self._create_when_erased(envelope))
        else:
            return False
        return True

    async def _serve_history(self, envelope: Envelope) -> None:
        """Read beside the actor, which goes on meanwhile. A page that an edit has crossed is read again."""
        try:
            async with self._run_ports.long_reads.permit(self.space) as store:
                run, removals = self.run, self.run.removals
                queries = Queries(store, run)
                await self.batch.wait()
                reply = await queries.answer(envelope.message)
        except Exception as error:
            reply = failure_of(error)
        self._histories -= 1
        if self.awake and self.run is run and run.removals == removals:
            self._finish(envelope, reply, Decision())
        else:
            self.tell(envelope)

    async def _create_when_erased(self, envelope: Envelope) -> None:
        await self._run_ports.eraser.wait(*self._tree)
        self.ports.outbox.when_tree_settles(
            self.space, self.topic, lambda: self.ports.deliver(self.space, self.topic, envelope)
        )

    def adds(self, message: Any, facts: Any) -> bool:
        if type(message) is c.CreateRun:
            return not self.run.exists
        if type(message) is c.UpdateRun:
            return self.run.exists and bool(message.metadata)
        adding = c.SendMessage | c.Regenerate | c.AddContext | c.EditPending
        return isinstance(message, adding) and self.run.exists and not (facts and facts.sent)

    def decide(self, envelope: Envelope, facts: Any) -> tuple[Any, Decision]:
        run, message, kind = self.run, envelope.message, type(envelope.message)
        if kind in _LOOKUPS:
            if kind is c.GetResult and facts is None:
                self._waiting.setdefault(message.id, {})[envelope.peer] = None
            return facts, Decision()
        if kind is EraseChunk:
            return facts, rules.erase(run, facts)
        if kind is Resolve:
            resolution = Resolution(message.outcome, self.freeze()) if run.exists else Resolution("unbound")
            return resolution, Decision()
        if kind is WakeUp:
            jobs = (*run.calls.values(), *run.turns.values())
            return tuple(HeldJob(job.id, job.attempt, job.holder) for job in jobs if job.holder), Decision()
        if kind is c.GetRefusedWrites:
            if not run.exists:
                raise rules.not_found(run)
            return run.refused_writes, Decision()
        now = self.ports.clock.now(
            len(self._run_ports.working_children.of(self._tree)), self._run_ports.free_space.free_bytes()
        )
        if envelope.cascade and envelope.cascade.restored:
            now = replace(now, restored=True)
        try:
            return rules.decide(run, message, now, facts or rules.NO_FACTS)
        except TurnEnded as ended:
            if kind is w.Operate:
                self.ports.metrics.counts["refused_writes"] += 1
                log.debug("write_refused", run=run.id, job=message.job, reason=ended.reason)
            raise

    def freeze(self) -> RunState:
        if not self.run.exists:
            raise rules.not_found(self.run)
        return self.run.replica.freeze(self.position)

    def carry_out(self, envelope: Envelope, out: Decision) -> None:
        if type(envelope.message) is w.Operate and not out.signals:
            return  # deltas alone
        self.after_commit(log_entries, "broker", self.run.id, self.seq, out.events)
        if out.endings or out.first_deltas:
            self.after_commit(self.ports.metrics.count_turns, out.endings, out.first_deltas)
        for signal in out.signals:
            if type(signal) is w.ResultReady:
                for peer in self._waiting.pop(signal.id, ()):
                    self.after_commit(self.ports.outlet.push, peer, signal)
            else:
                self.after_commit(self._run_ports.tell_dispatcher, Envelope(signal))
        for _, notice in out.notices:
            if type(notice) is Spawned:
                self._run_ports.working_children.set(self._tree, notice.child.run_id, working=True)
        if out.erasing is not None:
            (self._run_ports.eraser.mark if out.erasing else self._run_ports.eraser.unmark)(
                self.space, self.run.id
            )
        if out.row:
            self._run_ports.tell_feed(self.space, Envelope(out.row))
            self._count_self()

    def _count_self(self) -> None:
        if self.run.parent and (self.run.exists or self.awake):
            self._run_ports.working_children.set(
                self._tree, self.run.id, working=self.run.exchange is not None
            )

    def reply(self, envelope: Envelope, reply: Any) -> None:
        """Whatever reaches other runs of the tree is acknowledged only once it has taken effect there too."""
        message = envelope.message
        if type(message) is w.Operate:
            reaches_others = reply and any(type(operation) is w.StopChild for operation in message.operations)
        else:
            reaches_others = isinstance(message, _TREE_WIDE)
        assert envelope.reply
        if type(message) is EraseChunk:  # the eraser waits for the commit itself, once for many small chunks
            envelope.reply(reply)
        elif reaches_others:
            journal, outbox, answer = self.ports.journal, self.ports.outbox, envelope.reply
            if type(message) is c.DeleteRun:
                answer = lambda reply: self.ports.background.start(self._reply_when_erased(envelope, reply))  # noqa: E731
            outbox.when_tree_settles(self.space, self.topic, lambda: journal.latest.then(answer, reply))
        else:
            self.batch.then(envelope.reply, reply)

    async def _reply_when_erased(self, envelope: Envelope, reply: Any) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._run_ports.eraser.wait(*self._tree), ERASED_WITHIN_S)
        assert envelope.reply
        envelope.reply(reply)

    def is_due(self, up: float) -> bool:
        """`due` may be that of a job which has ended, and a tick for that would keep the run in memory."""
        return self.run.due <= up and bool(self.run.deadlines)

    def may_be_evicted(self, unused_since: float) -> bool:
        if self._histories:
            return False
        return not self.run.exists or (self.used_at < unused_since and not self.run.unfinished)
