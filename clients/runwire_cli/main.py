"""The `runwire` command: its table of commands, and how it fails."""

import sys

import typer

from runwire import RunwireError
from runwire_cli.serve import serve
from runwire_cli.terminal import say
from runwire_cli.worker import worker

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)
app.command()(worker)


def main() -> None:
    try:
        app(prog_name="runwire")
    except RunwireError as error:
        say(error.message)
        sys.exit(1)
