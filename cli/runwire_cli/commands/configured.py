"""Commands that take the broker's settings: a flag for each, then the environment, then --config."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from runwire_broker.settings import describe, load


def configured(*names: str) -> Callable[[Callable[..., None]], typer.Typer]:
    """Make a command of a function that takes `Settings` first. It has flags for `names`, or for all.

    The others keep their defaults, so that it can read a node's file without the node's keys and secrets.
    """
    described = [setting for setting in describe() if not names or setting[0] in names]
    unused = {name: default for name, default, _ in describe() if names and name not in names}

    def make(function: Callable[..., None]) -> typer.Typer:
        def command(config: Path | None, **arguments: Any) -> None:
            flags = {name: value for name, _, _ in described if (value := arguments.pop(name)) is not None}
            function(load(unused | flags, os.environ, config), **arguments)

        # Typer reads a command's flags from its signature. They stay strings here, so that `load` judges
        # a value in the same words wherever it came from.
        parameters = [
            *list(inspect.signature(function).parameters.values())[1:],
            _flag("config", Path, envvar="RUNWIRE_CONFIG", metavar="FILE", help="A TOML file of settings."),
            *(
                _flag(name, bool, help=description)
                if default is False
                else _flag(
                    name, str, metavar="VALUE", help=description, show_default=default and str(default)
                )
                for name, default, description in described
            ),
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
        app.command(help=function.__doc__)(command)
        return app

    return make


def _flag(name: str, kind: Any, **option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(f"--{name.replace('_', '-')}", **option)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
