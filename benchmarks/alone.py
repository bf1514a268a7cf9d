"""Figures that have no peer."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median

import runwire
from benchmarks.processes import broker_process, memory_kib, served
from runwire_protocol.limits import Limits

AT_ONCE = 50


async def for_each(count: int, act: Callable[[int], Awaitable[object]]) -> None:
    numbers = iter(range(count))

    async def take_turns() -> None:
        for number in numbers:
            await act(number)

    await asyncio.gather(*(take_turns() for _ in range(AT_ONCE)))


async def one_turn(client: runwire.Client, id: int | str) -> None:
    run = await client.create_run(id, agents=["brief"])
    await (await run.send("Hello")).result()


async def one_question(client: runwire.Client, id: int | str) -> None:
    """Make a run that stays live, because it waits for a person."""
    run = await client.create_run(id, agents=["asking"])
    await run.send("Hello")
    async with run.watch() as view:
        await view.until(lambda state: state.questions)


async def send_to_first_delta_ms() -> float:
    async with served(workers=1) as (_, url), runwire.connect(url) as client:
        run, took = await client.create_run(agents=["brief"]), []
        async with run.watch() as view:
            for _ in range(300):
                began = time.perf_counter()
                sent = await run.send("Hello")
                async for event in view:
                    if isinstance(event, runwire.TextAppended):
                        break
                took.append(1000 * (time.perf_counter() - began))
                await sent.result()
    return median(took)


async def turns_per_s() -> float:
    async with served(workers=1) as (_, url), runwire.connect(url) as client:
        runs = [await client.create_run(agents=["brief"]) for _ in range(AT_ONCE)]

        async def converse(run: runwire.Run) -> None:
            for _ in range(60):
                await (await run.send("Hello")).result()

        began = time.perf_counter()
        await asyncio.gather(*map(converse, runs))
        return 60 * AT_ONCE / (time.perf_counter() - began)


async def kib_per_live_run(runs: int = 5000) -> float:
    async with served(workers=1) as (broker, url), runwire.connect(url) as client:
        before = memory_kib(broker)
        await for_each(runs, partial(one_question, client))
        return (memory_kib(broker) - before) / runs


async def kib_per_evicted_run(runs: int = 10_000) -> tuple[float, float]:
    """What the first 10,000 runs add to a new broker's memory, and what the next 10,000 add."""
    async with served(workers=1) as (broker, url), runwire.connect(url) as client:
        sizes = [memory_kib(broker)]
        for space in ("first", "next"):
            await for_each(runs, partial(one_turn, client.space(space)))
            await asyncio.sleep(Limits().idle_s + 1)
            sizes.append(memory_kib(broker))
        return (sizes[1] - sizes[0]) / runs, (sizes[2] - sizes[1]) / runs


async def start_s(runs: int) -> float:
    """From starting the process to a stored run's snapshot."""
    with tempfile.TemporaryDirectory() as folder:
        async with broker_process(Path(folder)) as (_, url), runwire.connect(url) as client:
            await for_each(runs, lambda id: client.create_run(id, agents=["brief"]))
        began = time.perf_counter()
        async with broker_process(Path(folder)) as (_, url), runwire.connect(url) as client:
            await client.run(0).state()
            return time.perf_counter() - began
