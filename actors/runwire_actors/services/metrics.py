"""What the actors count and time. It outlives a runtime, and a delta touches none of it."""

import time
from collections import Counter
from collections.abc import Iterable

from runwire_protocol.nodes.status import Histogram
from runwire_protocol.state import TERMINAL


class Metrics:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.turns = dict.fromkeys(sorted(TERMINAL), 0)
        self.first_delta, self.commit = Histogram(), Histogram()

    def count_turns(self, endings: Iterable[str], first_deltas: Iterable[float]) -> None:
        for state in endings:
            self.turns[state] += 1
        for started_at in first_deltas:
            self.first_delta.observe(max(0.0, time.time() - started_at))
