"""`runwire serve`: the broker, and its gateway."""

import asyncio

from msgspec.structs import asdict

from runwire_broker import Broker
from runwire_broker.settings import Settings
from runwire_cli import logs
from runwire_cli.configured import configured
from runwire_cli.service import tune_process, until_signalled


@configured()
def serve(settings: Settings) -> None:
    """Run the broker and its gateway. A setting comes from its flag, else RUNWIRE_<NAME>, else --config."""
    with logs.of_service(settings.log_level, settings.log_format):
        tune_process()
        until_signalled(_serve(settings))


async def _serve(settings: Settings) -> None:
    async with Broker(**asdict(settings)) as broker:
        http = f" http={broker.http_url}" if broker.http_url else ""
        print(f"ready url={broker.url} events={broker.events_url}{http}", flush=True)
        await asyncio.Future()
