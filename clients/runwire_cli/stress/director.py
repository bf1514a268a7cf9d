"""One stress run, from starting its processes to cleaning up after them."""

import asyncio
import math
import signal
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

import runwire
from runwire_cli.stress import faults
from runwire_cli.stress.judge import BOUNDED
from runwire_cli.stress.notes import Setup
from runwire_cli.stress.options import Options
from runwire_cli.stress.process import Process
from runwire_cli.stress.report import Report, report
from runwire_cli.stress.stage import TICK_S, Stage
from runwire_cli.stress.user import converse
from runwire_cli.terminal import say

LOSS = 0.03
CLEAN_UP_S = 30


async def direct(options: Options) -> Report:
    stage, this = Stage(options), asyncio.current_task()
    assert this
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with AsyncExitStack() as stack:
        data = Path(stack.enter_context(TemporaryDirectory(prefix="runwire-stress-")))
        if options.url is not None:
            client = await stack.enter_async_context(runwire.connect(options.url, space=stage.name))
            stack.push_async_callback(_clean_up, stage, client)
        async with asyncio.TaskGroup() as group:
            director = Director(stage, group, data)
            await stage.over.wait()
            for task in director.tasks:
                task.cancel()
        return report(stage, sum(file.stat().st_size for file in data.iterdir()))


class Director:
    def __init__(self, stage: Stage, group: asyncio.TaskGroup, data: Path) -> None:
        self.stage, self.options, self.group, self.data = stage, stage.options, group, data
        self.tasks = [group.create_task(job) for job in (stage.keep_time(), self.draw(), self.play())]

    async def play(self) -> None:
        stage, options = self.stage, self.options
        url = options.url or await self.start_broker()
        setup = Setup(url, stage.name)
        await asyncio.gather(
            *(self.start("worker", f"worker {n + 1}", setup) for n in range(options.workers)),
            *(self.start("viewer", f"viewer {n + 1}", setup) for n in range(options.viewers)),
        )
        stage.begin()
        self.tasks += [self.group.create_task(_sample(broker)) for broker in stage.processes["broker"]]
        async with runwire.connect(url, space=stage.name, timeout_s=math.inf) as client:
            async with asyncio.TaskGroup() as load:
                load.create_task(faults.inject(stage, client))
                for user in range(options.runs):
                    load.create_task(converse(stage, client, user))
            with stage.expecting(BOUNDED, "the deleted runs to leave the store"):
                while await client.list_runs(limit=1):
                    await asyncio.sleep(TICK_S)
        stage.over.set()

    async def start_broker(self) -> str:
        options = self.options
        settings = {
            "data": str(self.data),
            "lease_s": options.lease_s,
            "max_attempts": 5,  # so that a big tree outlives several workers
        }
        loss = LOSS if "drop-broadcasts" in options.faults else 0
        setup = Setup("tcp://127.0.0.1:0", self.stage.name, options.seed, loss, settings)
        return (await self.start("broker", "broker", setup)).setup.url

    async def start(self, role: str, name: str, setup: Setup) -> Process:
        process = Process(role, name, setup, self.stage.hear)

        async def keep() -> None:
            code = await process.keep_alive()
            self.stage.judge.require(False, BOUNDED, name, "ended by itself, with the exit code", code)

        self.stage.processes[role].append(process)
        if not self.stage.over.is_set():
            self.tasks.append(self.group.create_task(keep()))
        with self.stage.expecting(BOUNDED, f"{name} to start"):
            await process.ready.wait()
        return process

    async def draw(self) -> None:
        stage, console = self.stage, Console(stderr=True)
        columns = BarColumn(), TimeElapsedColumn(), "{task.description}"
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("starting", total=self.options.seconds)
            while True:
                await asyncio.sleep(TICK_S)
                words = f"{stage.counts['conversations audited']:,} conversations, "
                words += "finishing" if stage.winding_down else f"{sum(stage.faults.values())} faults"
                progress.update(
                    bar, completed=min(stage.elapsed, self.options.seconds - 0.01), description=words
                )


async def _sample(broker: Process) -> None:
    while True:
        await broker.ask("report")
        await asyncio.sleep(TICK_S)


async def _clean_up(stage: Stage, client: runwire.Client) -> None:
    """Delete from someone else's broker what an early end has left there."""
    try:
        async with asyncio.timeout(CLEAN_UP_S):
            for id in stage.conversations:
                try:
                    await client.run(id).delete()
                except runwire.RunwireError as error:
                    if error.code != "not_found":
                        raise
            for user in range(stage.options.runs):
                await client.workspace(f"user-{user}").save_layout({})
    except (TimeoutError, runwire.RunwireError):
        say(f"The broker did not delete everything. `runwire ls --space {stage.name}` lists what is left.")
