"""`runwire serve`: the broker, and its gateway."""

import asyncio
import gc
import signal
import sys

from msgspec.structs import asdict

from runwire_broker import Broker
from runwire_broker.settings import Settings
from runwire_cli import logs
from runwire_cli.configured import configured


@configured()
def serve(settings: Settings) -> None:
    """Run the broker and its gateway. A setting comes from its flag, else RUNWIRE_<NAME>, else --config."""
    logs.configure(settings.log_level)
    tune_process()
    asyncio.run(_serve(settings))


def tune_process() -> None:
    # Both are the whole process's, so an embedded broker leaves them alone. A full collection stops every
    # run for as long as it takes, and the thread that commits needs the GIL between statements.
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)
    sys.setswitchinterval(0.001)


def termination() -> asyncio.Event:
    """An event that SIGINT and SIGTERM set."""
    ending = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    return ending


async def _serve(settings: Settings) -> None:
    ending = termination()
    async with Broker(**asdict(settings)) as broker:
        http = f" http={broker.http_url}" if broker.http_url else ""
        print(f"ready url={broker.url} events={broker.events_url}{http}", flush=True)
        await ending.wait()
