"""The table of the commands of `runwire`, and how an error becomes one line of output."""

import asyncio
import functools
import inspect
import io
import pkgutil
import sys
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, NamedTuple

import typer

from runwire import RunwireError
from runwire_cli.commands.admin.changes import changes, spaces
from runwire_cli.commands.admin.cluster import cluster
from runwire_cli.commands.admin.keygen import keygen
from runwire_cli.commands.conversations.allowed import allowed
from runwire_cli.commands.conversations.answer import answer
from runwire_cli.commands.conversations.runs import export, ls, rm, rm_space, search, show, stop
from runwire_cli.commands.conversations.send import send
from runwire_cli.commands.conversations.tail import tail
from runwire_cli.commands.conversations.why import why
from runwire_cli.commands.demo import demo
from runwire_cli.commands.options import check_variables
from runwire_cli.commands.services.worker import worker
from runwire_cli.commands.stress import stress
from runwire_cli.commands.tui import tui
from runwire_cli.loading import loading
from runwire_cli.output import logs
from runwire_cli.output.terminal import say


class LazyCommand(NamedTuple):
    """A command that is imported only when it is run.

    Its flags are made from the broker's settings, and no other command should wait for the broker's import.
    """

    target: str
    """Where the command is, as `module:name` below `runwire_cli.commands`."""
    summary: str
    """The command's line in `runwire --help`."""


COMMANDS: dict[str, Callable[..., Any] | LazyCommand] = {
    "demo": demo,
    "serve": LazyCommand("services.serve:serve", "Run the broker and its gateway."),
    "gateway": LazyCommand("services.gateway:gateway", "Run the HTTP gateway alone."),
    "token": LazyCommand("admin.token:token", "Print a bearer token for the gateway."),
    "backup": LazyCommand("admin.backup:backup", "Copy a store, live or not, to one file."),
    "restore": LazyCommand("admin.restore:restore", "Fill a store from a backup."),
    "mark-restored": LazyCommand(
        "admin.mark_restored:mark_restored", "Halt the unfinished work in a store that you have put back."
    ),
    "keygen": keygen,
    "worker": worker,
    "stress": stress,
    "send": send,
    "answer": answer,
    "allowed": allowed,
    "tail": tail,
    "stop": stop,
    "ls": ls,
    "search": search,
    "show": show,
    "export": export,
    "why": why,
    "rm": rm,
    "rm-space": rm_space,
    "spaces": spaces,
    "changes": changes,
    "cluster": cluster,
    "tui": tui,
}
"""Every command by name, in the order of `runwire --help`. Typer makes a function's parameters its flags."""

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


def _add_lazy(name: str, lazy: LazyCommand) -> None:
    """Register a stand-in that imports the real command and hands it all the arguments, `--help` too."""
    unparsed = {"allow_extra_args": True, "ignore_unknown_options": True}

    @app.command(name, help=lazy.summary, add_help_option=False, context_settings=unparsed)
    def run(context: typer.Context) -> None:
        with loading():
            command = pkgutil.resolve_name(f"runwire_cli.commands.{lazy.target}")
        raise typer.Exit(command(context.args, prog_name=f"runwire {name}", standalone_mode=False) or 0)


def _add_async(name: str, command: Callable[..., Coroutine[Any, Any, None]]) -> None:
    """Register an `async def` command, which gets an event loop and a log of warnings and errors."""

    @app.command(name)
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        logs.configure("warning")
        asyncio.run(command(**arguments))


for _name, _command in COMMANDS.items():
    if isinstance(_command, LazyCommand):
        _add_lazy(_name, _command)
    elif inspect.iscoroutinefunction(_command):
        _add_async(_name, _command)
    else:
        app.command(_name)(_command)


def main() -> None:
    """Run the command in `sys.argv` and exit. A usage error or a `RunwireError` is printed as one line."""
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
