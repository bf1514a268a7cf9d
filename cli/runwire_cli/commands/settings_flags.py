"""Gives a command a flag for each of the broker's settings, and loads the settings before it runs.

A setting comes from its flag, else from the environment, else from the file that --config names.
"""

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from runwire_broker.gateway.auth.hooks import Hooks, load_hooks
from runwire_broker.settings import Settings, describe, load


def with_settings(*names: str) -> Callable[[Callable[..., None]], typer.Typer]:
    """Decorate a function whose first parameter is `Settings`, to make it a command.

    The command has a flag for each setting in `names`, or for every setting if none is named. Settings that
    are not named keep their defaults, so that the command can read a node's config file without having the
    node's key files and secrets.
    """
    described = [setting for setting in describe() if not names or setting[0] in names]
    unused = {name: default for name, default, _ in describe() if names and name not in names}

    def make(function: Callable[..., None]) -> typer.Typer:
        def command(config: Path | None, **arguments: Any) -> None:
            values = {name: arguments.pop(name) for name, _, _ in described}
            flags = {name: value for name, value in values.items() if value is not None}
            function(load(unused | flags, os.environ, config), **arguments)

        # Typer reads a command's flags from its signature. Values stay strings here, so that `load`
        # refuses a bad one in the same words wherever it came from.
        parameters = [
            *list(inspect.signature(function).parameters.values())[1:],
            _flag("config", Path, envvar="RUNWIRE_CONFIG", metavar="FILE", help="A TOML file of settings."),
            *(_setting_flag(name, default, description) for name, default, description in described),
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
        app.command(help=function.__doc__)(command)
        return app

    return make


def import_hooks(settings: Settings) -> Hooks:
    """Import the module `hooks`, which may be in the current folder, so that a bad one fails early."""
    if settings.hooks:
        sys.path.insert(0, os.getcwd())
    return load_hooks(settings)


def _setting_flag(name: str, default: Any, description: str) -> inspect.Parameter:
    """Build a setting's flag: a switch if its default is False, else one that takes a value."""
    if default is False:
        return _flag(name, bool, help=description)
    if default is True:
        return _flag(name, str, metavar="true|false", help=description, show_default="true")
    return _flag(name, str, metavar="VALUE", help=description, show_default=default and str(default))


def _flag(name: str, kind: Any, **option: Any) -> inspect.Parameter:
    """Build the keyword parameter from which Typer makes the optional flag `--name`."""
    annotation = Annotated[kind | None, typer.Option(f"--{name.replace('_', '-')}", **option)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
