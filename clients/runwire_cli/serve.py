"""`runwire serve`: the broker, and its gateway."""

import asyncio
import gc
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from runwire_broker import Broker
from runwire_broker.settings import Settings
from runwire_cli import logs
from runwire_cli.configured import configured


@configured()
def serve(settings: Settings) -> None:
    """Run the broker and its gateway. A setting comes from its flag, else RUNWIRE_<NAME>, else --config."""
    with logs.of_service(settings.log_level, settings.log_format):
        tune_process()
        until_signalled(_serve(settings))


def tune_process() -> None:
    # Both are the whole process's, so an embedded broker leaves them alone. A full collection stops every
    # run for as long as it takes, and the thread that commits needs the GIL between statements.
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)
    sys.setswitchinterval(0.001)


def termination(*others: signal.Signals) -> asyncio.Event:
    """An event that SIGINT and SIGTERM set."""
    ending = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, *others):
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    return ending


def until_signalled(work: Coroutine[Any, Any, None], *others: signal.Signals) -> None:
    """Run `work` until a signal cancels it, even while it starts. A second signal spares its clean-up."""

    async def run() -> None:
        ending, task = asyncio.create_task(termination(*others).wait()), asyncio.create_task(work)
        ending.add_done_callback(lambda _: task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())


async def _serve(settings: Settings) -> None:
    async with Broker(**asdict(settings)) as broker:
        http = f" http={broker.http_url}" if broker.http_url else ""
        print(f"ready url={broker.url} events={broker.events_url}{http}", flush=True)
        await asyncio.Future()
