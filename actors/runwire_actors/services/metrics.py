"""The counters and histograms that the actors keep for `/metrics` and `runwire cluster`."""

import time
from collections import Counter
from collections.abc import Iterable

from runwire_protocol.nodes.status import Histogram
from runwire_protocol.state import TERMINAL_STATES


class Metrics:
    """One broker's totals since it started. They outlive each runtime, and a delta touches none of them."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """How often each rare event, such as a refused write, has happened."""
        self.turns = dict.fromkeys(sorted(TERMINAL_STATES), 0)
        """How many turns have ended in each state."""
        self.first_delta = Histogram()
        """Seconds from the start of a turn to its first output."""
        self.commit = Histogram()
        """Seconds that a commit took."""

    def count_turns(self, endings: Iterable[str], first_deltas: Iterable[float]) -> None:
        """Count a turn for each state in `endings`, and record the time since each of `first_deltas`."""
        for state in endings:
            self.turns[state] += 1
        for started_at in first_deltas:
            self.first_delta.observe(max(0.0, time.time() - started_at))
