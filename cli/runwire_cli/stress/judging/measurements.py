"""Summarises latencies and memory samples, in memory that does not grow with the load."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from statistics import median
from typing import NamedTuple


class MemorySample(NamedTuple):
    """A broker's resident memory, `at_s` seconds after the load began."""

    at_s: float
    mib: float


class QuietWait(NamedTuple):
    """How long the quiet space waited, for what, and during which faults. Waits sort by their length."""

    seconds: float
    what: str
    faults: str


def bucket(value: float) -> float:
    """Round a latency to two significant digits, so that a histogram of latencies has few distinct values."""
    return float(f"{value:.2g}")


def percentiles(buckets: Counter[float]) -> dict[str, float]:
    """Return the count, p50, p90, p99 and maximum of a histogram. An empty one has only the count."""
    values = sorted(buckets)
    ranks = list(accumulate(buckets[value] for value in values))
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1} if values else {}
    found = {name: values[bisect_left(ranks, share * ranks[-1])] for name, share in shares.items()}
    return {"count": buckets.total(), **found}


def memory_summary(samples: Sequence[MemorySample]) -> dict[str, float]:
    """Summarise a broker's memory from one start to its end: when it ran, each half's size, and the peak.

    A half's size is its median, so that one large tree of sub-agents does not look like a trend.
    """
    sizes = [sample.mib for sample in samples]
    half = len(samples) // 2
    summary = {
        "from_s": samples[0].at_s,
        "seconds": samples[-1].at_s - samples[0].at_s,
        "first_half_mib": median(sizes[: half or 1]),
        "second_half_mib": median(sizes[half:]),
        "peak_mib": max(sizes),
    }
    return {name: round(value, 1) for name, value in summary.items()}
