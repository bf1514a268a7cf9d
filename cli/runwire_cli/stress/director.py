"""One stress run, from starting its processes to cleaning up after them."""

import asyncio
import secrets
import signal
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

import runwire
from runwire.sync.subscriptions import Subscriptions
from runwire_cli.harness.ports import reserve_port
from runwire_cli.output.terminal import say
from runwire_cli.stress import faults
from runwire_cli.stress.connection import SPACES_PER_NODE, Insistent, is_even, space_in, spaces_on
from runwire_cli.stress.http_client import HttpClient
from runwire_cli.stress.judge import BOUNDED
from runwire_cli.stress.notes import GatewayAccess, Setup
from runwire_cli.stress.options import Options
from runwire_cli.stress.process import Process
from runwire_cli.stress.quiet import converse_quietly
from runwire_cli.stress.report import Report, report
from runwire_cli.stress.stage import TICK_S, Stage
from runwire_cli.stress.user import converse

LOSS = 0.03
CLEAN_UP_S = 30


async def direct(options: Options) -> Report:
    stage, this = Stage(options), asyncio.current_task()
    assert this
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with AsyncExitStack() as stack:
        if options.url is not None:
            client = await stack.enter_async_context(runwire.connect(options.url))
            stack.push_async_callback(_clean_up, stage, client)
        async with asyncio.TaskGroup() as group:
            director = Director(stage, group, stack)
            await stage.over.wait()
            for task in director.tasks:
                task.cancel()
        if not director.data:
            return report(stage, stage.stored.bytes if stage.stored else None)
        return report(stage, sum(file.stat().st_size for file in director.data.iterdir()))


class Director:
    def __init__(self, stage: Stage, group: asyncio.TaskGroup, stack: AsyncExitStack) -> None:
        self.data: Path | None = None
        self.stage, self.options, self.group, self.stack = stage, stage.options, group, stack
        self.gateway = GatewayAccess(self.reserve_port(), secrets.token_hex(32))
        self.tasks = [group.create_task(job) for job in (stage.keep_time(), self.draw(), self.play())]

    async def play(self) -> None:
        stage, options = self.stage, self.options
        url = options.url or await (self.start_cluster() if options.nodes else self.start_alone())
        client = await self.connect(url)
        setup = Setup(url, stage.name, spaces=stage.spaces, max_memory_mib=options.max_memory_mib)
        greedy = Setup(url, stage.name, spaces=(stage.greedy_space,), gateway=self.gateway, options=options)
        gateway = replace(setup, settings=self.gateway.settings)
        await asyncio.gather(
            *([] if self.data else [self.start("gateway", "gateway", gateway)]),
            *([self.start("greedy", "greedy space", greedy)] if options.overloads else []),
            *(self.start("worker", f"worker {n + 1}", setup) for n in range(options.workers)),
            *(self.start("viewer", f"viewer {n + 1}", setup) for n in range(options.viewers)),
        )
        stage.begin()
        self.tasks += [self.group.create_task(_sample(broker)) for broker in stage.processes["broker"]]
        async with asyncio.TaskGroup() as load:
            load.create_task(faults.inject(stage, client))
            load.create_task(converse_quietly(stage, HttpClient(self.gateway, stage.quiet_space)))
            for user in range(options.runs):
                load.create_task(converse(stage, client, user))
        await self.audit_store(client)
        stage.over.set()

    async def connect(self, url: str) -> runwire.Client:
        """Connect, and choose spaces on every node."""
        stage, options = self.stage, self.options
        connection = Insistent(url, stage.counts, store_may_fail=options.store_may_fail)
        subscriptions = Subscriptions(connection)
        self.stack.callback(subscriptions.close)
        with stage.expecting(BOUNDED, "the broker to answer"):
            await subscriptions.greet()
        stage.map = lambda: connection.map
        await stage.until(BOUNDED, "an even map", lambda: is_even(connection.map, options.nodes))
        stage.spaces = spaces_on(connection.map, stage.name)
        stage.quiet_space = space_in(connection.map, 0, f"{stage.name}-quiet")
        stage.greedy_space = space_in(connection.map, 0, f"{stage.name}-greedy")
        return runwire.Client(subscriptions, stage.name)

    async def audit_store(self, client: runwire.Client) -> None:
        stage = self.stage
        with stage.expecting(BOUNDED, "the deleted runs to leave the store"):
            for space in stage.all_spaces:
                while await client.space(space).list_runs(limit=1):
                    await asyncio.sleep(TICK_S)
            for database in stage.processes["database"]:
                await database.ask("report")
                assert stage.stored
                stage.judge.emptied(stage.stored.left)

    async def start_alone(self) -> str:
        self.data = Path(self.stack.enter_context(TemporaryDirectory(prefix="runwire-stress-")))
        return await self.start_broker("broker", 0, data=str(self.data), **self.gateway.settings)

    async def start_broker(self, name: str, port: int, **settings: object) -> str:
        options = self.options
        settings |= {
            "lease_s": options.lease_s,
            "max_attempts": 5,  # so that a big tree outlives several workers
        }
        loss = LOSS if "drop-broadcasts" in options.faults else 0
        setup = Setup(f"tcp://127.0.0.1:{port}", self.stage.name, options.seed, loss, settings)
        setup = replace(setup, max_memory_mib=options.max_memory_mib)
        return (await self.start("broker", name, setup)).setup.url

    async def start_cluster(self) -> str:
        """Each partition has a space, so every node has load wherever the partitions go."""
        options = self.options
        database = await self.start("database", "PostgreSQL", Setup("", self.stage.name, nodes=options.nodes))
        settings = {"partitions": options.nodes * SPACES_PER_NODE, "node_lease_s": options.node_lease_s}
        nodes = [
            self.start_broker(f"node {number}", self.reserve_port(), store=store, **settings)
            for number, store in enumerate(database.setup.url.split(","), 1)
        ]
        return ",".join(await asyncio.gather(*nodes))

    def reserve_port(self) -> int:
        keeper = self.stack.enter_context(reserve_port())
        return int(keeper.getsockname()[1])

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
        if not console.is_terminal:
            return
        columns = BarColumn(), TimeElapsedColumn(), "{task.description}"
        with Progress(*columns, console=console, transient=True) as progress:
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
    left = list(stage.all_spaces)
    try:
        async with asyncio.timeout(CLEAN_UP_S):
            while left:
                await client.space(left[-1]).delete_space()
                left.pop()
    except (TimeoutError, runwire.RunwireError):
        say(f"The broker did not delete everything. Use `runwire rm-space` on: {' '.join(left)}")
