"""`runwire gateway`: runs the HTTP gateway without a broker, so that the two can be scaled apart."""

import asyncio

from msgspec.structs import asdict

from runwire.config import data_folder
from runwire.config.addresses import DEFAULT_HTTP
from runwire.internal import TICK_S
from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.settings import GATEWAY, Settings
from runwire_cli.commands.options import DataFolder, Url, chosen_url
from runwire_cli.commands.settings_flags import import_hooks, with_settings
from runwire_cli.output import logs
from runwire_cli.service import tune_process, until_signalled
from runwire_protocol.logs import log


@with_settings("log_level", "log_format", *GATEWAY)
def gateway(settings: Settings, url: Url = None, data: DataFolder = None) -> None:
    """Run the HTTP gateway alone. It waits for the broker, so the two can start in either order."""
    with logs.service_logging(settings.log_level, settings.log_format):
        import_hooks(settings)
        tune_process()
        until_signalled(_serve(settings, chosen_url(url, data), data))


async def _serve(settings: Settings, url: str, data: str | None) -> None:
    broker = data_folder.url_or_folder(url, data)
    if not isinstance(broker, str):
        url = await _wait_for_broker(broker)
    async with hosting(Gateway(broker, **asdict(settings)), settings.http or DEFAULT_HTTP) as http:
        print(f"ready url={url} http={http}", flush=True)
        await asyncio.Future()


async def _wait_for_broker(folder: data_folder.DataFolder) -> str:
    """Wait until a broker has the data folder open, and return its address.

    The gateway cannot start sooner: it checks tokens with the broker's key pair, and only a running broker
    says which that is.
    """
    url = folder.find_url()
    if url is None:
        log.warning("broker_not_answering", url=str(folder))
    while url is None:
        await asyncio.sleep(TICK_S)
        url = folder.find_url()
    return url
