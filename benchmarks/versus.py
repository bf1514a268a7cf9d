"""The same work on every system, in alternating rounds."""

from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median
from typing import TypeVar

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

S = TypeVar("S", bound=Struct)
Medians = dict[str, dict[str, Figures]]


async def alternate(names: list[str], attempt: Callable[[str], Awaitable[S]]) -> dict[str, S]:
    """Each system's median of each figure."""
    rounds: dict[str, list[S]] = {name: [] for name in names}
    for number in range(ROUNDS):
        for name in names[:: -1 if number % 2 else 1]:
            rounds[name].append(await attempt(name))
            print(name, rounds[name][-1], flush=True)
    return {
        name: type(figures[0])(*map(median, zip(*map(astuple, figures), strict=True)))
        for name, figures in rounds.items()
    }


async def measure() -> Medians:
    return {title: await alternate(list(SYSTEMS), partial(trial, work=work)) for title, work in WORKS.items()}
