"""The same work on every system, in alternating rounds."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from statistics import median
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from benchmarks.trial import SYSTEMS, Figures, trial
from benchmarks.work import Work

ROUNDS = 3
WORKS = {
    "firehose": Work(runs=100, deltas=2000, burst=10),
    "trickle": Work(runs=100, deltas=2000),
    "few": Work(runs=50, deltas=150, rate=50),
    "steady": Work(runs=200, deltas=200, rate=50),
    "crowd": Work(runs=1000, deltas=200, rate=50),
    "join": Work(runs=1, deltas=20_000, burst=10, late=True),
}

S = TypeVar("S")
Medians = dict[str, dict[str, Figures]]


async def alternate(names: list[str], attempt: Callable[[str], Awaitable[S]]) -> dict[str, S]:
    """Each system's median of each figure."""
    rounds: dict[str, list[S]] = {name: [] for name in names}
    for number in range(ROUNDS):
        for name in names[:: -1 if number % 2 else 1]:
            rounds[name].append(await attempt(name))
            print(name, rounds[name][-1], flush=True)
    return {name: _medians(figures) for name, figures in rounds.items()}


def _medians(samples: Sequence[Any]) -> Any:
    """The median of numbers, or of each number in structs or lists that have the same shape."""
    if isinstance(samples[0], Struct):
        return type(samples[0])(*_medians([list(astuple(sample)) for sample in samples]))
    if isinstance(samples[0], list):
        return [_medians(column) for column in zip(*samples, strict=True)]
    return median(samples)


async def measure() -> Medians:
    return {title: await alternate(list(SYSTEMS), partial(trial, work=work)) for title, work in WORKS.items()}
