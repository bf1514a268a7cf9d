"""The process of a broker or a node: the real one, but for the broadcasts that it is told to lose."""

import asyncio
import random
import resource
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_cli.service import tune_process, until_signalled
from runwire_cli.stress.child import Child
from runwire_cli.stress.notes import NO_STORE, Memory
from runwire_protocol.errors import RunwireError


async def main(child: Child) -> None:
    setup, chance = child.setup, random.Random(child.setup.seed)
    loss = setup.loss
    if data := setup.settings.get("data"):
        child.at_end = lambda: shutil.rmtree(data, ignore_errors=True)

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
    child = Child()
    tune_process()
    try:
        until_signalled(main(child))
    except RunwireError as error:
        if error.code != "store_unavailable" or "store" not in child.setup.settings:
            raise
        child.counts["starts refused without a database"] += 1
        sys.exit(NO_STORE)
    finally:
        child.tally()
