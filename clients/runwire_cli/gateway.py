"""`runwire gateway`: the gateway alone, to scale it apart from the broker."""

import asyncio

from msgspec.structs import asdict

from runwire.addresses import DEFAULT_HTTP
from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.settings import GATEWAY, Settings
from runwire_cli import logs
from runwire_cli.configured import configured
from runwire_cli.options import DataFolder, Url, find_broker
from runwire_cli.service import tune_process, until_signalled


@configured("log_level", "log_format", *GATEWAY)
def gateway(settings: Settings, url: Url = None, data: DataFolder = None) -> None:
    """Run the HTTP gateway alone. It waits for the broker, so the two can start in either order."""
    with logs.of_service(settings.log_level, settings.log_format):
        tune_process()
        until_signalled(_serve(settings, find_broker(url, data)))


async def _serve(settings: Settings, url: str) -> None:
    async with hosting(Gateway(url, **asdict(settings)), settings.http or DEFAULT_HTTP) as http:
        print(f"ready url={url} http={http}", flush=True)
        await asyncio.Future()
