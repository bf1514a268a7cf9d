"""Storing running timers, so that a deadline counts all the time that its run's broker was up.

Without this, each restart would give every hung tool and lost worker its whole timeout anew. A running timer
is a name and the moment at which it began, in the broker's uptime. That moment is stored once, and the uptime
itself is stored twice a second for each space that has timers. The next owner of the space counts their
difference as time that has passed.

Most timers begin anew with every delta or heartbeat. So only those that have run for a while are stored, and
a broker whose workers are all well writes nothing.
"""

from collections.abc import Container, Iterable
from typing import NamedTuple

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

    space: str
    name: str
    began: float


class Timers:
    """Stores the timers that are running, and knows those that the last runtime stored."""

    def __init__(self, clock: Clock, journal: Journal) -> None:
        self._clock = clock
        self._journal = journal
        self._opened_at = self._saved_at = clock.up()
        self._stored: dict[str, dict[str, float]] = {}
        """What this runtime has stored: each timer's beginning, by space and name."""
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

    def save(self, running: Iterable[Timer], unrecovered: Container[str]) -> None:
        """Make the stored timers equal to `running`. The `unrecovered` spaces keep what they have."""
        up = self._saved_at = self._clock.up()
        # Younger timers are stored just after a start, or repeated early crashes would stop all deadlines.
        young_s = min(YOUNG_S, (up - self._opened_at) / 2)
        spaces: dict[str, dict[str, float]] = {}
        for space, name, began in running:
            if up - began >= young_s and space not in unrecovered:
                spaces.setdefault(space, {keys.TIMER_CLOCK: up})[name] = began
        for space in [space for space in self._inherited if space not in unrecovered]:
            del self._inherited[space]
            self._journal.write(space, [Erase.under(keys.TIMERS, "")])
        for space in self._stored | spaces:
            self._journal.write(space, _difference(self._stored.get(space, {}), spaces.get(space, {})))
        self._stored = spaces


def _difference(old: dict[str, float], new: dict[str, float]) -> list[Change]:
    """The changes that turn one space's stored timers from `old` into `new`."""
    erases = [Erase.one(keys.TIMERS, name) for name in old if name not in new]
    puts = [Put(keys.TIMERS, name, pack(began)) for name, began in new.items() if old.get(name) != began]
    return [*erases, *puts]
