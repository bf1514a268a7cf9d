"""The short commands on runs, which print once and exit: `ls`, `show`, `stop`, `rm` and `rm-space`."""

from typing import Annotated

import typer

from runwire import RunSummary
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.run_printer import RunPrinter
from runwire_cli.output.status import run_status, turn_status
from runwire_cli.output.terminal import duration, one_line, print_json, print_table, say
from runwire_protocol.state import TERMINAL_STATES


async def ls(
    limit: Annotated[int, typer.Option(min=1, help="The most runs to list.")] = 100,
    cursor: Annotated[str | None, typer.Option(help="Go on from where an earlier list ended.")] = None,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """List runs, the most recently updated first."""
    async with connect(url, data, space, timeout_s) as client:
        runs = await client.list_runs(cursor=cursor, limit=limit)
        now = client.now()
    if json:
        print_json(runs)
        return
    print_table(
        ("RUN", "ACTIVITY", "FOR", "PENDING", "UPDATED", "TITLE"), *(_table_row(run, now) for run in runs)
    )
    if len(runs) == limit:
        say(f"There may be more. List them with --cursor {runs[-1].cursor}")


def _table_row(run: RunSummary, now: float) -> tuple[str, ...]:
    age = "-" if run.started_at is None else duration(now - run.started_at)
    updated = f"{duration(now - run.updated_at)} ago"
    return run.id, run_status(run), age, str(run.pending_count), updated, one_line(run.title or "", 60)


async def show(
    run_id: RunId,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Print a run's state and its recent messages."""
    async with connect(url, data, space, timeout_s) as client:
        run = client.run(run_id)
        state = await run.state()
        if json:
            print_json(state)
            return
        live = (turn for turn in state.turns if turn.state not in TERMINAL_STATES)
        allowed = ", ".join(state.allowed_tools)
        facts = {
            "run": state.id,
            "title": state.title,
            "activity": run_status(state),
            "agents": ", ".join(name + " (muted)" * (name in state.muted) for name in state.agents),
            "turns": ", ".join(f"{turn_status(t)} for {duration(client.now() - t.started_at)}" for t in live),
            "allowed": allowed and f"{allowed} (only in the turns of whoever allowed it)",
            "tokens": f"{state.usage.input_tokens:,} in, {state.usage.output_tokens:,} out",
        }
        print(*(f"{name:10}{one_line(fact)}\n" for name, fact in facts.items() if fact), sep="", flush=True)
        printer = RunPrinter(run)
        await printer.draw(state)
        printer.close()


async def stop(
    run_id: RunId,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """End a run's work, keep the text so far, and hold its queue."""
    async with connect(url, data, space, timeout_s) as client:
        stopped = await client.run(run_id).stop()
    if json:
        print_json({"id": run_id, "stopped": stopped})
    else:
        print(f"Stopped {run_id}." if stopped else f"{run_id} was idle.", flush=True)


async def rm(
    run_id: RunId,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Delete a run, with its sub-agents and files."""
    async with connect(url, data, space, timeout_s) as client:
        await client.run(run_id).delete()
    if json:
        print_json({"id": run_id, "deleted": True})
    else:
        print(f"Deleted {run_id}.", flush=True)


async def rm_space(
    space: Annotated[str, typer.Argument(metavar="SPACE", help="The space's name.")],
    url: Url = None,
    data: DataFolder = None,
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Delete a space: every run, file and tab in it."""
    async with connect(url, data, space, timeout_s) as client:
        had_runs = await client.list_runs(limit=1)
        await client.delete_space()
    if json:
        print_json({"space": space, "deleted": True})
    else:
        print(f"Deleted the space {space!r}{'' if had_runs else ', which had no runs'}.", flush=True)
