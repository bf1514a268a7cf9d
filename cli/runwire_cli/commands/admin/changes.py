"""`runwire changes` and `runwire spaces`: the commands that span all spaces."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from datetime import datetime
from typing import Annotated, Any, get_args

import typer

from runwire import Change, Client, RunwireError
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, Timeout, Url, connect
from runwire_cli.output.terminal import one_line, print_json, print_table, say
from runwire_protocol.changes import ChangeKind
from runwire_protocol.ids import new_id

ConsumerFlag = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Read as this consumer, and acknowledge for it all that is printed or left out."
    ),
]


async def changes(
    kind: Annotated[
        list[str] | None, typer.Option(help="Print only these kinds, with commas between.")
    ] = None,
    consumer: ConsumerFlag = None,
    forget: Annotated[str | None, typer.Option(metavar="NAME", help="Remove this consumer instead.")] = None,
    url: Url = None,
    data: DataFolder = None,
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Print the change log of all spaces, and follow it. With --json, one change a line."""
    kinds: Any = " ".join(kind or ()).replace(",", " ").split() or None
    if unknown := {*(kinds or ())} - {*get_args(ChangeKind)}:
        names = ", ".join(get_args(ChangeKind))
        raise typer.BadParameter(f"{min(unknown)!r} is none of {names}.", param_hint="--kind")
    async with connect(url, data, "default", timeout_s) as client:
        if forget is not None:
            if not await client.admin.forget_consumer(forget):
                raise RunwireError("not_found", f"There is no consumer {forget!r}.")
            return
        naming = _passing_consumer(client) if consumer is None else nullcontext(consumer)
        async with naming as name, aclosing(client.admin.changes(name, kinds)) as log:
            async for change in log:
                if json:
                    print_json(change)
                else:
                    print(one_line(_describe(change)), flush=True)
                await change.ack()


@asynccontextmanager
async def _passing_consumer(client: Client) -> AsyncIterator[str]:
    """A name that lasts for the block, so that looking at the log moves the cursor of no real consumer."""
    name = f"terminal-{new_id()}"
    loop = asyncio.get_running_loop()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(ending, signal.raise_signal, signal.SIGINT)
    try:
        yield name
    finally:
        await client.admin.forget_consumer(name)


def _describe(change: Change) -> str:
    usage = change.usage
    details = {
        "run": change.run_id,
        "by": change.author,
        "agent": change.agent,
        "role": change.role,
        "message": change.message_id,
        "question": change.question_id,
        "state": change.turn and change.turn.state,
        "tokens": usage and f"{usage.input_tokens}+{usage.output_tokens}",
    }
    at = datetime.fromtimestamp(change.at).isoformat(timespec="seconds")
    shown = (f"{name}={value}" for name, value in details.items() if value)
    return " ".join((at, change.kind, f"space={change.space}", *shown))


async def spaces(
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most spaces to list.")] = 100,
    cursor: Annotated[str | None, typer.Option(help="List the spaces whose names come after this.")] = None,
    url: Url = None,
    data: DataFolder = None,
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """List the spaces, with their size and usage."""
    async with connect(url, data, "default", timeout_s) as client:
        found = await client.admin.spaces(cursor=cursor, limit=limit)
    if json:
        print_json(found)
        return
    counts = ((each.runs, each.bytes, each.usage.input_tokens, each.usage.output_tokens) for each in found)
    rows = ((one_line(each.name), *(f"{n:,}" for n in row)) for each, row in zip(found, counts, strict=True))
    print_table(("SPACE", "RUNS", "BYTES", "INPUT TOKENS", "OUTPUT TOKENS"), *rows)
    if len(found) == limit:
        say("There may be more. List them with --cursor and the last name.")
