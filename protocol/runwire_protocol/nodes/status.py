"""One broker's metrics, as `GetStatus` returns them. Their size does not grow with the number of users."""

from bisect import bisect_left

from msgspec import Struct, field

from runwire_protocol.errors import Failure
from runwire_protocol.nodes.partitions import Map

BOUNDS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)


class Histogram(Struct):
    """Counts durations in buckets, whose upper bounds are `bounds_s`."""

    bounds_s: tuple[float, ...] = BOUNDS_S
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS_S) + 1))
    """How many durations fell in each bucket. The extra last bucket is for those above every bound."""
    sum_s: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds_s, seconds)] += 1
        self.sum_s += seconds


class Load(Struct, frozen=True):
    """How many runs, turns, entries and workers a broker has in memory now, and the lengths of its queues."""

    runs: int
    live_turns: int
    pending_entries: int
    workers: int
    queues: dict[str, int]


class ConsumerLag(Struct, frozen=True):
    """The age of the oldest entry that a consumer has not acknowledged, and how many spaces have one."""

    seconds: float
    spaces: int


class Status(Struct, frozen=True):
    """One broker's readiness, load and metrics. The counts and histograms run from the broker's start."""

    refusal: Failure | None
    """The failure that a command would get now. None if the broker is ready."""
    map: Map
    """The latest map of the cluster that this broker has read."""
    partitions: int
    """How many partitions this broker holds."""
    load: Load
    counts: dict[str, int]
    turns: dict[str, int]
    """How many turns have ended in each state."""
    first_delta: Histogram
    """The times from a turn's start until its first output was stored."""
    commit: Histogram
    """The times that group commits took."""
    consumers: dict[str, ConsumerLag]
    """How far each consumer of the change log is behind in this broker's spaces, by its name."""
