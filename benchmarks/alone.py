"""Figures that have no peer, and how costs grow at ten times the size."""

import asyncio
import resource
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median

import runwire
from benchmarks.processes import broker_process, cpu_s, memory_kib, served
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


async def us_per_run(runs: int) -> float:
    """The broker's CPU to create a run and answer once in it."""
    async with served(workers=1) as (broker, url), runwire.connect(url) as client:
        before = cpu_s(broker)
        await for_each(runs, lambda id: one_turn(client, id))
        return 1e6 * (cpu_s(broker) - before) / runs


async def us_per_message(messages: int) -> float:
    """The broker's CPU for each message of one long run."""
    async with served(workers=1) as (broker, url), runwire.connect(url) as client:
        run, before = await client.create_run(agents=["brief"]), cpu_s(broker)
        for _ in range(messages // 2):
            await (await run.send("Hello")).result()
        return 1e6 * (cpu_s(broker) - before) / messages


async def us_per_delta(deltas: int, views: int = 1, pause_s: float = 0.001) -> float:
    """The CPU of the broker and the viewer together, for each delta of 100 characters at each view."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with served(workers=1) as (broker, url), AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(runwire.connect(url)) for _ in range(views)]
        run = await clients[0].create_run("watched", agents=["counted"])
        watching = [await stack.enter_async_context(client.run(run.id).watch()) for client in clients]

        async def to_the_end(view: runwire.View[runwire.RunState]) -> None:
            async for event in view:
                state = event.state if isinstance(event, runwire.Resynced) else None
                if isinstance(event, runwire.MessageEnded) or (
                    state and state.turns and state.activity == "idle"
                ):
                    break

        before = cpu_s(broker) + time.process_time()
        await asyncio.gather(run.send(f"{deltas} {pause_s}"), *map(to_the_end, watching))
        spent = cpu_s(broker) + time.process_time() - before
        lengths = {len((m := view.state.messages[-1]).text) + m.dropped_chars for view in watching}
        assert lengths == {100 * deltas}, "a view lacks text"
        return 1e6 * spent / deltas / views
