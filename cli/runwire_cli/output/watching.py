"""Watches a run for a command, and tells the person when the broker is out of reach."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from runwire import Run, RunState, RunwireError, View
from runwire_cli.output.terminal import say


async def next_state(view: View[RunState], after: RunState | None) -> RunState:
    """Wait until the view has a state other than `after`, and return it."""
    return await view.until(lambda state: state is not after)


@asynccontextmanager
async def watching(run: Run) -> AsyncIterator[View[RunState]]:
    """Open a view of a run, and print a notice whenever it loses the broker or gets it back."""

    async def report() -> None:
        with suppress(RunwireError):  # the run was deleted, which whoever reads the view reports
            while True:
                await view.until(lambda _: not view.live)
                say("Cut off from the broker. Waiting for it.")
                await view.until(lambda _: view.live)
                say("The broker is back.")

    async with run.watch() as view:
        reporting = asyncio.create_task(report())
        try:
            yield view
        finally:
            reporting.cancel()
