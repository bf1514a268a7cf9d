"""`runwire serve`: runs the broker and its gateway."""

import asyncio
import sys

from msgspec.structs import asdict

from runwire.config.local_key import keys_of
from runwire_broker import Broker
from runwire_broker.settings import Settings
from runwire_cli.commands.settings_flags import import_hooks, with_settings
from runwire_cli.output import logs
from runwire_cli.output.console_address import token_command, with_token
from runwire_cli.service import tune_process, until_signalled
from runwire_protocol.logs import log


@with_settings()
def serve(settings: Settings) -> None:
    """Run the broker and its gateway. A setting comes from its flag, else RUNWIRE_<NAME>, else --config."""
    with logs.service_logging(settings.log_level, settings.log_format):
        # Fail here if the key file is unusable. Without a usable local key, `Broker` would start anyway,
        # with a key pair that no other process has.
        keys_of(settings.key)
        hooks = import_hooks(settings)
        tune_process()
        until_signalled(
            _serve(settings, takes_own_tokens=not (settings.has_issuer or settings.no_auth or hooks.identify))
        )


async def _serve(settings: Settings, *, takes_own_tokens: bool) -> None:
    async with Broker(**asdict(settings)) as broker:
        http = f" http={broker.http_url}" if broker.http_url else ""
        print(f"ready url={broker.url} events={broker.events_url}{http}", flush=True)
        if broker.http_url and takes_own_tokens:
            _show_console(broker.http_url, settings.key)
        await asyncio.Future()


def _show_console(http_url: str, key: str) -> None:
    """Print the console's address with a token on a terminal. Elsewhere, log only how to get a token."""
    if sys.stdout.isatty():
        print(f"Open the console: {with_token(http_url, key)}", flush=True)
    else:
        log.info("console_needs_token", url=http_url, command=token_command(key))
