"""The broker's two clocks."""

import asyncio
import math
import time

from runwire_actors.rules.decision import Now


class Clock:
    """Time for deadlines advances at most two periods between ticks, so a pause does not count."""

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self._monotonic = asyncio.get_running_loop().time
        self.ticked_at = self._monotonic()
        self._up_at_tick, self._most_s = 0.0, 2 * period_s
        self._wall = 0.0

    def up(self) -> float:
        elapsed = self._monotonic() - self.ticked_at
        return self._up_at_tick + (elapsed if elapsed < self._most_s else self._most_s)

    def tick(self, *, stand_still: bool = False) -> None:
        self._up_at_tick, self.ticked_at = self.up(), self._monotonic()
        self._most_s = 0 if stand_still else 2 * self.period_s

    def now(self, live_children: int = 0, free_bytes: float = math.inf) -> Now:
        wall, least = time.time(), self._wall + 1e-6
        self._wall = wall if wall > least else least
        return Now(self._wall, self.up(), live_children, free_bytes)
