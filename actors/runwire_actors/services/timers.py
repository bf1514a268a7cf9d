"""Storing running timers, so that a deadline counts all the time that its run's broker was up.

Without this, each restart would give every hung tool and lost worker its whole timeout anew. A running timer
is a name and the moment at which it began, in the broker's uptime. That moment is stored once, and the uptime
itself is stored twice a second for each space that has timers. The next owner of the space counts their
difference as time that has passed.

Most timers begin anew with every delta or heartbeat. So only those that have run for a while are stored, and
a broker whose workers are all well writes nothing. Other timers stay the same for hours, so each owner says
in `save_timers_at` when its timers are next worth a look.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple, Protocol

from runwire_actors.records import keys
from runwire_actors.records.store import Change, Erase, Put
from runwire_actors.services.clock import Clock
from runwire_actors.services.journal import Journal
from runwire_protocol.wire import decoder, pack

SAVE_EVERY_S = 0.5
YOUNG_S = 1.5
"""A timer that has run for less than this is not stored. It is longer than the time between heartbeats."""


class Timer(NamedTuple):
    """A timer that is running, and the uptime at which it began."""

    name: str
    began: float


class TimerOwner(Protocol):
    """A run's actor or a job's ticket."""

    space: str
    save_timers_at: float
    """The uptime before which a save skips this owner. The owner sets it to 0 when its timers may change."""

    def timers(self) -> Iterable[Timer]: ...


class Timers:
    """Stores the timers that are running, and knows those that the last runtime stored."""

    def __init__(self, clock: Clock, journal: Journal) -> None:
        self._clock = clock
        self._journal = journal
        self._opened_at = self._saved_at = clock.up()
        self._stored: dict[str, dict[TimerOwner, dict[str, float]]] = {}
        """What this runtime has stored: each timer's beginning, by space, owner and name."""
        self._changes: defaultdict[str, list[Change]] = defaultdict(list)
        """What the next save is to write, by space."""
        self._inherited: dict[str, dict[str, float]] = {}
        """When each of the last runtime's timers began, by space and name, on that runtime's clock.

        That clock's last reading is under `TIMER_CLOCK`. A space's entry goes once the space is recovered.
        """

    def load(self, space: str, key: str, value: bytes) -> None:
        """Take in a record that the last runtime stored."""
        self._inherited.setdefault(space, {})[key] = decoder(float).decode(value)

    def passed_s(self, space: str, name: str) -> float:
        """How long the named timer had already run before this runtime began."""
        moments = self._inherited.get(space, {})
        return moments[keys.TIMER_CLOCK] - moments[name] if name in moments else 0

    @property
    def is_due(self) -> bool:
        """Whether it is time to call `save`: every `SAVE_EVERY_S`, or every two ticks if that is sooner."""
        return self._clock.up() - self._saved_at >= min(SAVE_EVERY_S, 2 * self._clock.period_s) * 0.99

    def stored_from(self, began: float) -> float:
        """The uptime from which a timer is old enough to be stored.

        Younger timers are stored just after a start, or repeated early crashes would stop all deadlines.
        """
        return began + min(YOUNG_S, began - self._opened_at)

    def has_stored(self, owner: TimerOwner) -> bool:
        return owner in self._stored.get(owner.space, ())

    def forget(self, owner: TimerOwner) -> None:
        """Have the next save erase the timers of an owner that is gone."""
        self._replace(owner, {})

    def save(self, owners: Iterable[TimerOwner], unrecovered: Container[str]) -> None:
        """Make the stored timers equal to the running ones. The `unrecovered` spaces keep what they have."""
        up = self._saved_at = self._clock.up()
        for space in [space for space in self._inherited if space not in unrecovered]:
            del self._inherited[space]
            self._journal.write(space, [Erase.under(keys.TIMERS, "")])
        for owner in owners:
            if owner.save_timers_at <= up and owner.space not in unrecovered:
                self._look_at(owner, up)
        clock = Put(keys.TIMERS, keys.TIMER_CLOCK, pack(up))
        for space, stored in list(self._stored.items()):
            last = clock if stored else Erase.one(keys.TIMERS, keys.TIMER_CLOCK)
            self._journal.write(space, [*self._changes.pop(space, ()), last])
            if not stored:
                del self._stored[space]

    def _look_at(self, owner: TimerOwner, up: float) -> None:
        """Store an owner's timers that are old enough, and note when the next one will be."""
        old_enough = {}
        owner.save_timers_at = math.inf
        for name, began in owner.timers():
            stored_from = self.stored_from(began)
            if stored_from <= up:
                old_enough[name] = began
            else:
                owner.save_timers_at = min(owner.save_timers_at, stored_from)
        self._replace(owner, old_enough)

    def _replace(self, owner: TimerOwner, new: dict[str, float]) -> None:
        if new or self.has_stored(owner):
            stored = self._stored.setdefault(owner.space, {})
            self._changes[owner.space] += _difference(stored.pop(owner, {}), new)
            if new:
                stored[owner] = new


def _difference(old: dict[str, float], new: dict[str, float]) -> list[Change]:
    """The changes that turn one owner's stored timers from `old` into `new`."""
    erases = [Erase.one(keys.TIMERS, name) for name in old if name not in new]
    puts = [Put(keys.TIMERS, name, pack(began)) for name, began in new.items() if old.get(name) != began]
    return [*erases, *puts]
