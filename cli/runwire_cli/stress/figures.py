"""Measurements, kept in space that does not grow with the load."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from statistics import median
from typing import NamedTuple

Sample = tuple[float, float]
"""Seconds since the start, and MiB."""


class Wait(NamedTuple):
    """A wait of the quiet space, which compares by its length."""

    seconds: float
    what: str
    faults: str


def bucket(value: float) -> float:
    return float(f"{value:.2g}")


def percentiles(buckets: Counter[float]) -> dict[str, float]:
    values = sorted(buckets)
    ranks = list(accumulate(buckets[value] for value in values))
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1} if values else {}
    found = {name: values[bisect_left(ranks, share * ranks[-1])] for name, share in shares.items()}
    return {"count": buckets.total(), **found}


def life(samples: Sequence[Sample]) -> dict[str, float]:
    """One broker's memory. Halves are medians, so that one large tree does not look like a trend."""
    sizes, half = [mib for _, mib in samples], len(samples) // 2
    figures = {
        "from_s": samples[0][0],
        "seconds": samples[-1][0] - samples[0][0],
        "first_half_mib": median(sizes[: half or 1]),
        "second_half_mib": median(sizes[half:]),
        "peak_mib": max(sizes),
    }
    return {name: round(value, 1) for name, value in figures.items()}
