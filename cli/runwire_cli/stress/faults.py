"""Killing, pausing and cutting off the director's own processes, and ordering the greedy space's overloads.

A round has each kind of outage once, and then each overload. Faults come one at a time in each lane, with
calm between. A cluster has three lanes of outages, so those overlap.
"""

import asyncio
import random
import signal

import runwire
from runwire_cli.stress.judge import BOUNDED, LOOKS_WORKING
from runwire_cli.stress.options import CLIENT_FAULTS, FAULTS, NODE_FAULTS, OVERLOADS, STORE_FAULTS
from runwire_cli.stress.process import Process
from runwire_cli.stress.stage import Stage
from runwire_cli.stress.timeline import Period

LONG_LIFE = (0.3, 0.75)
"""The part of the time in which the broker, or the first node, lives on, so that a leak has time to show."""
SHORT_LIFE = 0.6
"""In `restart-often`, the part of a worker's lease that passes between restarts."""
SHORT_LIVES = 3


async def inject(stage: Stage, client: runwire.Client) -> None:
    options = stage.options
    if not options.faults:
        return
    await stage.until(BOUNDED, "load on every node", lambda: len(stage.served) >= options.nodes)
    groups = (NODE_FAULTS, STORE_FAULTS, CLIENT_FAULTS) if options.nodes else (FAULTS,)
    outages = [Lane(stage, client, [kind for kind in group if kind in options.faults]) for group in groups]
    overloads = Lane(stage, client, options.overloads)
    while not stage.winding_down:
        await quiet_space_is_served(stage)
        async with asyncio.TaskGroup() as lanes:
            for lane in outages:
                lanes.create_task(lane.round())
        await overloads.round()


async def quiet_space_is_served(stage: Stage) -> None:
    """Wait for a whole conversation that no outage excuses."""
    judged = stage.counts["quiet conversations judged"]
    await stage.until(
        BOUNDED,
        "the quiet space to be served",
        lambda: stage.winding_down or stage.counts["quiet conversations judged"] > judged,
    )


class Lane:
    def __init__(self, stage: Stage, client: runwire.Client, kinds: list[str]) -> None:
        self.stage, self.options, self.client, self.kinds = stage, stage.options, client, kinds
        self.chance = random.Random(f"{stage.options.seed} {kinds}")

    async def round(self) -> None:
        stage, options, chance = self.stage, self.options, self.chance
        calm_s = min(12 if options.nodes else 6, options.seconds / 25)
        for kind in chance.sample(self.kinds, len(self.kinds)):
            if kind in OVERLOADS:
                await quiet_space_is_served(stage)
            else:
                await asyncio.sleep(calm_s * chance.uniform(0.3, 1.7))
            if stage.winding_down:
                return
            spared = kind == "kill-broker" and not self.mortals(kind)
            if not (stage.faults[kind] and (spared or stage.elapsed > options.seconds)):
                stage.timeline.periods.append(period := Period(kind, stage.elapsed))
                await self.inject(kind)
                period.ended = stage.elapsed
                stage.faults[kind] += 1

    def mortals(self, kind: str) -> list[Process]:
        stage = self.stage
        spare = stage.faults[kind] and LONG_LIFE[0] < stage.elapsed / self.options.seconds < LONG_LIFE[1]
        return stage.processes["broker"][1 if spare else 0 :]

    async def inject(self, kind: str) -> None:
        stage, chance = self.stage, self.chance
        verb, _, role = kind.partition("-")
        # Some faults outlast a worker's or a node's lease, and some do not. A node's first always does.
        worker_s = self.options.lease_s * chance.uniform(0.1, 1.3)
        long = chance.random() < 0.7 or not stage.faults[kind]
        node_s = self.options.node_lease_s * (chance.uniform(1.3, 2) if long else chance.uniform(0.05, 1))
        brokers = stage.processes["broker"]
        match kind:
            case "kill-node":
                await self.end(chance.choice(self.mortals(kind)), signal.SIGKILL, until_replaced=long)
            case "restart-nodes":
                for node in self.mortals(kind):
                    await self.end(node, signal.SIGTERM)
            case "pause-node":
                await self.pause(chance.choice(brokers), node_s, until_replaced=long)
            case "cut-node" | "silence-node" | "delay-node":
                async with brokers[number := chance.randrange(len(brokers))].in_fault:
                    await self.break_store(
                        verb, "deliver" if verb == "delay" else "mend", node_s, str(number)
                    )
            case "kill-postgres":
                await self.break_store("kill", "start", node_s)
            case "drop-broadcasts":
                with stage.expecting(BOUNDED, "a blackout to end"), stage.fault():
                    await chance.choice(brokers).ask("black_out", str(worker_s / 3))
            case "restart-often":
                await self.restart_often()
            case _ if kind in OVERLOADS:
                with stage.expecting(BOUNDED, f"{kind} to end"):
                    await stage.processes["greedy"][0].ask("overload", kind)
            case _ if verb == "kill":
                await self.end(chance.choice(stage.processes[role]), signal.SIGKILL)
            case _:
                await self.pause(chance.choice(stage.processes[role]), worker_s)

    async def end(self, victim: Process, number: signal.Signals, *, until_replaced: bool = False) -> None:
        async with victim.in_fault:
            with (
                self.stage.expecting(BOUNDED, f"{victim.name} to start after {number.name}"),
                self.stage.fault(),
            ):
                async with victim.down(number):
                    if until_replaced:
                        await self.replaced(victim)

    async def pause(self, victim: Process, seconds: float, *, until_replaced: bool = False) -> None:
        async with victim.in_fault:
            victim.signal(signal.SIGSTOP)
            with self.stage.fault():
                await asyncio.sleep(seconds)
            if victim.role != "broker":
                await self.others_are_served(victim)
            elif not self.options.nodes:
                await self.views_look_cut_off()
            elif until_replaced:
                await self.replaced(victim)
            victim.signal(signal.SIGCONT)

    async def restart_often(self) -> None:
        """Kill the worker of a turn. Then restart the broker, or another node, more often than a lease."""
        stage, life_s = self.stage, SHORT_LIFE * self.options.lease_s
        with stage.expecting(BOUNDED, "a long answer to start"):
            run = await self.client.space(stage.greedy_space).create_run(agents=[f"{stage.name}-long"])
            await run.send("Go on.")
            async with run.watch() as view:
                await view.until(lambda state: len(state.messages) > 1)
        await asyncio.gather(*(self.end(worker, signal.SIGKILL) for worker in stage.processes["worker"]))
        for _ in range(SHORT_LIVES):
            brokers = stage.processes["broker"]
            others = [each for each in brokers if each is not stage.server_of(stage.greedy_space)]
            await self.end(self.chance.choice(others or brokers), signal.SIGTERM)
            await asyncio.sleep(life_s)
        with stage.expecting(BOUNDED, "a dead worker's run to be read and deleted"):
            stage.judge.abandoned(await run.state(), SHORT_LIVES * life_s)
            await run.delete()

    async def break_store(self, verb: str, undo: str, seconds: float, node: str = "") -> None:
        (database,) = self.stage.processes["database"]
        with self.stage.expecting(BOUNDED, f"the database to come through {verb}"), self.stage.fault():
            await database.ask(verb, node)
            await asyncio.sleep(seconds)
            await database.ask(undo, node)

    async def replaced(self, node: Process) -> None:
        stage = self.stage
        await stage.until(
            BOUNDED,
            f"other nodes to take the spaces of {node.name}",
            lambda: all(stage.server_of(space) not in (node, None) for space in stage.spaces),
        )

    async def views_look_cut_off(self) -> None:
        with self.stage.expecting(LOOKS_WORKING, "views to say that they are cut off"):
            await asyncio.gather(*(viewer.ask("look_cut_off") for viewer in self.stage.processes["viewer"]))

    async def others_are_served(self, paused: Process) -> None:
        stage = self.stage
        with stage.expecting(BOUNDED, f"the broker to serve others while {paused.name} is paused"):
            try:
                run = await self.client.space(self.chance.choice(stage.spaces)).create_run(
                    agents=[stage.name]
                )
                async with run.watch() as view:
                    await run.update(title="served")
                    await view.until(lambda state: state.title)
                await run.delete()
            except runwire.RunwireError as error:
                stage.judge.require(False, BOUNDED, "a user was refused:", error.code, error)
