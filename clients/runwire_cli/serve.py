"""`runwire serve`: the broker, with a flag for each setting."""

import asyncio
import gc
import inspect
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from runwire_broker import Broker
from runwire_broker.settings import Settings, describe, load
from runwire_cli import logs


def serve(config: Path | None, **flags: str | None) -> None:
    """Run the broker. A setting comes from its flag, else RUNWIRE_<NAME>, else the --config file."""
    settings = load({name: value for name, value in flags.items() if value is not None}, os.environ, config)
    logs.configure(settings.log_level)
    tune_process()
    asyncio.run(_serve(settings))


def tune_process() -> None:
    # Both are the whole process's, so an embedded broker leaves them alone. A full collection stops every
    # run for as long as it takes, and the thread that commits needs the GIL between statements.
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)
    sys.setswitchinterval(0.001)


async def _serve(settings: Settings) -> None:
    ending = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    async with Broker(**msgspec.structs.asdict(settings)) as broker:
        print(f"ready url={broker.url} events={broker.events_url}", flush=True)
        await ending.wait()


def _parameter(name: str, kind: Any, **option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(f"--{name.replace('_', '-')}", **option)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


# Typer reads a command's flags from its signature. They stay strings here, so that `load` judges a value
# in the same words wherever it came from.
_PARAMETERS = [
    _parameter("config", Path, envvar="RUNWIRE_CONFIG", metavar="FILE", help="A TOML file of settings."),
    *(
        _parameter(name, str, metavar="VALUE", help=description, show_default=str(default) or False)
        for name, default, description in describe()
    ),
]
serve.__signature__ = inspect.Signature(_PARAMETERS)  # type: ignore[attr-defined]
serve.__annotations__ = {parameter.name: parameter.annotation for parameter in _PARAMETERS}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(serve)
