"""The broker's two clocks."""

import asyncio
import time

from runwire_actors.rules.decision import Now


class Clock:
    """Time for deadlines advances at most two periods between ticks, so a pause does not count."""

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self._monotonic = asyncio.get_running_loop().time
        self._ticked_at = self._monotonic()
        self.up_at_tick = 0.0
        self._wall = 0.0

    def up(self) -> float:
        elapsed = self._monotonic() - self._ticked_at
        return self.up_at_tick + (elapsed if elapsed < 2 * self.period_s else 2 * self.period_s)

    def tick(self) -> None:
        self.up_at_tick, self._ticked_at = self.up(), self._monotonic()

    def now(self, live_children: int = 0) -> Now:
        wall, least = time.time(), self._wall + 1e-6
        self._wall = wall if wall > least else least
        return Now(self._wall, self.up(), live_children)
