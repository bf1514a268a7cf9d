"""One run on the pure core: no loop, no sockets, and a clock that the test moves."""

from itertools import count, groupby

from msgspec.structs import replace

from runwire_actors.records.appends import AppendLog
from runwire_actors.records.keys import LONG_WORK, UNINDEXED
from runwire_actors.records.signals import DoChunk, JobExpired, Tick
from runwire_actors.rules.decision import Now
from runwire_actors.rules.run.decide import decide, decide_write, read_facts
from runwire_actors.rules.run.lifecycle.waking import read_stored_run, wake
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.services.journal import Batch
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import Failure
from runwire_protocol.events import Step
from runwire_protocol.limits import Limits
from runwire_protocol.messages.history import history_for_agent
from runwire_protocol.replicas.apply import RunReplica
from runwire_protocol.state import Position, RunState
from tests.support.memory_store import MemoryStore


def now_or_never(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("the core suspended")


class Core:
    """Every step is also applied, as bytes, to a view, which must then equal the run's own snapshot."""

    def __init__(self, agents=("helper",), limits=None, **options):
        self.limits, self.store = limits or Limits(), MemoryStore()
        self.seconds, self.erases_at_once = 0.0, True
        self.steps, self.states, self.notices = [], [], []
        self._ids = count(1)
        self._wake()
        self.do(c.CreateRun("run", tuple(agents), **options))

    @property
    def now(self):
        return Now(1_000_000 + self.seconds, self.seconds)

    @property
    def state(self) -> RunState:
        return self.run.replica.freeze(Position("", 0))

    @property
    def transcript(self):
        return [(message.role, message.text) for message in self.state.messages]

    def do(self, message):
        reply, out = self.step(message)
        if self.erases_at_once:
            self.erase()
        self.notices += [(topic, notice) for topic, notice in out.notices if topic != self.run.topic]
        if out.events and self.run.exists:
            self.steps.append(wire.decode(wire.pack(Step("", 0, tuple(out.events))), Step).events)
            for event in self.steps[-1]:
                self._view.apply(event)
            self.states.append(self._view.freeze(Position("", 0)))
            assert self.states[-1] == self.state
        for topic, notice in out.notices:
            if topic == self.run.topic:
                self.do(notice)
        return reply

    def step(self, message):
        """Read, decide and commit, through the same functions as the run's actor."""
        if type(message) is w.Write and (out := decide_write(self.run, message, self.now)):
            self._commit(out)
            return None, out
        facts = now_or_never(read_facts(RunStore(self.store, self.run), message))
        reply, out = decide(self.run, message, self.now, facts)
        self._commit(out)
        return reply, out

    def _commit(self, out):
        batch = Batch()
        for change in out.changes:
            batch.add("space", change)
        puts = [row for rows in batch.puts.values() for row in rows.values()]
        now_or_never(self.store.commit(batch.erases, puts, batch.appends))

    def erase(self):
        """Do the run's long work, such as erasing what is deleted or cut, and give the chunks."""
        chunks = []
        while any(("space", mark, "run") in self.store.rows for mark in (LONG_WORK, UNINDEXED)):
            chunk, _ = self.step(DoChunk())
            chunks.append(chunk)
        return chunks

    def query(self, query):
        reply, _ = self.step(query)
        return wire.decode(wire.pack(reply), wire.reply_type(type(query)))

    def send(self, text="Hello", *, id=None, **options) -> c.Accepted:
        return self.do(c.SendMessage("run", id or f"send-{next(self._ids)}", text, **options))

    def result(self, accepted) -> c.Result | None:
        return self.query(c.GetResult("run", accepted.id))

    def history(self, agent="helper"):
        return history_for_agent(self.query(c.GetHistory("run", limit=100_000, agent=agent)).messages, agent)

    def claim(self, name=None, *, worker="worker", **traits) -> "Held":
        """Claim the first free turn or call of that name. A turn is then set running."""
        free = [(turn, turn.agent) for turn in self.run.turns.values()]
        free += [(call, call.part.name) for call in self.run.calls.values()]
        job = next(job for job, its in free if job.live and not job.holder and name in (None, its))
        claim = w.Claim("run", job.id, job.attempt + 1, worker, w.Traits(**traits))
        held = Held(self, claim, self.do(claim))
        if job.id in self.run.turns:
            held.do(ops.SetState("running"))
        return held

    def wait(self, seconds):
        self.seconds += seconds
        self.do(Tick())

    def restart(self):
        """Forget everything but the store. What views see must survive that, but for calls' progress."""
        before = self.state
        self._wake()
        assert self.state == replace(
            before, calls=tuple(replace(call, progress=None) for call in before.calls)
        )

    def _wake(self):
        self.run = LoadedRun("space", "run", f"epoch{next(self._ids)}", self.limits)
        stored = read_stored_run(RunStore(self.store, self.run), AppendLog(self.store.append_log))
        wake(self.run, self.now, now_or_never(stored))
        self._view = RunReplica(wire.decode(wire.pack(self.state), RunState))


class Held:
    """A job in the hands of a worker that goes on whatever it is told."""

    def __init__(self, core, claim, assignment):
        self.core, self.id, self.attempt, self.assignment = core, claim.job, claim.attempt, assignment
        self.number = 0

    def batch(self, *items):
        """The next batch, of deltas or of operations."""
        kind = w.Write if type(items[0]) is w.Delta else w.Operate
        return kind("run", self.id, self.assignment.generation, self.attempt, self.number + 1, items)

    def do(self, *items):
        """Send deltas and operations in as few batches as a worker would.

        Gives the ids that the last operation made, or raises its refusal.
        """
        for _, same_kind in groupby(items, lambda item: type(item) is w.Delta):
            batch = self.batch(*same_kind)
            self.number += 1
            done = (self.core.do(batch) or ((),))[-1]
        if isinstance(done, Failure):
            raise done.exception()
        return done

    def write(self, text, kind="text"):
        self.do(w.Delta(text, kind))

    def finish(self, text=None):
        self.do(*([w.Delta(text)] if text else []), ops.FinishTurn())

    def give(self, output, is_error=False):
        """End a call with its result."""
        self.do(ops.FinishCall(self.id, output, is_error))

    def lose(self):
        self.core.do(JobExpired(self.id, self.attempt, "worker_lost"))

    def outcomes(self):
        return self.core.query(w.Collect("run", self.id, 0))
