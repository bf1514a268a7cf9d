"""The broker process: the real one, but for the broadcasts that it is told to lose."""

import asyncio
import random
import resource
import shutil
from contextlib import suppress
from pathlib import Path

from runwire_broker.faults import FaultyBroker
from runwire_cli.serve import tune_process
from runwire_cli.stress.child import Child
from runwire_cli.stress.notes import Memory


async def main(child: Child) -> None:
    setup, chance = child.setup, random.Random(child.setup.seed)
    loss = setup.loss
    child.at_end = lambda: shutil.rmtree(setup.settings["data"], ignore_errors=True)

    def tamper(frame: bytes) -> list[bytes]:
        if chance.random() < loss:
            child.counts["broadcasts dropped"] += 1
            return []
        if chance.random() < loss:
            child.counts["broadcasts repeated"] += 1
            return [frame, frame]
        return [frame]

    async def black_out(seconds: str) -> None:
        nonlocal loss
        loss = 1
        await asyncio.sleep(float(seconds))
        loss = setup.loss

    async def report(_: str) -> None:
        with suppress(FileNotFoundError):  # only Linux has it
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            child.tell(Memory(pages * resource.getpagesize() / 2**20))

    broker = FaultyBroker(listen=setup.url, **setup.settings)
    broker.tamper = tamper
    async with broker:
        await child.obey(broker.url, black_out=black_out, report=report)


if __name__ == "__main__":
    tune_process()
    asyncio.run(main(Child()))
