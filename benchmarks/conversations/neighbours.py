"""The turns of another space, while a run of 20,000 messages is forked or imported."""

import asyncio
import multiprocessing
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from statistics import median
from typing import TypeVar

import runwire
from benchmarks.conversations.comparing import Pair, timed
from benchmarks.conversations.long_runs import MESSAGES, answer_to, transcript
from benchmarks.conversations.servers import Server, server
from benchmarks.tables import p99
from benchmarks.versus import ROUNDS

T = TypeVar("T")

QUIET_S = 3
PAUSE_S = 0.005


async def measure(store: str, shrink: int) -> AsyncIterator[Pair]:
    size = 10 * MESSAGES // shrink
    quiet_ms: list[float] = []
    turns_ms: dict[str, list[float]] = defaultdict(list)
    times_s: dict[str, list[tuple[float, float]]] = defaultdict(list)
    # The importer has its own process, or its work would delay the client whose turns are timed.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as importer:
        async with server(store) as broker:
            other = await broker.client.space("other").create_run(agents=["brief"])

            async def import_run() -> runwire.Run:
                run = await broker.client.create_run(agents=["brief"])
                await asyncio.wrap_future(importer.submit(_import, broker.url, run.id, size))
                return run

            source = await import_run()
            await broker.finish_long_work()
            for _ in range(ROUNDS):
                await _beside(other, asyncio.sleep(QUIET_S / shrink), quiet_ms)
                for name, copy in [("a fork", source.fork), ("an import", import_run)]:
                    times_s[name].append(await _beside(other, _copy_s(broker, copy(), size), turns_ms[name]))
            copies = 1 + 2 * ROUNDS
            in_space = await broker.number("SELECT count(*) FROM texts WHERE space = 'default'")
            assert in_space == copies * size, "a copy is not whole, or is not indexed"
    for name, busy_ms in turns_ms.items():
        pair = partial(Pair, f"Quiet, and {name} of {size:,} messages")
        whole_s, indexed_s = map(median, zip(*times_s[name], strict=True))
        yield pair("Until it is whole, s", None, whole_s)
        yield pair("Until it is indexed too, s", None, indexed_s)
        for title, figure in [("median", median), ("p99", p99), ("longest", max)]:
            yield pair(f"Another space's turn, {title}, ms", figure(quiet_ms), figure(busy_ms))


async def _beside(run: runwire.Run, work: Awaitable[T], turns_ms: list[float]) -> T:
    """Do the work, and add to `turns_ms` the times of turns that are taken one after another meanwhile."""
    task = asyncio.ensure_future(work)
    while not task.done():
        took_ms, _ = await timed(answer_to(run, "Hello"))
        turns_ms.append(took_ms)
        await asyncio.sleep(PAUSE_S)
    return task.result()


async def _copy_s(server: Server, copying: Awaitable[runwire.Run], size: int) -> tuple[float, float]:
    """The times until the copy is whole, and until it is also indexed."""
    whole_ms, run = await timed(copying)
    indexing_ms, _ = await timed(server.finish_long_work())
    assert (await run.history(limit=1))[0].id == str(size - 1), "the copy has another end"
    return whole_ms / 1000, (whole_ms + indexing_ms) / 1000


def _import(url: str, run: str, size: int) -> None:
    async def append() -> None:
        async with runwire.connect(url) as client:
            await client.run(run).append(_same_transcript(0, size))

    asyncio.run(append())


_same_transcript = cache(transcript)
