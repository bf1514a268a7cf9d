"""The stress program for a consumer of the change log. It hands each change to the runner, and then acks."""

import asyncio
import math
import random
import time

from msgspec.structs import astuple

import runwire
from runwire_cli.service import until_signalled
from runwire_cli.stress.control.messages import ChangeSeen
from runwire_cli.stress.control.program_context import ProgramContext
from runwire_cli.stress.judging.judge import BOUNDED
from runwire_cli.stress.judging.stamps import now_us
from runwire_cli.stress.options import CONSUMER_FAULTS
from runwire_protocol.changes import LogEntry

DAWDLE_S = 0.2
WORK_S = 0.1
"""The least time between two dawdles, in which a consumer catches up."""


async def main(context: ProgramContext) -> None:
    setup = context.setup
    has_faults = setup.options and any(kind in CONSUMER_FAULTS for kind in setup.options.faults)
    works_until = 0.0

    async def dawdle() -> None:
        """Often wait a moment, or a fault would seldom find the consumer with a change in hand."""
        nonlocal works_until
        if has_faults and time.monotonic() > works_until and random.random() < 0.5:
            await asyncio.sleep(DAWDLE_S)
            works_until = time.monotonic() + WORK_S

    async def consume() -> None:
        try:
            async for change in client.admin.changes(setup.name):
                if change.space.startswith(setup.name):  # with --url, the broker has other spaces too
                    await dawdle()
                    context.send(ChangeSeen(LogEntry(*astuple(change)), now_us(), time.time() - change.at))
                    await dawdle()
                await change.ack()
        except runwire.RunwireError as error:
            context.judge.require(False, BOUNDED, "was refused:", error.code, error)

    async def report(_: str) -> None:
        """Do nothing. The reply follows all that this process has sent."""

    async with runwire.connect(setup.url, timeout_s=math.inf) as client, asyncio.TaskGroup() as tasks:
        tasks.create_task(consume())
        await context.serve_orders(setup.url, report=report)


if __name__ == "__main__":
    until_signalled(main(ProgramContext()))
