"""`runwire changes` and `runwire spaces`: the commands that span all spaces."""

from datetime import datetime
from typing import Annotated, Any

import typer

from runwire import Change
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, Timeout, Url, connect
from runwire_cli.output.terminal import one_line, print_json, print_table, say


async def changes(
    consumer: Annotated[
        str, typer.Argument(help="The name whose cursor is used, and moved past what is printed.")
    ],
    kind: Annotated[list[str] | None, typer.Option(help="Print only this kind. It can be repeated.")] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Remove the consumer instead.")] = False,
    url: Url = None,
    data: DataFolder = None,
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Follow the change log of all spaces. With --json, one change a line."""
    kinds: Any = kind or None  # the client checks them
    async with connect(url, data, "default", timeout_s) as client:
        if forget:
            await client.admin.forget_consumer(consumer)
            return
        async for change in client.admin.changes(consumer, kinds):
            if json:
                print_json(change)
            else:
                print(one_line(_describe(change)), flush=True)
            await change.ack()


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
    limit: Annotated[int, typer.Option(min=1, help="The most spaces to list.")] = 100,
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
