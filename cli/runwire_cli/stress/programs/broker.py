"""The stress program for a broker or a node. It is the real broker, but drops and repeats some broadcasts."""

import asyncio
import random
import resource
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_cli.service import tune_process, until_signalled
from runwire_cli.stress.control.messages import NO_STORE_EXIT_CODE, MemorySampled
from runwire_cli.stress.control.program_context import ProgramContext
from runwire_protocol.errors import RunwireError


async def main(context: ProgramContext) -> None:
    setup = context.setup
    rng = random.Random(setup.seed)
    loss = setup.loss
    if data := setup.settings.get("data"):
        context.at_end = lambda: shutil.rmtree(data, ignore_errors=True)

    def tamper(frame: bytes) -> list[bytes]:
        if rng.random() < loss:
            context.counts["broadcasts dropped"] += 1
            return []
        if rng.random() < loss:
            context.counts["broadcasts repeated"] += 1
            return [frame, frame]
        return [frame]

    async def black_out(seconds: str) -> None:
        """Drop every broadcast for a while."""
        nonlocal loss
        loss = 1
        await asyncio.sleep(float(seconds))
        loss = setup.loss

    async def report(_: str) -> None:
        """Send the runner this process's resident memory."""
        with suppress(FileNotFoundError):  # only Linux has /proc/self/statm
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            context.send(MemorySampled(pages * resource.getpagesize() / 2**20))

    broker = FaultyBroker(listen=setup.url, **setup.settings)
    broker.tamper = tamper
    async with broker:
        await context.serve_orders(broker.url, black_out=black_out, report=report)


if __name__ == "__main__":
    context = ProgramContext()
    tune_process()
    try:
        until_signalled(main(context))
    except RunwireError as error:
        if error.code != "store_unavailable" or "store" not in context.setup.settings:
            raise
        context.counts["starts refused without a database"] += 1
        sys.exit(NO_STORE_EXIT_CODE)
    finally:
        context.send_counts()
