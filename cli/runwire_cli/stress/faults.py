"""Injects a stress run's faults: it kills, pauses and cuts off the run's own processes, and orders overloads.

Faults are sorted into *lanes*. A lane injects its faults one at a time, with calm between them. One broker
has one lane of outages. A cluster has three that run side by side, so its outages overlap. Each cycle has
every kind of outage once, and then every overload.
"""

import asyncio
import random
import signal

import runwire
from runwire_cli.stress.control.managed_process import ManagedProcess
from runwire_cli.stress.judging.judge import BOUNDED, LOOKS_WORKING
from runwire_cli.stress.judging.timeline import FaultPeriod
from runwire_cli.stress.options import (
    CLIENT_FAULTS,
    NODE_FAULTS,
    OVERLOADS,
    SINGLE_BROKER_FAULTS,
    STORE_FAULTS,
)
from runwire_cli.stress.state import QUIET_CONVERSATIONS_JUDGED, StressState

SPARED_PERIOD = (0.3, 0.75)
"""The part of the stress run, as shares of its length, in which the broker or the first node is not killed.

That lets it run for long enough that a memory leak shows. The first fault of each kind, and `restart-often`,
do not spare it.
"""
RESTART_INTERVAL_LEASES = 0.6
"""In `restart-often`, the time between restarts of the broker, as a share of a worker's lease."""
RESTARTS = 3
"""How many times `restart-often` restarts the broker."""


async def inject(stress: StressState, client: runwire.Client) -> None:
    """Inject cycles of the faults that the options name, until the stress run winds down."""
    options = stress.options
    if not options.faults:
        return
    await stress.wait_until(BOUNDED, "load on every node", lambda: len(stress.served) >= options.nodes)
    groups = (NODE_FAULTS, STORE_FAULTS, CLIENT_FAULTS) if options.nodes else (SINGLE_BROKER_FAULTS,)
    outages = [
        FaultLane(stress, client, [kind for kind in group if kind in options.faults]) for group in groups
    ]
    overloads = FaultLane(stress, client, options.overloads)
    while not stress.winding_down:
        await wait_for_quiet_conversation(stress)
        async with asyncio.TaskGroup() as lanes:
            for lane in outages:
                lanes.create_task(lane.inject_each_kind())
        await overloads.inject_each_kind()


async def wait_for_quiet_conversation(stress: StressState) -> None:
    """Wait until the quiet space has had a whole conversation that no outage excuses."""
    judged = stress.counts[QUIET_CONVERSATIONS_JUDGED]
    await stress.wait_until(
        BOUNDED,
        "the quiet space to be served",
        lambda: stress.winding_down or stress.counts[QUIET_CONVERSATIONS_JUDGED] > judged,
    )


class FaultLane:
    """Injects some kinds of fault, one at a time."""

    def __init__(self, stress: StressState, client: runwire.Client, kinds: list[str]) -> None:
        self.stress = stress
        self.options = stress.options
        self.client = client
        self.kinds = kinds
        self.rng = random.Random(f"{stress.options.seed} {kinds}")

    async def inject_each_kind(self) -> None:
        """Inject each of the lane's kinds of fault once, in random order, with calm before each."""
        stress = self.stress
        calm_s = min(12 if self.options.nodes else 6, self.options.seconds / 25)
        for kind in self.rng.sample(self.kinds, len(self.kinds)):
            if kind in OVERLOADS:
                await wait_for_quiet_conversation(stress)
            else:
                await asyncio.sleep(calm_s * self.rng.uniform(0.3, 1.7))
            if stress.winding_down:
                return
            is_spared = kind == "kill-broker" and not self.killable_brokers(kind)
            is_overtime = stress.elapsed_s > self.options.seconds
            if stress.faults[kind] and (is_spared or is_overtime):
                continue
            period = FaultPeriod(kind, stress.elapsed_s)
            stress.timeline.periods.append(period)
            await self.inject(kind)
            period.ended_s = stress.elapsed_s
            stress.faults[kind] += 1

    def killable_brokers(self, kind: str) -> list[ManagedProcess]:
        """Return the brokers that this kind of fault may end.

        In `SPARED_PERIOD` the first broker is left out, unless this kind of fault has not happened yet.
        """
        start, end = SPARED_PERIOD
        progress = self.stress.elapsed_s / self.options.seconds
        spare_first = self.stress.faults[kind] and start < progress < end
        return self.stress.processes["broker"][1 if spare_first else 0 :]

    async def inject(self, kind: str) -> None:
        """Inject one fault of this kind, and return when it is over."""
        stress = self.stress
        rng = self.rng
        verb, _, role = kind.partition("-")
        # Lengths are random, so only some faults outlast a worker's or a node's lease. The first time that
        # a kind of fault hits a node or a consumer, it always outlasts the lease.
        worker_s = self.options.lease_s * rng.uniform(0.1, 1.3)
        is_long = rng.random() < 0.7 or not stress.faults[kind]
        leases = rng.uniform(1.3, 2) if is_long else rng.uniform(0.05, 1)
        node_s = self.options.node_lease_s * leases
        brokers = stress.processes["broker"]
        match kind:
            case "kill-node":
                await self.restart(
                    rng.choice(self.killable_brokers(kind)), signal.SIGKILL, until_replaced=is_long
                )
            case "restart-nodes":
                for node in self.killable_brokers(kind):
                    await self.restart(node, signal.SIGTERM)
            case "pause-node":
                await self.pause(rng.choice(brokers), node_s, until_replaced=is_long)
            case "cut-node" | "silence-node" | "delay-node":
                number = rng.randrange(len(brokers))
                undo = "deliver" if verb == "delay" else "reconnect"
                async with brokers[number].in_fault:
                    await self.break_store(verb, undo, node_s, str(number))
            case "kill-postgres":
                await self.break_store("kill", "start", node_s)
            case "drop-broadcasts":
                with stress.expecting(BOUNDED, "a blackout to end"), stress.during_fault():
                    await rng.choice(brokers).ask("black_out", str(worker_s / 3))
            case "pause-consumer":
                await self.pause(rng.choice(stress.processes[role]), self.options.lease_s * leases)
            case "restart-consumer":
                await self.restart(rng.choice(stress.processes[role]), signal.SIGTERM)
            case "restart-often":
                await self.restart_often()
            case _ if kind in OVERLOADS:
                with stress.expecting(BOUNDED, f"{kind} to end"):
                    await stress.processes["greedy"][0].ask("overload", kind)
            case _ if verb == "kill":
                await self.restart(rng.choice(stress.processes[role]), signal.SIGKILL)
            case _:
                await self.pause(rng.choice(stress.processes[role]), worker_s)

    async def restart(
        self, victim: ManagedProcess, number: signal.Signals, *, until_replaced: bool = False
    ) -> None:
        """End a process with a signal, and wait until it is up again.

        With `until_replaced`, it stays down until other nodes have taken its spaces.
        """
        async with victim.in_fault:
            with (
                self.stress.expecting(BOUNDED, f"{victim.name} to start after {number.name}"),
                self.stress.during_fault(),
            ):
                async with victim.down(number):
                    if until_replaced:
                        await self.wait_until_replaced(victim)

    async def pause(self, victim: ManagedProcess, seconds: float, *, until_replaced: bool = False) -> None:
        """Stop a process with SIGSTOP for `seconds`, check how the others cope, and let it go on.

        With `until_replaced`, a node stays paused until other nodes have taken its spaces.
        """
        async with victim.in_fault:
            victim.send_signal(signal.SIGSTOP)
            with self.stress.during_fault():
                await asyncio.sleep(seconds)
            if victim.role != "broker":
                await self.expect_others_served(victim)
            elif not self.options.nodes:
                await self.expect_views_cut_off()
            elif until_replaced:
                await self.wait_until_replaced(victim)
            victim.send_signal(signal.SIGCONT)

    async def restart_often(self) -> None:
        """Start a long turn, kill every worker, and restart a broker at intervals shorter than a lease.

        The turn's attempt must still end, which it does only if its lease is counted across the restarts. In
        a cluster, the restarted node is one that does not serve the turn's space.
        """
        stress = self.stress
        interval_s = RESTART_INTERVAL_LEASES * self.options.lease_s
        with stress.expecting(BOUNDED, "a long answer to start"):
            run = await self.client.space(stress.greedy_space).create_run(agents=[f"{stress.name}-long"])
            await run.send("Go on.")
            async with run.watch() as view:
                await view.until(lambda state: len(state.messages) > 1)
        await asyncio.gather(*(self.restart(worker, signal.SIGKILL) for worker in stress.processes["worker"]))
        for _ in range(RESTARTS):
            brokers = stress.processes["broker"]
            others = [each for each in brokers if each is not stress.server_of(stress.greedy_space)]
            await self.restart(self.rng.choice(others or brokers), signal.SIGTERM)
            await asyncio.sleep(interval_s)
        with stress.expecting(BOUNDED, "a dead worker's run to be read and deleted"):
            stress.judge.check_dead_worker_turn(await run.state(), RESTARTS * interval_s)
            await run.delete()

    async def break_store(self, verb: str, undo: str, seconds: float, node: str = "") -> None:
        """Give the database program the order `verb`, and after `seconds` the order `undo`."""
        (database,) = self.stress.processes["database"]
        with (
            self.stress.expecting(BOUNDED, f"the database to come through {verb}"),
            self.stress.during_fault(),
        ):
            await database.ask(verb, node)
            await asyncio.sleep(seconds)
            await database.ask(undo, node)

    async def wait_until_replaced(self, node: ManagedProcess) -> None:
        """Wait until every space of the users is served by a node other than this one."""
        stress = self.stress
        await stress.wait_until(
            BOUNDED,
            f"other nodes to take the spaces of {node.name}",
            lambda: all(stress.server_of(space) not in (node, None) for space in stress.spaces),
        )

    async def expect_views_cut_off(self) -> None:
        """Wait until every viewer's views say that they are cut off from the broker."""
        with self.stress.expecting(LOOKS_WORKING, "views to say that they are cut off"):
            await asyncio.gather(
                *(viewer.ask("wait_until_cut_off") for viewer in self.stress.processes["viewer"])
            )

    async def expect_others_served(self, paused: ManagedProcess) -> None:
        """Check that a user can create, watch, update and delete a run while `paused` is paused."""
        stress = self.stress
        with stress.expecting(BOUNDED, f"the broker to serve others while {paused.name} is paused"):
            try:
                run = await self.client.space(self.rng.choice(stress.spaces)).create_run(agents=[stress.name])
                async with run.watch() as view:
                    await run.update(title="served")
                    await view.until(lambda state: state.title)
                await run.delete()
            except runwire.RunwireError as error:
                stress.judge.require(False, BOUNDED, "a user was refused:", error.code, error)
