"""One case at one size, in a fresh process that holds the broker, the workers and the clients."""

import asyncio
import multiprocessing
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median
from typing import Any

from msgspec import Struct

import runwire
from benchmarks import agents
from benchmarks.processes import memory_kib
from runwire_broker import Broker
from runwire_broker.testing import serving
from runwire_cli.service import tune_process

ROUNDS = 3
QUIET_S = 0.03
LONGEST_TRIAL_S = 300


class Cost(Struct):
    """What one job took. It `grows` if there is ten times as much to do at ten times the size."""

    grows: bool
    cpu_ms: float = 0
    peak_mib: float = 0


class Trial:
    """What a case works with. `client` is served by the agents of `benchmarks.agents`."""

    def __init__(self, size: int, url: str, client: runwire.Client, stack: AsyncExitStack) -> None:
        self.size, self.url, self.client = size, url, client
        self.keep = stack.enter_async_context
        self.costs: dict[str, Cost] = {}
        self._empty_kib = memory_kib()

    async def run_with(self, agent: Callable[..., Any], *tools: Callable[..., Any]) -> runwire.Run:
        """A new run of this agent, which gets a worker of its own."""
        worker = runwire.Worker()
        worker.agent(agent)
        for tool in tools:
            worker.tool(tool)
        await self.keep(serving(worker, self.url))
        return await self.client.create_run(agents=[agent.__name__])

    @asynccontextmanager
    async def job(self, name: str, *, grows: bool = True) -> AsyncIterator[None]:
        """Measure a block, with what it leaves to be done in the background. Blocks of one name add up."""
        cost = self.costs.setdefault(name, Cost(grows))
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        began = time.process_time()
        yield
        cost.cpu_ms += 1000 * (await _cpu_s_once_quiet() - began)
        cost.peak_mib = max(cost.peak_mib, (memory_kib(field="VmHWM") - self._empty_kib) / 1024)


async def _cpu_s_once_quiet() -> float:
    while True:
        spent = time.process_time()
        await asyncio.sleep(QUIET_S)
        if time.process_time() - spent < QUIET_S / 4:
            return spent


class Case(Struct, frozen=True):
    title: str
    usual_size: int
    play: Callable[[Trial], Awaitable[None]]
    settings: dict[str, Any] = {}


def measure(case: Case) -> dict[str, tuple[Cost, Cost]]:
    """Each job at the usual size and at ten times it. The sizes take turns, as a machine's speed drifts."""
    rounds = [[_trial(case, times * case.usual_size) for times in (1, 10)] for _ in range(ROUNDS)]
    usual, large = zip(*rounds, strict=True)
    return {job: (_median(usual, job), _median(large, job)) for job in large[0]}


def _median(trials: Sequence[dict[str, Cost]], job: str) -> Cost:
    costs = [trial[job] for trial in trials]
    cpu_ms, peak_mib = median(cost.cpu_ms for cost in costs), median(cost.peak_mib for cost in costs)
    return Cost(costs[0].grows, cpu_ms, peak_mib)


def _trial(case: Case, size: int) -> dict[str, Cost]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([case.play.__module__])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_in_own_process, case, size).result()


def _in_own_process(case: Case, size: int) -> dict[str, Cost]:
    tune_process()
    return asyncio.run(asyncio.wait_for(_play(case, size), LONGEST_TRIAL_S))


async def _play(case: Case, size: int) -> dict[str, Cost]:
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        broker = await stack.enter_async_context(Broker(data=folder, **case.settings))
        await stack.enter_async_context(serving(agents.worker, broker.url))
        client = await stack.enter_async_context(runwire.connect(broker.url, timeout_s=LONGEST_TRIAL_S))
        warm_up = await client.space("warm-up").create_run(agents=["researcher"])
        async with warm_up.watch():
            await (await warm_up.send("Hello")).result()
        trial = Trial(size, broker.url, client, stack)
        await case.play(trial)
        return trial.costs
