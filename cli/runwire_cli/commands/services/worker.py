"""`runwire worker`: serves a module's `Worker`, a model, an AG-UI server or an ACP agent."""

import asyncio
import importlib
import os
import signal
import sys
import threading
from types import ModuleType
from typing import Annotated

import typer

import runwire
from runwire import RunwireError
from runwire.agents.worker import agent_names, on_blocked_too_long, wait_until_accepted
from runwire_cli.commands.options import DataFolder, Url, choice, chosen_url
from runwire_cli.output import logs
from runwire_cli.service import give_back_large_blocks
from runwire_protocol.logs import log

EXIT_S = 3
"""How long the process waits, once it has stopped serving, for tasks and threads that agents left behind."""


def worker(
    target: Annotated[
        str | None, typer.Argument(metavar="[MODULE:NAME]", help="A runwire.Worker, such as app:worker.")
    ] = None,
    openai: Annotated[
        str | None, typer.Option(metavar="URL", help="Serve a model of this API. The key is OPENAI_API_KEY.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="With --openai: the model.")] = None,
    system: Annotated[str | None, typer.Option(help="With --openai: the system prompt.")] = None,
    ag_ui: Annotated[
        str | None, typer.Option(metavar="URL", help="Serve this AG-UI server. The key is AG_UI_API_KEY.")
    ] = None,
    acp: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Serve this Agent Client Protocol program.")
    ] = None,
    cwd: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="With --acp: one folder for all runs.", show_default="one for each"
        ),
    ] = None,
    allow_folder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FOLDER", help="With --acp: a chat's metadata may name a folder in this. It may repeat."
        ),
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --acp: a variable to pass on. It may repeat."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Without MODULE:NAME: the agent's name.", show_default="assistant")
    ] = None,
    url: Url = None,
    data: DataFolder = None,
    log_level: Annotated[
        str,
        choice(
            "debug", "info", "warning", "error", envvar="RUNWIRE_LOG_LEVEL", help="The least that is logged."
        ),
    ] = "info",
    log_format: Annotated[
        str,
        choice(
            "text",
            "json",
            envvar="RUNWIRE_LOG_FORMAT",
            help="Lines for people, or one JSON object to a line.",
        ),
    ] = "text",
) -> None:
    """Serve agents and tools. SIGTERM lets their turns finish; Ctrl-C hands them back at once."""
    with logs.service_logging(log_level, log_format):
        served = runwire.Worker()
        agent = name or "assistant"
        if acp is None and (cwd is not None or allow_folder or env):
            raise RunwireError("invalid", "--cwd, --allow-folder and --env go only with --acp.")
        match [target, openai, ag_ui, acp], [model, system]:
            case [str(target), None, None, None], [None, None] if name is None:
                served = _import_worker(target)
            case [None, str(address), None, None], [str(model), _] if model:
                _adapter("openai").offer(served, address, model=model, system=system, name=agent)
            case [None, None, str(address), None], [None, None]:
                _adapter("ag_ui").offer(served, address, name=agent)
            case [None, None, None, str(command)], [None, None]:
                _adapter("acp").offer(
                    served, command, cwd=cwd, allow_folders=allow_folder or (), env=env or (), name=agent
                )
            case _:
                raise RunwireError(
                    "invalid",
                    "Give one of these: MODULE:NAME alone, --openai URL with --model MODEL, --ag-ui URL, "
                    "or --acp COMMAND.",
                )
        give_back_large_blocks()
        _run(served, chosen_url(url, data), data)


def _run(served: runwire.Worker, url: str, data: str | None) -> None:
    """Serve the worker, and force the process to exit if it has not done so `EXIT_S` after the serving ends.

    `asyncio.run` alone waits for ever for an `asyncio.to_thread` that hangs, or a task that never ends.
    """
    status = 1

    def give_up() -> None:
        log.warning("exit_forced", waited_s=EXIT_S)
        os._exit(status)

    deadline = threading.Timer(EXIT_S, give_up)
    try:
        with asyncio.Runner() as runner:
            try:
                runner.run(_serve(served, url, data))
                status = 0
            finally:
                deadline.start()
    finally:
        deadline.cancel()


def _import_worker(target: str) -> runwire.Worker:
    """Import the `Worker` that `MODULE:NAME` names, from the current folder, or say what is wrong."""
    module_name, _, name = target.partition(":")
    if not name or not all(module_name.split(".")) or "/" in module_name or module_name.endswith(".py"):
        raise RunwireError("invalid", f"{target!r} is not MODULE:NAME. For `worker` in app.py: app:worker.")
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if f"{module_name}.".startswith(f"{error.name}."):
            advice = "Check its name, and run this from the folder that holds it"
        else:
            advice = f"{module_name!r} needs it: install it"
        raise RunwireError("invalid", f"There is no module {error.name!r}. {advice}.") from None
    workers = [key for key, value in vars(module).items() if isinstance(value, runwire.Worker)]
    found = getattr(module, name, None)
    if not isinstance(found, runwire.Worker):
        advice = f"Use {module_name}:{workers[0]}" if workers else f"Add `{name} = runwire.Worker()` to it"
        raise RunwireError("invalid", f"{module_name!r} has no runwire.Worker named {name!r}. {advice}.")
    return found


def _adapter(name: str) -> ModuleType:
    """Import an adapter's module. Each needs an extra of its own, so it is imported only when asked for."""
    return importlib.import_module(f"runwire.adapters.{name}")


async def _serve(served: runwire.Worker, url: str, data: str | None) -> None:
    """Serve the worker, print the `ready` line once the broker has accepted it, and drain it on SIGTERM."""
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)

    async def announce() -> None:
        # Exit if an agent blocks the event loop for too long, or the process would live on and serve nobody.
        on_blocked_too_long(served, lambda: os._exit(1))
        await wait_until_accepted(served)
        where = f"url={url}" if data is None else f"data={data}"
        print(f"ready {where} agents={','.join(agent_names(served))}", flush=True)

    async def drain() -> None:
        await terminated.wait()
        await served.drain()

    # Both tasks need `serve` to have started, and they first run when it first waits.
    tasks = [asyncio.create_task(announce()), asyncio.create_task(drain())]
    try:
        await served.serve(url, data=data)
    finally:
        for task in tasks:
            task.cancel()
