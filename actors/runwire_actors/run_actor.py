"""The run actor: the one owner of a run's buffer, generation and pending entries."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from runwire_actors.mail import Mail
from runwire_actors.reading import FindQueues, Reader
from runwire_actors.rules import decide as rules
from runwire_actors.rules.answering import AnswerFromAbove
from runwire_actors.rules.decision import Decision
from runwire_actors.rules.notices import Addressed, Retracted, Spawned, Unsent
from runwire_actors.rules.run import Run
from runwire_actors.rules.tabs import Resolve
from runwire_actors.topic_actor import TopicActor
from runwire_protocol import commands as c
from runwire_protocol import work as w
from runwire_protocol.errors import TurnEnded
from runwire_protocol.ids import root_of
from runwire_protocol.logs import log, log_entries
from runwire_protocol.state import Resolution, RunState
from runwire_protocol.topics import name_of

if TYPE_CHECKING:
    from runwire_actors.runtime import Runtime

_LOOKUPS = frozenset(
    {c.GetMessage, c.GetOutline, c.GetFile, c.GetHistory, c.GetResult, w.Collect, FindQueues}
)
_APPROVALS = frozenset({w.RequestApproval, w.AskApproval})
_TREE_WIDE = (c.SendMessage, c.Regenerate, c.Stop, c.DeleteRun, c.Answer, c.EditPending, c.Recall)


class RunActor(TopicActor):
    READS = _LOOKUPS | {c.SendMessage, c.Regenerate, c.EditPending, c.Recall, c.Warm, w.Claim}
    READS |= {c.Answer, AnswerFromAbove, Addressed, Retracted, Unsent}

    def __init__(self, runtime: "Runtime", space: str, topic: str) -> None:
        super().__init__(runtime, space, topic)
        self.run = Run(space, name_of(topic), self.epoch, runtime.limits)
        self._tree = space, root_of(self.run.id)
        self._waiting: dict[str, dict[bytes, None]] = {}
        """The clients that wait for each send's result."""

    async def wake(self) -> None:
        runtime = self.runtime
        run = Run(self.space, self.run.id, self.epoch, runtime.limits)
        stored = await Reader(runtime.store, run).state()
        for signal in rules.wake(run, runtime.clock.now(), *stored):
            runtime.dispatcher.tell(Mail(signal))
        self.run = run
        self._count_self()

    def reads(self, message: Any) -> bool:
        """In a child, an approval may have been remembered above."""
        if type(message) is not w.Operate:
            return type(message) in self.READS
        return bool(self.run.parent) and not _APPROVALS.isdisjoint(map(type, message.operations))

    async def read(self, mail: Mail) -> Any:
        reader, message = Reader(self.runtime.store, self.run), mail.message
        return await (reader.answer(message) if type(message) in _LOOKUPS else reader.facts(message))

    def decide(self, mail: Mail, facts: Any) -> tuple[Any, Decision]:
        run, message, kind = self.run, mail.message, type(mail.message)
        if kind in _LOOKUPS:
            if kind is c.GetResult and facts is None:
                self._waiting.setdefault(message.id, {})[mail.peer] = None
            return facts, Decision()
        if kind is Resolve:
            resolution = Resolution(message.outcome, self.freeze()) if run.exists else Resolution("unbound")
            return resolution, Decision()
        if kind is c.GetRefusedWrites:
            if not run.exists:
                raise rules.not_found(run)
            return run.refused_writes, Decision()
        now = self.runtime.clock.now(len(self.runtime.working.get(self._tree, ())))
        if mail.cascade and mail.cascade.restored:
            now = replace(now, restored=True)
        try:
            return rules.decide(run, message, now, facts or rules.NO_FACTS)
        except TurnEnded as ended:
            if kind is w.Operate:
                self.runtime.counts["refused_writes"] += 1
                log.debug("write_refused", run=run.id, job=message.job, reason=ended.reason)
            raise

    def freeze(self) -> RunState:
        if not self.run.exists:
            raise rules.not_found(self.run)
        return self.run.replica.freeze(self.position)

    def carry_out(self, mail: Mail, out: Decision) -> None:
        if type(mail.message) is w.Operate and not out.signals:
            return  # deltas alone
        runtime = self.runtime
        self.after_commit(log_entries, "broker", self.run.id, self.seq, out.events)
        if out.endings or out.first_deltas:
            self.after_commit(runtime.figures.count_turns, out.endings, out.first_deltas)
        for signal in out.signals:
            if type(signal) is w.ResultReady:
                for peer in self._waiting.pop(signal.id, ()):
                    self.after_commit(runtime.outlet.push, peer, signal)
            else:
                self.after_commit(runtime.dispatcher.tell, Mail(signal))
        for _, notice in out.notices:
            if type(notice) is Spawned:
                runtime.count_child(self._tree, notice.child.run_id, working=True)
        if out.row:
            runtime.tell_feed(self.space, out.row)
            self._count_self()

    def _count_self(self) -> None:
        if self.run.parent and (self.run.exists or self.awake):
            self.runtime.count_child(self._tree, self.run.id, working=self.run.exchange is not None)

    def reply(self, mail: Mail, reply: Any) -> None:
        """Whatever reaches other runs of the tree is acknowledged only once it has taken effect there too."""
        message = mail.message
        if type(message) is w.Operate:
            reaches_others = reply and any(type(operation) is w.StopChild for operation in message.operations)
        else:
            reaches_others = isinstance(message, _TREE_WIDE)
        assert mail.reply
        if reaches_others:
            journal, post, answer = self.runtime.journal, self.runtime.post, mail.reply
            post.when_fenced(self.space, self.topic, lambda: journal.latest.then(answer, reply))
        else:
            self.batch.then(mail.reply, reply)

    def is_due(self, up: float) -> bool:
        return self.run.due <= up

    def is_spare(self, unused_since: float) -> bool:
        return not self.run.exists or (self.used_at < unused_since and not self.run.unfinished)
