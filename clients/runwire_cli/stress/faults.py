"""Killing, pausing and cutting off the director's own processes: one fault at a time, with calm between."""

import asyncio
import random
import signal

import runwire
from runwire_cli.stress.judge import BOUNDED, LOOKS_WORKING
from runwire_cli.stress.process import Process
from runwire_cli.stress.stage import Stage

LONG_LIFE = (0.3, 0.75)
"""The part of the time in which the broker is not killed, so that a leak has time to show."""


async def inject(stage: Stage, client: runwire.Client) -> None:
    options = stage.options
    chance = random.Random(f"{options.seed} faults")
    calm_s = min(6, options.seconds / 25)
    while options.faults:
        for kind in chance.sample(options.faults, len(options.faults)):
            await asyncio.sleep(calm_s * chance.uniform(0.3, 1.7))
            if stage.winding_down:
                return
            spared = kind == "kill-broker" and LONG_LIFE[0] < stage.elapsed / options.seconds < LONG_LIFE[1]
            if not (stage.faults[kind] and (spared or stage.elapsed > options.seconds)):
                await _inject(stage, client, kind, chance)
                stage.faults[kind] += 1


async def _inject(stage: Stage, client: runwire.Client, kind: str, chance: random.Random) -> None:
    verb, _, role = kind.partition("-")
    victim = chance.choice(stage.processes["broker" if verb == "drop" else role])
    # Some pauses outlast a worker's lease, and some do not.
    seconds = stage.options.lease_s * chance.uniform(0.1, 1.3)
    if verb == "pause":
        victim.signal(signal.SIGSTOP)
        await _while_paused(stage, client, victim, seconds)
        victim.signal(signal.SIGCONT)
        return
    with stage.expecting(BOUNDED, f"{victim.name} to come through {kind}"), stage.fault():
        await (victim.kill() if verb == "kill" else victim.ask("black_out", str(seconds / 3)))


async def _while_paused(stage: Stage, client: runwire.Client, victim: Process, seconds: float) -> None:
    with stage.fault():
        await asyncio.sleep(seconds)
    if victim.role == "broker":
        with stage.expecting(LOOKS_WORKING, "views to say that they are cut off"):
            await asyncio.gather(*(viewer.ask("look_cut_off") for viewer in stage.processes["viewer"]))
    else:
        with stage.expecting(BOUNDED, f"the broker to serve others while {victim.name} is paused"):
            run = await client.create_run(agents=[stage.name])
            async with run.watch() as view:
                await run.update(title="served")
                await view.until(lambda state: state.title)
            await run.delete()
