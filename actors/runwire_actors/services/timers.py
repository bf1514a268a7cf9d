"""Timers that last through restarts, so that a deadline counts all the time in which its broker was up.

Each running timer is a name and the moment at which it began, on the clock of the broker's uptime. That
moment is stored once, and the space's clock is stored twice a second while it has any. Their difference is
what the next owner of the space counts as passed. Most timers begin anew with every delta or heartbeat, so
only those that have run for a while are stored, and a broker whose workers are all well writes nothing.
"""

from collections.abc import Container, Iterable, Iterator

from runwire_actors.records.store import TIMERS, Change, Erase, Put
from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run import jobs, turns
from runwire_actors.rules.run.state import LoadedRun
from runwire_actors.services.clock import Clock
from runwire_actors.services.journal import Journal
from runwire_protocol.wire import decoder, pack

SAVE_EVERY_S = 0.5
YOUNG_S = 1.5
"""Longer than the time between two heartbeats."""

_CLOCK = ""

Timer = tuple[str, str, float]
"""A space, a name, and when it began."""


class Timers:
    def __init__(self, clock: Clock, journal: Journal) -> None:
        self._clock, self._journal = clock, journal
        self._opened_at = self._saved_at = clock.up()
        self._stored: dict[str, dict[str, float]] = {}
        self._inherited: dict[str, dict[str, float]] = {}
        """What the last owner stored, on its own clock, until each space has been recovered and saved."""

    def load(self, space: str, key: str, value: bytes) -> None:
        self._inherited.setdefault(space, {})[key] = decoder(float).decode(value)

    def passed_s(self, space: str, name: str) -> float:
        """How long a timer had run under earlier owners."""
        moments = self._inherited.get(space, {})
        return moments[_CLOCK] - moments[name] if name in moments else 0

    def resume(self, run: LoadedRun) -> None:
        """Bring forward the deadlines of a run that has just woken."""
        for job, name in list(_running(run)):
            if passed_s := self.passed_s(run.space, name):
                jobs.arm(run, job, max(passed_s, getattr(job, "used_s", 0)))

    @property
    def is_due(self) -> bool:
        """With short deadlines in the settings, ticks are shorter, and so are the times between saves."""
        return self._clock.up() - self._saved_at >= min(SAVE_EVERY_S, 2 * self._clock.period_s) * 0.99

    def save(self, running: Iterable[Timer], unrecovered: Container[str]) -> None:
        up = self._saved_at = self._clock.up()
        young_s = min(YOUNG_S, (up - self._opened_at) / 2)  # or a broker that never lasts would count nothing
        spaces: dict[str, dict[str, float]] = {}
        for space, name, began in running:
            if up - began >= young_s and space not in unrecovered:
                spaces.setdefault(space, {_CLOCK: up})[name] = began
        for space in [space for space in self._inherited if space not in unrecovered]:
            del self._inherited[space]
            self._journal.write(space, [Erase.under(TIMERS, "")])
        for space in self._stored | spaces:
            old, new = self._stored.get(space, {}), spaces.get(space, {})
            changes: list[Change] = [Erase.one(TIMERS, name) for name in old if name not in new]
            changes += [Put(TIMERS, name, pack(at)) for name, at in new.items() if old.get(name) != at]
            self._journal.write(space, changes)
        self._stored = spaces


def timers_of(run: LoadedRun) -> Iterator[Timer]:
    """The watchdogs and the tools' timeouts. The dispatcher has the leases and the waits for a worker."""
    for job, name in _running(run):
        yield run.space, name, run.deadlines[job.id] - jobs.allowed_s(run, job)


def _running(run: LoadedRun) -> Iterator[tuple[TurnRecord | CallRecord, str]]:
    """A name has all that starts its timer anew, so one that was stored just before that is not used."""
    for job in map(run.job, run.deadlines):
        if isinstance(job, CallRecord):
            yield job, f"{job.id}/{job.attempt}/timeout/{job.approved:d}"
        elif job and not turns.is_blocked(run, job):
            yield job, f"{job.id}/{job.attempt}/silence/{job.batch}/{job.settled}"
