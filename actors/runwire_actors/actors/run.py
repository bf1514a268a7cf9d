"""The run actor: the one owner of a run's state. It does the I/O around the rules in `rules/run/`.

What is read for a message, and when its reply may leave, is in the message's row of `rules/run/table.py`.
A worker's deltas have an entry of their own, `write`, which passes by the inbox while that is empty.
"""

import asyncio
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any

from msgspec.structs import replace

from runwire_actors.actors.run_timers import resume_timers, running_timers
from runwire_actors.actors.topic import TopicActor
from runwire_actors.records import keys
from runwire_actors.records.notices import ChildHalted, ChildSpawned, ChildStatus
from runwire_actors.records.signals import HaltBegan, HaltEnded, ResultAwaited, SignalFromRun
from runwire_actors.records.store import Erase
from runwire_actors.rules.decision import Decision, Now
from runwire_actors.rules.run.decide import decide, decide_write, not_found, read_facts
from runwire_actors.rules.run.lifecycle import waking
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.table import RUN_TABLE, Reading
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.free_space import FULL
from runwire_actors.services.long_reads import failure_of
from runwire_actors.services.ports import RunPorts, TopicPorts
from runwire_actors.services.timers import Timer
from runwire_protocol.conversation_commands import Fork
from runwire_protocol.errors import Failure, TurnEnded
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log, log_entries
from runwire_protocol.state import Resolution, RunState
from runwire_protocol.topics import name_of
from runwire_protocol.worker_commands import JobBatch, ResultReady, Write, WriteMany

ERASED_WITHIN_S = 5
"""The longest that the reply to a delete waits for the run's last chunk to be erased."""
STATUSES_PER_STEP = 64
"""The most statuses of children that a parent takes in one step."""

_DIRECT_WRITE = Envelope(WriteMany(()))
"""Stands for the envelope of a write that came with others, and so has no reply of its own."""


class RunActor(TopicActor):
    """Holds one run in memory, and decides its messages one at a time."""

    def __init__(self, ports: TopicPorts, run_ports: RunPorts, space: str, topic: str) -> None:
        super().__init__(ports, space, topic)
        self._run_ports = run_ports
        self.run = LoadedRun(space, name_of(topic), self.epoch, ports.limits)
        self._tree = space, root_of(self.run.id)
        self._awaiting_result: dict[str, dict[bytes, None]] = {}
        """The connections that wait for each send's result, by the send's id."""
        self._reads_beside = 0
        """How many reads are going on beside this actor. It is not evicted meanwhile."""

    async def wake(self) -> None:
        run = LoadedRun(self.space, self.run.id, self.epoch, self.ports.limits)
        append_log = await self.ports.journal.append_log()
        stored = await waking.read_stored_run(RunStore(self.ports.store, run), append_log)
        for signal in waking.wake(run, self.ports.clock.now(), stored):
            self._run_ports.tell_dispatcher(Envelope(signal))
        resume_timers(run, self._run_ports.timers)
        self.run = run
        self._update_working_children()

    def freeze(self) -> RunState:
        if not self.run.exists:
            raise not_found(self.run)
        return self.run.replica.freeze(self.position)

    def is_due(self, up: float) -> bool:
        # `next_deadline` may be that of a job which has ended, and a tick would keep the run in memory.
        return self.run.next_deadline <= up and bool(self.run.deadlines)

    def may_be_evicted(self, unused_since: float) -> bool:
        if self._reads_beside:
            return False
        return not self.run.exists or (self.used_at < unused_since and not self.run.unfinished)

    def quiet_s(self, up: float, unused_since: float) -> float:
        run = self.run
        if not run.exists:
            return 0
        until_due_s = run.next_deadline - up if run.deadlines else math.inf
        return until_due_s if run.unfinished else min(until_due_s, self.used_at - unused_since)

    def timers(self) -> Iterable[Timer]:
        return running_timers(self.run) if self.run.deadlines else ()

    # Reading

    def reads(self, message: Any) -> bool:
        row = RUN_TABLE[type(message)]
        return row.reads is not None and row.reads_if(self.run, message)

    async def read(self, envelope: Envelope) -> Any:
        message = envelope.message
        reading = RUN_TABLE[type(message)].reading
        if reading is Reading.LONG:
            async with self._run_ports.long_reads.permit(self.space) as reads:
                return await read_facts(RunStore(reads, self.run), message)
        reads = self.ports.store.long_reads if reading is Reading.BACKGROUND else self.ports.store
        return await read_facts(RunStore(reads, self.run), message)

    def puts_off(self, envelope: Envelope) -> bool:
        row = RUN_TABLE[type(envelope.message)]
        if row.reading is Reading.BESIDE_ACTOR:
            self._reads_beside += 1
            self.ports.background.start(self._read_beside(envelope))
            return True
        if row.after_long_work(self.run, envelope.message) and self._run_ports.long_work.has_work(
            *self._tree
        ):
            self.ports.background.start(self._deliver_after_long_work(envelope))
            return True
        return False

    async def _read_beside(self, envelope: Envelope) -> None:
        """Answer a query from the store while the actor goes on with other messages.

        If messages were removed meanwhile, or the actor dropped its state, the query is queued again.
        """
        try:
            async with self._run_ports.long_reads.permit(self.space) as reads:
                run = self.run
                removals = run.removals
                store = RunStore(reads, run)
                await self.batch.wait()
                if not run.exists:
                    raise not_found(run)
                reply = await read_facts(store, envelope.message)
        except Exception as error:
            reply = failure_of(error)
        self._reads_beside -= 1
        if self.awake and self.run is run and run.removals == removals:
            self._finish(envelope, reply, Decision())
        else:
            self.tell(envelope)

    async def _deliver_after_long_work(self, envelope: Envelope) -> None:
        """Deliver a command again once the tree's long work is done. A fork whose copying failed gets why."""
        assert envelope.reply
        failure = await self._run_ports.long_work.wait(*self._tree)
        if failure and type(envelope.message) is Fork:
            envelope.reply(failure)
        elif self._run_ports.free_space.is_full:  # it has filled since the router looked
            envelope.reply(FULL)
        else:
            deliver = partial(self.ports.deliver, self.space, self.topic, envelope)
            self.ports.outbox.when_tree_settles(self.space, self.topic, deliver)

    # Deciding

    def adds(self, message: Any, facts: Any) -> bool:
        row = RUN_TABLE[type(message)]
        if row.creates_run == self.run.exists and not row.without_run:
            return False  # creating a run that exists, or sending to one that does not, stores nothing
        return row.adds_to_quota(message, facts) if callable(row.adds_to_quota) else row.adds_to_quota

    def decide(self, envelope: Envelope, facts: Any) -> tuple[Any, Decision]:
        run = self.run
        message = envelope.message
        live_children = len(self._run_ports.working_children.of(self._tree))
        now = self.ports.clock.now(live_children, self._run_ports.free_space.free_bytes(), envelope.caller)
        if envelope.cascade and envelope.cascade.restored:
            now = replace(now, restored=True)
        if type(message) is ChildStatus and not envelope.retried:
            return None, self._decide_statuses(envelope, now)
        try:
            reply, decision = decide(run, message, now, facts)
        except TurnEnded as ended:
            if isinstance(message, JobBatch):
                self.ports.metrics.counts["refused_writes"] += 1
                log.debug("write_refused", run=run.id, job=message.job, reason=ended.reason)
            raise
        if type(reply) is Resolution and run.exists:  # a snapshot has a position, which no rule knows
            reply = replace(reply, state=self.freeze())
        return reply, decision

    def _decide_statuses(self, first: Envelope, now: Now) -> Decision:
        """Decide a child's status and those right behind it as one step, which costs far less than one each.

        The others leave the inbox only afterwards, so none is lost if the rule raises. The first is then
        tried again alone, in case another was the cause.
        """

        def joins(envelope: Envelope) -> bool:
            return type(envelope.message) is ChildStatus and envelope.cascade is first.cascade

        others = list(takewhile(joins, islice(self.upcoming(), STATUSES_PER_STEP - 1)))
        _, decision = decide(self.run, first.message, now, along_with=[other.message for other in others])
        self.skip(len(others))
        for other in others:
            decision.changes.append(Erase.one(keys.OUTBOX, other.outbox_key))
            if other.cascade:  # it goes on at least until `first` is handled
                self.ports.outbox.handled(other.cascade)
        return decision

    def write(self, write: Write, now: Now) -> bool:
        """Take a write at once, and return whether it was taken. It never overtakes another message."""
        if not (self.awake and self.at_rest):
            return False
        try:
            decision = decide_write(self.run, write, now)
            if decision is None:
                return False
            if decision.signals:  # it has opened a message, or ended the turn
                self._finish(_DIRECT_WRITE, None, decision)
            else:
                self.record(decision)
        except Exception as error:
            self.on_error(_DIRECT_WRITE, error)
            return False
        return True

    # Acting on a decision

    def carry_out(self, envelope: Envelope, decision: Decision) -> None:
        run_ports = self._run_ports
        self.after_commit(log_entries, "broker", self.run.id, self.seq, decision.events)
        if decision.endings or decision.first_deltas:
            self.after_commit(self.ports.metrics.count_turns, decision.endings, decision.first_deltas)
        for signal in decision.signals:
            self._pass_on(signal, envelope.peer)
        for _, notice in decision.notices:
            if type(notice) is ChildSpawned:  # it counts toward `max_live_children` before it has woken
                run_ports.working_children.set(self._tree, notice.child.run_id, working=True)
        if decision.notices and any(type(notice) is ChildHalted for _, notice in decision.notices):
            self._pause_offers()
        if decision.work_left:
            run_ports.long_work.note(self.space, self.run.id, decision.work_left)
        if decision.row:
            run_ports.tell_feed(self.space, Envelope(decision.row))
            self._update_working_children()

    def _pass_on(self, signal: SignalFromRun, peer: bytes) -> None:
        """Act on one signal of a decision. `peer` is the connection whose message was decided."""
        if isinstance(signal, ResultAwaited):
            self._awaiting_result.setdefault(signal.id, {})[peer] = None
        elif isinstance(signal, ResultReady):
            for waiting_peer in self._awaiting_result.pop(signal.id, ()):
                self.after_commit(self.ports.outlet.push, waiting_peer, signal)
        else:
            self.after_commit(self._run_ports.tell_dispatcher, Envelope(signal))

    def _pause_offers(self) -> None:
        """Keep the dispatcher from offering this tree's queued jobs until the halt has passed through it."""
        tell = self._run_ports.tell_dispatcher
        tell(Envelope(HaltBegan(self._tree)))
        resume = partial(tell, Envelope(HaltEnded(self._tree)))
        self.ports.outbox.when_tree_settles(self.space, self.topic, resume)

    def _update_working_children(self) -> None:
        """If this run is a child, note in its tree's count whether it is working."""
        if self.run.parent and (self.run.exists or self.awake):
            is_working = self.run.exchange is not None
            self._run_ports.working_children.set(self._tree, self.run.id, working=is_working)

    def reply(self, envelope: Envelope, reply: Any) -> None:
        """Send a reply after its commit. If the command reaches other runs, wait for their commits too."""
        send = envelope.reply
        assert send
        row = RUN_TABLE[type(envelope.message)]
        if row.reaches_tree is True or (row.reaches_tree and row.reaches_tree(envelope.message)):
            if row.erases and type(reply) is not Failure:
                send = partial(self._reply_when_erased, send)
            journal = self.ports.journal
            self.ports.outbox.when_tree_settles(
                self.space, self.topic, lambda: journal.latest.then(send, reply)
            )
        elif row.reading is Reading.BACKGROUND:
            send(reply)  # long work waits for the commit itself, once for many small chunks
        else:
            self.batch.then(send, reply)

    def _reply_when_erased(self, send: Callable[[Any], None], reply: Any) -> None:
        """Send the reply to a delete once its records are erased, or after `ERASED_WITHIN_S`."""

        async def wait_and_send() -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._run_ports.long_work.wait(*self._tree), ERASED_WITHIN_S)
            send(reply)

        self.ports.background.start(wait_and_send())
