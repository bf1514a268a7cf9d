"""The broker's two clocks: the time of day, and the uptime that deadlines are measured in."""

import asyncio
import math
import time

from runwire_actors.rules.decision import Now
from runwire_protocol.callers import NOBODY, Caller


class Clock:
    """Tells the time of day and the uptime.

    Uptime advances by at most two periods between one `tick` and the next. So if the process is paused for an
    hour, that hour does not count, and no deadline passes because of it.
    """

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        """How often `tick` is to be called."""
        self._monotonic = asyncio.get_running_loop().time
        self.ticked_at = self._monotonic()
        """The event loop's time at the last tick: a cheap, coarse "now" for noting when an actor was used."""
        self._up_at_tick = 0.0
        self._max_advance_s = 2 * period_s
        self._last_wall = 0.0

    def up(self) -> float:
        """The uptime, in seconds."""
        elapsed = self._monotonic() - self.ticked_at
        return self._up_at_tick + (elapsed if elapsed < self._max_advance_s else self._max_advance_s)

    def tick(self, *, stand_still: bool = False) -> None:
        """Let uptime advance for another two periods, or with `stand_still`, stop it until the next tick."""
        self._up_at_tick = self.up()
        self.ticked_at = self._monotonic()
        self._max_advance_s = 0 if stand_still else 2 * self.period_s

    def now(self, live_children: int = 0, free_bytes: float = math.inf, caller: Caller = NOBODY) -> Now:
        """Both times, as a rule gets them. The time of day is later than in every earlier call."""
        wall = time.time()
        earliest = self._last_wall + 1e-6
        self._last_wall = wall if wall > earliest else earliest
        return Now(self._last_wall, self.up(), live_children, free_bytes, caller)
