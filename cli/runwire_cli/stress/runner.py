"""Carries out one stress run: starts its processes, runs the load and the faults, and cleans up."""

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
from runwire.internal import SharedConnection
from runwire_cli.harness.ports import reserve_port
from runwire_cli.output.terminal import say
from runwire_cli.stress import faults
from runwire_cli.stress.control.managed_process import ManagedProcess
from runwire_cli.stress.control.messages import GatewayAccess, ProgramSetup
from runwire_cli.stress.judging.judge import BOUNDED, STORED
from runwire_cli.stress.options import StressOptions
from runwire_cli.stress.report import StressReport, build_report
from runwire_cli.stress.state import CONVERSATIONS_AUDITED, TICK_S, StressState
from runwire_cli.stress.users.connection import (
    SPACES_PER_NODE,
    RetryingConnection,
    is_even,
    space_in,
    spaces_on,
)
from runwire_cli.stress.users.quiet import run_quiet_user
from runwire_cli.stress.users.user import run_user

BROADCAST_LOSS = 0.03
"""The share of broadcasts dropped throughout a run with `drop-broadcasts`. As many are sent twice."""
CLEAN_UP_S = 30
"""How long a broker that was given by --url gets to delete the stress run's spaces."""
CONSUMERS = 2
"""How many processes read the change log, under one name."""
LAST_RUN = "last"
"""The id of the run whose deletion is the last change in each space."""


async def run_stress(options: StressOptions) -> StressReport:
    """Carry out a stress run, until its load has ended or a promise is violated, and return its report."""
    stress = StressState(options)
    this_task = asyncio.current_task()
    assert this_task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this_task.cancel)
    async with AsyncExitStack() as stack:
        if options.url is not None:
            client = await stack.enter_async_context(runwire.connect(options.url))
            stack.push_async_callback(_clean_up, stress, client)
        async with asyncio.TaskGroup() as group:
            runner = StressRunner(stress, group, stack)
            await stress.finished.wait()
            for task in runner.tasks:
                task.cancel()
        if not runner.data:
            return build_report(stress, stress.store_contents.bytes if stress.store_contents else None)
        return build_report(stress, sum(file.stat().st_size for file in runner.data.iterdir()))


class StressRunner:
    """Starts the processes and the tasks of a stress run. Making one starts it, in the task group `group`."""

    def __init__(self, stress: StressState, group: asyncio.TaskGroup, stack: AsyncExitStack) -> None:
        self.data: Path | None = None
        """The data folder of the single broker, or None with a cluster or with --url."""
        self.stress = stress
        self.options = stress.options
        self.group = group
        self.stack = stack
        self.gateway = GatewayAccess(self.reserve_port(), secrets.token_hex(32))
        self.tasks = [
            group.create_task(job)
            for job in (stress.watch_for_stuck_waits(), self.draw_progress(), self.run_load())
        ]

    async def run_load(self) -> None:
        """Start every process, run the users and the faults until the time is up, and audit the store."""
        stress = self.stress
        options = self.options
        url = options.url or await (self.start_cluster() if options.nodes else self.start_single_broker())
        client = await self.connect(url)
        setup = ProgramSetup(url, stress.name, spaces=stress.spaces, max_memory_mib=options.max_memory_mib)
        greedy = ProgramSetup(
            url, stress.name, spaces=(stress.greedy_space,), gateway=self.gateway, options=options
        )
        gateway = replace(setup, settings=self.gateway.settings)
        starts = []
        if not self.data:  # the single broker has a gateway inside
            starts.append(self.start("gateway", "gateway", gateway))
        if options.overloads:
            starts.append(self.start("greedy", "greedy space", greedy))
        starts += [self.start("worker", f"worker {n + 1}", setup) for n in range(options.workers)]
        starts += [self.start("viewer", f"viewer {n + 1}", setup) for n in range(options.viewers)]
        consumer = replace(setup, options=options)
        starts += [self.start("consumer", f"consumer {n + 1}", consumer) for n in range(CONSUMERS)]
        await asyncio.gather(*starts)
        stress.begin()
        self.tasks += [
            self.group.create_task(_sample_memory(broker)) for broker in stress.processes["broker"]
        ]
        async with asyncio.TaskGroup() as load:
            load.create_task(faults.inject(stress, client))
            load.create_task(run_quiet_user(stress, self.gateway))
            for user in range(options.runs):
                load.create_task(run_user(stress, client, user))
        await self.audit_change_log(client)
        await self.audit_store(client)
        stress.finished.set()

    async def connect(self, url: str) -> runwire.Client:
        """Connect the users' client, wait until the nodes have even shares, and choose spaces on each."""
        stress = self.stress
        options = self.options
        connection = SharedConnection(
            RetryingConnection(url, stress.counts, store_may_fail=options.store_may_fail)
        )
        self.stack.callback(connection.close)
        with stress.expecting(BOUNDED, "the broker to answer"):
            await connection.greet()
        stress.map = lambda: connection.map
        await stress.wait_until(BOUNDED, "an even map", lambda: is_even(connection.map, options.nodes))
        stress.spaces = spaces_on(connection.map, stress.name)
        stress.quiet_space = space_in(connection.map, 0, f"{stress.name}-quiet")
        stress.greedy_space = space_in(connection.map, 0, f"{stress.name}-greedy")
        return connection.client(stress.name)

    async def audit_change_log(self, client: runwire.Client) -> None:
        """Wait for the last reports of usage, and for the consumers to catch up. Then audit the ledger."""
        stress = self.stress
        with stress.expecting(BOUNDED, "the agents of deleted runs to end"):
            await asyncio.gather(*(worker.ask("wait_until_idle") for worker in stress.processes["worker"]))
        with stress.expecting(BOUNDED, "a last run to be created and deleted"):
            for space in stress.all_spaces:
                await (await client.space(space).create_run(LAST_RUN, agents=[stress.name])).delete()
        await stress.wait_until(
            STORED,
            "the consumers to get the last change of each space",
            lambda: all((space, LAST_RUN) in stress.ledger.deleted for space in stress.all_spaces),
        )
        with stress.expecting(BOUNDED, "the consumers to report"):
            await asyncio.gather(*(consumer.ask("report") for consumer in stress.processes["consumer"]))
        stress.ledger.audit()

    async def audit_store(self, client: runwire.Client) -> None:
        """Wait until no run is listed, and check that a cluster's PostgreSQL holds nothing of any run."""
        stress = self.stress
        with stress.expecting(BOUNDED, "the deleted runs to leave the store"):
            for space in stress.all_spaces:
                while await client.space(space).list_runs(limit=1):
                    await asyncio.sleep(TICK_S)
            for database in stress.processes["database"]:
                await database.ask("report")
                assert stress.store_contents
                stress.judge.check_store_emptied(stress.store_contents.leftovers)

    async def start_single_broker(self) -> str:
        """Start one broker, with a gateway, on a temporary folder. Return its address."""
        self.data = Path(self.stack.enter_context(TemporaryDirectory(prefix="runwire-stress-")))
        return await self.start_broker("broker", 0, data=str(self.data), **self.gateway.settings)

    async def start_broker(self, name: str, port: int, **settings: object) -> str:
        """Start a broker or a node, and return its address."""
        options = self.options
        settings |= {
            "lease_s": options.lease_s,
            "max_attempts": 5,  # so that a big tree outlives several workers
        }
        loss = BROADCAST_LOSS if "drop-broadcasts" in options.faults else 0
        setup = ProgramSetup(f"tcp://127.0.0.1:{port}", self.stress.name, options.seed, loss, settings)
        setup = replace(setup, max_memory_mib=options.max_memory_mib)
        return (await self.start("broker", name, setup)).setup.url

    async def start_cluster(self) -> str:
        """Start PostgreSQL and the nodes, and return the nodes' addresses, separated by commas.

        There are as many partitions as the users have spaces, so every node has load wherever the partitions
        go.
        """
        options = self.options
        database = await self.start(
            "database", "PostgreSQL", ProgramSetup("", self.stress.name, nodes=options.nodes)
        )
        settings = {"partitions": options.nodes * SPACES_PER_NODE, "node_lease_s": options.node_lease_s}
        nodes = [
            self.start_broker(f"node {number}", self.reserve_port(), store=store, **settings)
            for number, store in enumerate(database.setup.url.split(","), 1)
        ]
        return ",".join(await asyncio.gather(*nodes))

    def reserve_port(self) -> int:
        reserved = self.stack.enter_context(reserve_port())
        return int(reserved.getsockname()[1])

    async def start(self, role: str, name: str, setup: ProgramSetup) -> ManagedProcess:
        """Start a child process and wait until it is ready. If it ends by itself, that is a violation."""
        process = ManagedProcess(role, name, setup, self.stress.record)

        async def keep() -> None:
            code = await process.keep_alive()
            self.stress.judge.require(False, BOUNDED, name, "ended by itself, with the exit code", code)

        self.stress.processes[role].append(process)
        if not self.stress.finished.is_set():
            self.tasks.append(self.group.create_task(keep()))
        with self.stress.expecting(BOUNDED, f"{name} to start"):
            await process.ready.wait()
        return process

    async def draw_progress(self) -> None:
        """Keep a progress bar up to date on standard error, if that is a terminal."""
        stress = self.stress
        console = Console(stderr=True)
        if not console.is_terminal:
            return
        columns = BarColumn(), TimeElapsedColumn(), "{task.description}"
        with Progress(*columns, console=console, transient=True) as progress:
            bar = progress.add_task("starting", total=self.options.seconds)
            while True:
                await asyncio.sleep(TICK_S)
                words = f"{stress.counts[CONVERSATIONS_AUDITED]:,} conversations, "
                words += "finishing" if stress.winding_down else f"{sum(stress.faults.values())} faults"
                progress.update(
                    bar, completed=min(stress.elapsed_s, self.options.seconds - 0.01), description=words
                )


async def _sample_memory(broker: ManagedProcess) -> None:
    """Ask a broker to report its memory, again and again."""
    while True:
        await broker.ask("report")
        await asyncio.sleep(TICK_S)


async def _clean_up(stress: StressState, client: runwire.Client) -> None:
    """Delete the stress run's consumer from a broker given by --url, and the runs that an early end left."""
    undeleted = list(stress.all_spaces)
    try:
        async with asyncio.timeout(CLEAN_UP_S):
            await client.admin.forget_consumer(stress.name)
            while undeleted:
                await client.space(undeleted[-1]).delete_space()
                undeleted.pop()
    except (TimeoutError, runwire.RunwireError):
        say(f"The broker did not delete everything. Use `runwire rm-space` on: {' '.join(undeleted)}")
