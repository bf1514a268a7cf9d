"""The state that a stress run's users and faults share: its processes, its judge and what it has counted.

It also tells stuck from slow. Whatever waits on the system does so inside `expecting`, which is timed by a
clock that stops during faults. A wait that outlasts `stuck_after_s` on that clock violates a promise.
"""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from runwire import RunState
from runwire_cli.stress.control import messages
from runwire_cli.stress.control.managed_process import ManagedProcess
from runwire_cli.stress.judging.judge import Evidence, Judge
from runwire_cli.stress.judging.ledger import Ledger, TurnAddress
from runwire_cli.stress.judging.measurements import MemorySample, QuietWait, bucket
from runwire_cli.stress.judging.timeline import Timeline
from runwire_cli.stress.options import StressOptions
from runwire_protocol.nodes.partitions import Map

TICK_S = 0.25
KEPT_VIOLATIONS = 10
"""How many violations of each promise are kept for the report."""
MEMORY_SAMPLES = 200
"""About how many samples of a broker's memory are kept, however long the stress run is."""

# The names of the report's counts that the runner also reads, or that the report also gives for each node.
SENDS_ACKNOWLEDGED = "sends acknowledged"
CONVERSATIONS_AUDITED = "conversations audited"
QUIET_CONVERSATIONS_JUDGED = "quiet conversations judged"
BIG_TREES_STARTED = "big trees started"


class _Expectation(NamedTuple):
    """A wait that is in progress, and the promise that is violated if it lasts until `due_s`."""

    due_s: float
    promise: int
    what: str


class StressState:
    """All that is known about one stress run while it goes on. The report is made from it."""

    def __init__(self, options: StressOptions) -> None:
        self.options = options
        self.name = f"stress-{secrets.token_hex(4)}"
        """The random prefix of the names of this stress run's spaces, agents and tools."""
        self.judge = Judge(self._record_violation)
        self.ledger = Ledger(self.judge)
        self.violations: defaultdict[int, list[str]] = defaultdict(list)
        """What went wrong, by the number of the promise."""
        self.finished = asyncio.Event()
        """Set when the load has ended, or at the first violation."""
        self.processes: defaultdict[str, list[ManagedProcess]] = defaultdict(list)
        """The child processes, by role. A node has the role "broker"."""
        self.evidence: dict[str, Evidence] = {}
        """The evidence about each conversation that has not been deleted yet, by its run's id."""
        self.spaces: tuple[str, ...] = ()
        """The spaces in which the ordinary users hold their conversations."""
        self.quiet_space = ""
        self.greedy_space = ""
        """The space that causes the overloads. It is in the quiet space's partition, so on the same node."""
        self.map: Callable[[], Map] = Map
        """Returns the cluster's map, as the users' connection knows it."""
        self.served: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """How many sends and audits each node has served for the users, by the node's address."""
        self.store_contents: messages.StoreInspected | None = None
        self.counts: Counter[str] = Counter()
        self.faults = dict.fromkeys(options.faults, 0)
        """How many times each kind of fault has been injected."""
        self.entries: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """How many pending entries each process has logged as created, removed and promoted."""
        self.latencies_ms: dict[str, Counter[float]] = {
            name: Counter() for name in ("send_to_ack", "write_to_view", "change_to_consumer")
        }
        self.memory: defaultdict[str, list[MemorySample]] = defaultdict(list)
        """The memory samples of each broker, kept apart for each start of its process."""
        self.peaks_mib: dict[str, int] = {}
        self.timeline = Timeline(options)
        self.quiet_latencies_ms: defaultdict[str, Counter[float]] = defaultdict(Counter)
        self.quiet_worst: dict[str, QuietWait] = {}
        """The quiet space's longest wait, by the faults that were in effect."""
        self._began = time.monotonic()
        self._fault_free_s = 0.0
        """The clock that times expectations. It stops during faults."""
        self._fault_deadlines_s: dict[object, float] = {}
        self._expectations: dict[object, _Expectation] = {}

    def begin(self) -> None:
        """Start `elapsed_s` from zero. It is called when all processes are up and the load begins."""
        self._began = time.monotonic()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    @property
    def winding_down(self) -> bool:
        """Whether to start no more conversations: the time is up, and each kind of fault has happened.

        So even the shortest stress run has one fault of each kind, under load.
        """
        return self.elapsed_s >= self.options.seconds and all(self.faults.values())

    @property
    def all_spaces(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.spaces, self.quiet_space, self.greedy_space)))

    def server_of(self, space: str) -> ManagedProcess | None:
        """Return the broker or node that serves a space at present, if this stress run started it."""
        url = self.map().owner_of(space)
        brokers = self.processes["broker"]
        return next((each for each in brokers if each.setup.url == url or not self.options.nodes), None)

    def count_served(self, space: str, what: str) -> None:
        """Count one `what` for the node that serves `space`. Without a cluster, nothing is counted."""
        if url := self.map().owner_of(space):
            self.served[url][what] += 1

    def note_turns(self, space: str, state: RunState) -> None:
        """Note the turns of a state that a user has read, so that the change log is held to them."""
        for turn in state.turns:
            self.ledger.note_turn("a user", TurnAddress(space, state.id, turn.id), turn.state)

    async def wait_until(self, promise: int, what: str, holds: Callable[[], object]) -> None:
        """Poll until `holds()` is true. If that never happens, `promise` is violated."""
        with self.expecting(promise, what):
            while not holds():
                await asyncio.sleep(TICK_S)

    @contextmanager
    def expecting(self, promise: int, what: str) -> Iterator[None]:
        """Expect the block to end. If it is stuck, `promise` is violated, and the report names `what`."""
        token = object()
        due_s = self._fault_free_s + self.options.stuck_after_s
        self._expectations[token] = _Expectation(due_s, promise, what)
        try:
            yield
            self.judge.checks[promise] += 1
        finally:
            del self._expectations[token]

    @contextmanager
    def during_fault(self) -> Iterator[None]:
        """Stop the clock that times expectations for the length of the block.

        It stops for at most `stuck_after_s`, because a process that never comes back must be noticed.
        """
        token = object()
        self._fault_deadlines_s[token] = self.elapsed_s + self.options.stuck_after_s
        yield
        del self._fault_deadlines_s[token]

    async def watch_for_stuck_waits(self) -> None:
        """Advance the clock that times expectations, and report each one that is overdue. It never returns.

        The clock counts ticks and not real seconds, so that a starved machine stretches every limit.
        """
        while True:
            await asyncio.sleep(TICK_S)
            in_fault = self.elapsed_s < max(self._fault_deadlines_s.values(), default=0)
            if not in_fault:
                self._fault_free_s += TICK_S
            for due_s, promise, what in self._expectations.values():
                if due_s < self._fault_free_s:
                    waited = f"waited {self.options.stuck_after_s:g} s without faults for"
                    self.judge.require(False, promise, waited, what)

    def record(self, process: ManagedProcess, message: messages.ProgramMessage) -> None:
        """Record a message from a child process in the evidence, the counts or the violations."""
        match message:
            case messages.EntryLogged(run, entry, change):
                self.entries[process.name][change] += 1
                if run in self.evidence:
                    self.evidence[run].logs[process.life].append((entry, change))
            case messages.ToolRan(run, call) if run in self.evidence:
                self.evidence[run].ran[call] += 1
            case messages.UsageTried(report):
                self.ledger.tried[report] += 1
            case messages.UsageAcknowledged(report):
                self.ledger.acknowledged[report] += 1
            case messages.TurnSeen(turn, state):
                self.ledger.note_turn(process.life, turn, state)
            case messages.ChangeSeen(logged, at_us, lag_s):
                if self.ledger.record(logged, at_us):
                    self.latencies_ms["change_to_consumer"][bucket(lag_s * 1000)] += 1
            case messages.PromiseViolated(promise, description):
                self._record_violation(promise, f"{process.name}: {description}")
            case messages.CountsReported(counts, checks, latencies_ms, peak_mib):
                self._record_peak_memory(process, peak_mib)
                self.counts.update(counts)
                self.judge.checks.update(checks)
                self.latencies_ms["write_to_view"].update(latencies_ms)
            case messages.StoreInspected():
                self.store_contents = message
            case messages.MemorySampled(mib):
                samples = self.memory[process.life]
                interval_s = self.options.seconds / MEMORY_SAMPLES
                if not samples or self.elapsed_s - samples[-1].at_s >= interval_s:
                    samples.append(MemorySample(round(self.elapsed_s, 1), round(mib, 1)))

    def _record_peak_memory(self, process: ManagedProcess, peak_mib: int) -> None:
        if peak_mib > self.peaks_mib.get(process.name, 0):
            self.peaks_mib[process.name] = peak_mib
            faults = self.timeline.faults(self.elapsed_s - 1, self.elapsed_s)
            self.judge.check_peak_memory(process.name, peak_mib, process.setup.max_memory_mib, faults)

    def _record_violation(self, promise: int, description: str) -> None:
        if len(self.violations[promise]) < KEPT_VIOLATIONS:
            self.violations[promise].append(f"at {self.elapsed_s:.1f} s, {description}")
        self.finished.set()
