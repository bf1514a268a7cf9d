"""What users and faults share: the processes, the judge, the counts, and a clock that skips faults."""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from runwire_cli.stress import notes
from runwire_cli.stress.figures import Sample, Wait
from runwire_cli.stress.judge import Evidence, Judge
from runwire_cli.stress.options import Options
from runwire_cli.stress.process import Process
from runwire_cli.stress.timeline import Timeline
from runwire_protocol.nodes.partitions import Map

TICK_S = 0.25
KEPT_VIOLATIONS = 10
SAMPLES = 200


class Stage:
    def __init__(self, options: Options) -> None:
        self.options, self.name = options, f"stress-{secrets.token_hex(4)}"
        self.judge = Judge(self._violated)
        self.violations: defaultdict[int, list[str]] = defaultdict(list)
        self.over = asyncio.Event()
        self.processes: defaultdict[str, list[Process]] = defaultdict(list)
        self.conversations: dict[str, Evidence] = {}
        """Those that have not been deleted yet."""
        self.spaces: tuple[str, ...] = ()
        self.quiet_space = self.greedy_space = ""
        """They are in one partition, so one node serves both."""
        self.map: Callable[[], Map] = Map
        """As the users know it."""
        self.served: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """What each node has done for them, by its address."""
        self.stored: notes.Stored | None = None
        self.counts: Counter[str] = Counter()
        self.faults = dict.fromkeys(options.faults, 0)
        self.entries: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.latencies_ms: dict[str, Counter[float]] = {"send_to_ack": Counter(), "write_to_view": Counter()}
        self.memory: defaultdict[str, list[Sample]] = defaultdict(list)
        self.peaks_mib: dict[str, int] = {}
        self.timeline = Timeline(options)
        self.quiet_latencies_ms: defaultdict[str, Counter[float]] = defaultdict(Counter)
        self.quiet_worst: dict[str, Wait] = {}
        """The quiet space's longest wait, by the faults that were in effect."""
        self._began = time.monotonic()
        self._calm_s = 0.0
        self._fault_ends: dict[object, float] = {}
        self._waits: dict[object, tuple[float, int, str]] = {}

    def begin(self) -> None:
        """The load's time starts when all processes are up."""
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def winding_down(self) -> bool:
        """Even the shortest run has one fault of each kind, under load."""
        return self.elapsed >= self.options.seconds and all(self.faults.values())

    @property
    def all_spaces(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.spaces, self.quiet_space, self.greedy_space)))

    def server_of(self, space: str) -> Process | None:
        """The broker or node that serves a space now, if it is one of ours."""
        url, ours = self.map().owner_of(space), self.processes["broker"]
        return next((each for each in ours if each.setup.url == url or not self.options.nodes), None)

    def credit(self, space: str, what: str) -> None:
        """Count what a node has just answered."""
        if url := self.map().owner_of(space):
            self.served[url][what] += 1

    async def until(self, promise: int, what: str, holds: Callable[[], object]) -> None:
        with self.expecting(promise, what):
            while not holds():
                await asyncio.sleep(TICK_S)

    @contextmanager
    def expecting(self, promise: int, what: str) -> Iterator[None]:
        """The promise is broken if the block outlasts all patience."""
        key = object()
        self._waits[key] = self._calm_s + self.options.patience_s, promise, what
        try:
            yield
            self.judge.checks[promise] += 1
        finally:
            del self._waits[key]

    @contextmanager
    def fault(self) -> Iterator[None]:
        """Stop the clock, but not for ever: a process that never comes back must be noticed."""
        self._fault_ends[key := object()] = self.elapsed + self.options.patience_s
        yield
        del self._fault_ends[key]

    async def keep_time(self) -> None:
        """Count ticks and not seconds, so that a starved machine stretches every limit."""
        while True:
            await asyncio.sleep(TICK_S)
            self._calm_s += 0 if self.elapsed < max(self._fault_ends.values(), default=0) else TICK_S
            for due, promise, what in self._waits.values():
                if due < self._calm_s:
                    words = f"waited {self.options.patience_s:g} s without faults for", what
                    self.judge.require(False, promise, *words)

    def hear(self, process: Process, note: notes.Note) -> None:
        match note:
            case notes.Logged(run, entry, change):
                self.entries[process.name][change] += 1
                if run in self.conversations:
                    self.conversations[run].logs[process.life].append((entry, change))
            case notes.Ran(run, call) if run in self.conversations:
                self.conversations[run].ran[call] += 1
            case notes.Violated(promise, words):
                self._violated(promise, f"{process.name}: {words}")
            case notes.Tally(counts, checks, latencies_ms, peak_mib):
                self._weigh(process, peak_mib)
                self.counts.update(counts)
                self.judge.checks.update(checks)
                self.latencies_ms["write_to_view"].update(latencies_ms)
            case notes.Stored():
                self.stored = note
            case notes.Memory(mib):
                samples = self.memory[process.life]
                if not samples or self.elapsed - samples[-1][0] >= self.options.seconds / SAMPLES:
                    samples.append((round(self.elapsed, 1), round(mib, 1)))

    def _weigh(self, process: Process, peak_mib: int) -> None:
        if peak_mib > self.peaks_mib.get(process.name, 0):
            self.peaks_mib[process.name] = peak_mib
            faults = self.timeline.faults(self.elapsed - 1, self.elapsed)
            self.judge.peak(process.name, peak_mib, process.setup.max_memory_mib, faults)

    def _violated(self, promise: int, words: str) -> None:
        if len(self.violations[promise]) < KEPT_VIOLATIONS:
            self.violations[promise].append(f"at {self.elapsed:.1f} s, {words}")
        self.over.set()
