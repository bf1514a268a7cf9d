"""The `runwire` command: its table of commands, and how it fails."""

import asyncio
import functools
import importlib
import io
import sys
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import typer

from runwire import RunwireError
from runwire_cli.commands.admin.cluster import cluster
from runwire_cli.commands.admin.keygen import keygen
from runwire_cli.commands.conversations.allowed import allowed
from runwire_cli.commands.conversations.answer import answer
from runwire_cli.commands.conversations.runs import ls, rm, rm_space, show, stop
from runwire_cli.commands.conversations.send import send
from runwire_cli.commands.conversations.tail import tail
from runwire_cli.commands.conversations.why import why
from runwire_cli.commands.options import check_variables
from runwire_cli.commands.services.worker import worker
from runwire_cli.output import logs
from runwire_cli.output.terminal import say
from runwire_cli.stress.command import stress
from runwire_cli.tui.command import tui

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """The message broker between AI agents and the screens that watch them. Try `runwire demo`."""
    if version:
        from importlib import metadata

        print(f"runwire {metadata.version('runwire')}", flush=True)
        raise typer.Exit
    if not context.invoked_subcommand:
        print(context.get_help(), flush=True)


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the stories, with their verdict.")] = False,
    listen: Annotated[str | None, typer.Option(metavar="URL", help="Where its broker listens.")] = None,
    http: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where its console is.")] = None,
) -> None:
    """Play five stories on a real broker, then keep serving."""
    from runwire_cli.demo import run

    logs.configure("error")
    raise typer.Exit(0 if asyncio.run(run(once=once, listen=listen, http=http)) else 1)


def _add_configured(folder: str, name: str, summary: str) -> None:
    """Its flags come from the broker's settings, and no other command should wait for that import."""
    unparsed = {"allow_extra_args": True, "ignore_unknown_options": True}

    @app.command(name, help=summary, add_help_option=False, context_settings=unparsed)
    def run(context: typer.Context) -> None:
        module = name.replace("-", "_")
        command = getattr(importlib.import_module(f"runwire_cli.commands.{folder}.{module}"), module)
        raise typer.Exit(command(context.args, prog_name=f"runwire {name}", standalone_mode=False) or 0)


def _add_client(command: Callable[..., Coroutine[Any, Any, None]]) -> None:
    @app.command()
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        logs.configure("warning")
        asyncio.run(command(**arguments))


_add_configured("services", "serve", "Run the broker and its gateway.")
_add_configured("services", "gateway", "Run the HTTP gateway alone.")
_add_configured("admin", "token", "Print a bearer token for the gateway.")
_add_configured("admin", "backup", "Copy a store, live or not, to one file.")
_add_configured("admin", "restore", "Fill a store from a backup.")
_add_configured("admin", "mark-restored", "Halt the unfinished work in a store that you have put back.")
app.command()(keygen)
app.command()(worker)
app.command()(stress)
for _command in (send, answer, allowed, tail, stop, ls, show, why, rm, rm_space, cluster, tui):
    _add_client(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        check_variables()
        sys.exit(app(prog_name="runwire", standalone_mode=False))
    except typer.TyperException as error:
        say(f"{error.format_message()} (--help lists what is accepted.)")
        sys.exit(error.exit_code)
    except RunwireError as error:
        say(error.message)
        sys.exit(1)
