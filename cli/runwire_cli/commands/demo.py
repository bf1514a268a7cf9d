"""`runwire demo`: the command's flags. The demo itself is in `runwire_cli.demo`."""

import asyncio
from typing import Annotated

import typer

from runwire_cli.output import logs


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the stories, with their verdict.")] = False,
    listen: Annotated[str | None, typer.Option(metavar="URL", help="Where its broker listens.")] = None,
    http: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where its console is.")] = None,
) -> None:
    """Play five stories on a real broker, then keep serving."""
    from runwire_cli.demo.runner import run_demo  # imports the broker, which would slow every other command

    logs.configure("error")
    passed = asyncio.run(run_demo(once=once, listen=listen, http=http))
    raise typer.Exit(0 if passed else 1)
