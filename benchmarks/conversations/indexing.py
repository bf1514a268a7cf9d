"""Deltas and turns on a broker with search off, and on one with search on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import runwire
from benchmarks import prose
from benchmarks.alone import AT_ONCE
from benchmarks.conversations.comparing import Pair, medians, timed
from benchmarks.conversations.long_runs import answer_to
from benchmarks.conversations.servers import Server, server
from benchmarks.systems.runwire import Runwire
from benchmarks.trial import Figures, trial
from benchmarks.versus import alternate
from benchmarks.work import Work

SIDES = "Search off, and on"
ANSWER_WORDS = 250
TURNS_IN_A_RUN = 10
TURN_SAMPLES = 9


class _WithSearch(Runwire):
    """Serves a trial, and checks that all its messages are indexed by its end, or with search off none."""

    def __init__(self, store: str, search: str, work: Work) -> None:
        super().__init__()
        self._store, self._search = store, search
        self._messages = 2 * sum(len(work.answer_lengths(run)) for run in range(work.runs))

    @asynccontextmanager
    async def serve(self, folder: Path) -> AsyncIterator[str]:
        async with server(self._store, "--search", self._search, worker=False) as broker:
            yield broker.url
            assert await broker.indexed() == (self._messages if self._search == "on" else 0)


async def deltas(store: str, shrink: int) -> AsyncIterator[Pair]:
    async def off_and_on(work: Work) -> list[Figures]:
        trials = await alternate(
            ["off", "on"], lambda search: trial("runwire", work, _WithSearch(store, search, work))
        )
        return list(trials.values())

    steady = Work(runs=200 // shrink, deltas=ANSWER_WORDS, rate=50, answer_words=ANSWER_WORDS)
    off, on = await off_and_on(steady)
    yield Pair(SIDES, f"{steady.runs} runs at 50 deltas a second: p50, ms", off.p50_ms, on.p50_ms)
    yield Pair(SIDES, "The same: p99, ms", off.p99_ms, on.p99_ms)
    yield Pair(SIDES, "The same: the servers' CPU for a delta, µs", off.servers_us, on.servers_us)

    flat_out = Work(runs=100 // shrink, deltas=2000, burst=10, answer_words=ANSWER_WORDS)
    off, on = await off_and_on(flat_out)
    yield Pair(SIDES, f"{flat_out.runs} runs, flat out: deltas a second", off.deltas_per_s, on.deltas_per_s)


async def turns(store: str, shrink: int) -> AsyncIterator[Pair]:
    runs = AT_ONCE // shrink

    async def converse(client: runwire.Client) -> None:
        run = await client.create_run(agents=["wordy"])
        for _ in range(TURNS_IN_A_RUN):
            await answer_to(run, prose.text(15))

    async def turns_per_s(server: Server) -> float:
        took_ms, _ = await timed(asyncio.gather(*(converse(server.client) for _ in range(runs))))
        return 1000 * runs * TURNS_IN_A_RUN / took_ms

    async with server(store, "--search", "off") as off, server(store, "--search", "on") as on:
        figures = await medians(turns_per_s, (off, on), TURN_SAMPLES)
        assert (await off.indexed(), await on.indexed()) == (0, 2 * runs * TURNS_IN_A_RUN * TURN_SAMPLES)
    yield Pair(SIDES, f"Turns a second, in {runs} runs at once", *figures)
