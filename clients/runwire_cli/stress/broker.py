"""The process of a broker or a node: the real one, but for the broadcasts that it is told to lose."""

import asyncio
import random
import resource
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from runwire_broker.faults import FaultyBroker
from runwire_cli.serve import termination, tune_process
from runwire_cli.stress.child import Child
from runwire_cli.stress.notes import NO_STORE, Memory
from runwire_protocol.errors import RunwireError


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
    ending = termination()
    async with broker, asyncio.TaskGroup() as tasks:
        obeying = tasks.create_task(child.obey(broker.url, black_out=black_out, report=report))
        await ending.wait()
        obeying.cancel()
    child.tally()


if __name__ == "__main__":
    tune_process()
    child = Child()
    try:
        asyncio.run(main(child))
    except RunwireError as error:
        if error.code != "store_unavailable" or "store" not in child.setup.settings:
            raise
        child.counts["starts refused without a database"] += 1
        child.tally()
        sys.exit(NO_STORE)
