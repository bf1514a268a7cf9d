"""Two figures that are measured in alternation, since a machine's speed drifts."""

import time
from collections.abc import Awaitable, Callable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")

SAMPLES = 100


class Pair(NamedTuple):
    """One row of the table, for one store. `sides` says what the two figures are."""

    sides: str
    title: str
    first: float | None
    second: float


async def timed(work: Awaitable[T]) -> tuple[float, T]:
    """The milliseconds that it takes, and its result."""
    began = time.perf_counter()
    result = await work
    return 1000 * (time.perf_counter() - began), result


async def medians(
    sample: Callable[[T], Awaitable[float]], sides: Sequence[T], samples: int = SAMPLES
) -> tuple[float, float]:
    """Each of two sides' median. They take turns to go first."""
    figures: tuple[list[float], list[float]] = [], []
    for number in range(samples):
        for side in (1, 0) if number % 2 else (0, 1):
            figures[side].append(await sample(sides[side]))
    return median(figures[0]), median(figures[1])
