"""One broker's figures. Nothing in them grows with the number of users."""

from bisect import bisect_left

from msgspec import Struct, field

from runwire_protocol.errors import Failure
from runwire_protocol.nodes.partitions import Map

BOUNDS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)


class Histogram(Struct):
    bounds_s: tuple[float, ...] = BOUNDS_S
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS_S) + 1))
    """How many were above one bound and up to the next. The last is for those above all."""
    sum_s: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds_s, seconds)] += 1
        self.sum_s += seconds


class Load(Struct, frozen=True):
    """What a broker has in memory now."""

    runs: int
    live_turns: int
    pending_entries: int
    workers: int
    queues: dict[str, int]


class Status(Struct, frozen=True):
    """The counts and histograms run from the broker's start."""

    refusal: Failure | None
    """Why it is not ready, if it is not."""
    map: Map
    """The last that it saw."""
    partitions: int
    load: Load
    counts: dict[str, int]
    turns: dict[str, int]
    """By the state that they ended in."""
    first_delta: Histogram
    commit: Histogram
