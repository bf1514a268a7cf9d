"""`runwire allowed`: lists the tools that a run approves without asking, or forgets one."""

from typing import Annotated

import typer

from runwire import RunwireError
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.terminal import one_line, print_json, say


async def allowed(
    run_id: RunId,
    forget: Annotated[
        str | None, typer.Option(metavar="TOOL", help="Ask again before this tool's calls.")
    ] = None,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """List the tools that are always allowed in a run, or forget one."""
    async with connect(url, data, space, timeout_s) as client:
        run = client.run(run_id)
        tools = list((await run.state()).allowed_tools)
        if forget in tools:
            await run.forget_approval(forget)
            tools.remove(forget)
        elif forget is not None:  # without an error, a misspelled name would look forgotten
            names = ", ".join(tools) or "no tool"
            raise RunwireError("not_found", f"Run {run_id!r} does not allow {forget!r}. It allows {names}.")
    if json:
        print_json(tools)
    elif tools:
        print(*map(one_line, tools), sep="\n", flush=True)
    else:
        say(f"No tool is always allowed in {run_id}.")
