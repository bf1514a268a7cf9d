"""`runwire worker`: serves a module's `Worker`, a model, an agent's server or program, or MCP tools."""

import asyncio
import importlib
import os
import signal
import sys
import threading
from collections.abc import Mapping
from types import ModuleType
from typing import Annotated

import typer

import runwire
from runwire import RunwireError
from runwire.agents.worker import DRAIN_S, agent_names, on_blocked_too_long, wait_until_accepted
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
    ai_sdk: Annotated[
        str | None, typer.Option(metavar="URL", help="Serve this AI SDK route. The key is AI_SDK_API_KEY.")
    ] = None,
    ag_ui: Annotated[
        str | None, typer.Option(metavar="URL", help="Serve this AG-UI server. The key is AG_UI_API_KEY.")
    ] = None,
    keep_thread: Annotated[
        bool, typer.Option("--keep-thread", help="With --ag-ui: keep one thread across a run's turns.")
    ] = False,
    client_tools: Annotated[
        bool | None,
        typer.Option(
            "--client-tools/--no-client-tools",
            help="With --openai or --ag-ui: whether the agent may call the tools that come with a send.",
            show_default="only --ag-ui may",
        ),
    ] = None,
    caller_audience: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="With --ai-sdk or --ag-ui: tell the server who calls, in a token for this audience. "
            "The secret is CALLER_TOKEN_SECRET.",
        ),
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
        typer.Option(metavar="NAME", help="With --acp or --mcp: a variable to pass on. It may repeat."),
    ] = None,
    mcp: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMAND_OR_URL",
            help="Offer this MCP server's tools. It may repeat. A URL's key is MCP_API_KEY.",
        ),
    ] = None,
    approval: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL", help="With --mcp: a tool that needs an approval, or '*' for all. It may repeat."
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            help="With --openai, --ai-sdk, --ag-ui or --acp: the agent's name.", show_default="assistant"
        ),
    ] = None,
    max_chars: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="With --openai, --ai-sdk, --ag-ui or --acp: the most characters of history to send.",
        ),
    ] = None,
    drain_s: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=10**9, help="How many seconds SIGTERM waits for turns to finish."
        ),
    ] = DRAIN_S,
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
        agents = {"--openai": openai, "--ai-sdk": ai_sdk, "--ag-ui": ag_ui, "--acp": acp}
        _check_what_is_served(target, agents, mcp, model)
        _only_with({"--openai": openai}, {"--model": model, "--system": system})
        _only_with({"--ag-ui": ag_ui}, {"--keep-thread": keep_thread or None})
        _only_with({"--openai": openai, "--ag-ui": ag_ui}, {"--client-tools": client_tools})
        _only_with({"--ai-sdk": ai_sdk, "--ag-ui": ag_ui}, {"--caller-audience": caller_audience})
        _only_with({"--acp": acp}, {"--cwd": cwd, "--allow-folder": allow_folder})
        _only_with({"--acp": acp, "--mcp": mcp}, {"--env": env})
        _only_with({"--mcp": mcp}, {"--approval": approval})
        _only_with(agents, {"--name": name, "--max-chars": max_chars})

        served = runwire.Worker() if target is None else _import_worker(target)
        optional = {"max_chars": max_chars, "caller_audience": caller_audience, "client_tools": client_tools}
        options = {"name": name or "assistant"} | {key: optional[key] for key in _given(optional)}
        if openai is not None:
            _adapter("openai").offer(served, openai, model=model, system=system, **options)
        if ai_sdk is not None:
            _adapter("ai_sdk").offer(served, ai_sdk, **options)
        if ag_ui is not None:
            _adapter("ag_ui").offer(served, ag_ui, keep_thread=keep_thread, **options)
        if acp is not None:
            _adapter("acp").offer(
                served, acp, cwd=cwd, allow_folders=allow_folder or (), env=env or (), **options
            )
        if mcp:
            _adapter("mcp").offer(
                served, *mcp, approval=approval or (), env=env or (), api_key_variable="MCP_API_KEY"
            )
        give_back_large_blocks()
        _run(served, chosen_url(url, data), data, drain_s)


def _check_what_is_served(
    target: str | None, agents: Mapping[str, str | None], mcp: list[str] | None, model: str | None
) -> None:
    """Refuse a command that serves nothing, or more than one ready-made agent."""
    given = _given(agents)
    if len(given) > 1 or not (given or mcp or target is not None) or (given == ["--openai"] and not model):
        raise RunwireError(
            "invalid",
            "Give one of these: --openai URL with --model MODEL, --ai-sdk URL, --ag-ui URL, "
            "or --acp COMMAND. MODULE:NAME and --mcp COMMAND_OR_URL go with any of them, or alone.",
        )


def _only_with(needed: Mapping[str, object], options: Mapping[str, object]) -> None:
    """Refuse `options` that would do nothing, because none of `needed` was given."""
    if not _given(needed) and (stray := _given(options)):
        raise RunwireError("invalid", f"{stray[0]} goes only with {' or '.join(needed)}.")


def _given(options: Mapping[str, object]) -> list[str]:
    return [flag for flag, value in options.items() if value is not None]


def _run(served: runwire.Worker, url: str, data: str | None, drain_s: int) -> None:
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
                runner.run(_serve(served, url, data, drain_s))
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


async def _serve(served: runwire.Worker, url: str, data: str | None, drain_s: int) -> None:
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
        await served.drain(timeout_s=drain_s)

    # Both tasks need `serve` to have started, and they first run when it first waits.
    tasks = [asyncio.create_task(announce()), asyncio.create_task(drain())]
    try:
        await served.serve(url, data=data)
    finally:
        for task in tasks:
            task.cancel()
