"""Every case on each store, as one table."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import partial

from benchmarks.conversations import indexing, live_data, long_runs, many_runs, neighbours
from benchmarks.conversations.comparing import Pair
from benchmarks.conversations.servers import STORES
from benchmarks.tables import Rows, number, ratio

CASES = {
    "history": long_runs.turns,
    "versions": long_runs.versions,
    "finding": many_runs.measure,
    "data": live_data.measure,
    "copies": neighbours.measure,
    "deltas": indexing.deltas,
    "turns": indexing.turns,
}


async def measure(stores: Sequence[str] = STORES, cases: Iterable[str] = CASES, shrink: int = 1) -> Rows:
    """`shrink` divides the sizes and the numbers of samples."""
    return await by_store(stores, [partial(CASES[case], shrink=shrink) for case in cases])


async def by_store(stores: Sequence[str], cases: Iterable[Callable[[str], AsyncIterator[Pair]]]) -> Rows:
    cells: dict[tuple[str, str], list[str]] = {}
    for case in cases:
        for store in stores:
            async for pair in case(store):
                cells.setdefault((pair.sides, pair.title), []).extend(_cells(pair))
                print(store, pair.title, *_cells(pair), sep=" | ", flush=True)
    rows = [["A, and B", "Figure", *(cell for store in stores for cell in (f"{store}: A", "B", "B to A"))]]
    above = None
    for (sides, title), figures in cells.items():
        rows.append(["" if sides == above else sides, title, *figures])
        above = sides
    return rows


def _cells(pair: Pair) -> list[str]:
    if pair.first is None:
        return ["", number(pair.second), ""]
    return [number(pair.first), number(pair.second), ratio(pair.second, pair.first)]
