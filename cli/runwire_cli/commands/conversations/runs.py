"""The commands on runs that print once and exit: `ls`, `search`, `show`, `export`, `stop` and the `rm`s."""

from typing import Annotated

import typer

from runwire import RunSummary
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.run_printer import RunPrinter
from runwire_cli.output.status import run_status, turn_status
from runwire_cli.output.terminal import duration, one_line, print_json, print_table, say
from runwire_protocol.state import TERMINAL_STATES

LabelFlags = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="Only runs with this label. Repeat it for more."),
]
CursorFlag = Annotated[str | None, typer.Option("--cursor", help="Go on from where an earlier list ended.")]


def _labels(flags: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for flag in flags or ():
        key, equals, value = flag.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{flag!r} is not KEY=VALUE.", param_hint="--label")
        if labels.setdefault(key, value) != value:
            raise typer.BadParameter(f"A run has one value for {key!r}, not two.", param_hint="--label")
    return labels


async def ls(
    label: LabelFlags = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to list.")] = 100,
    cursor: CursorFlag = None,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """List runs, the most recently updated first."""
    labels = _labels(label)
    async with connect(url, data, space, timeout_s) as client:
        runs = await client.list_runs(cursor=cursor, limit=limit, labels=labels)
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


async def search(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The words to find, in any order.")],
    label: LabelFlags = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="The most hits to list.")] = 20,
    cursor: CursorFlag = None,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Find the titles and messages that have all the words, newest first."""
    labels = _labels(label)
    async with connect(url, data, space, timeout_s) as client:
        hits = await client.search(text, labels=labels, limit=limit, cursor=cursor)
    if json:
        print_json(hits)
        return
    print_table(
        ("RUN", "MESSAGE", "TITLE", "TEXT"),
        *(
            (hit.run_id, hit.message_id or "-", one_line(hit.title or "-", 30), one_line(hit.snippet))
            for hit in hits
        ),
    )
    if len(hits) == limit:
        say(f"There may be more. List them with --cursor {hits[-1].cursor}")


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
            "labels": ", ".join(f"{key}={value}" for key, value in state.labels.items()),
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


async def export(
    run_id: RunId,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
) -> None:
    """Print a run's whole transcript as JSON, one message a line, with its files."""
    async with connect(url, data, space, timeout_s) as client:
        async for message in client.run(run_id).export():
            print_json(message)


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
