"""`runwire tui`."""

from importlib.util import find_spec
from typing import Annotated

import typer

import runwire
from runwire.addresses import DEFAULT_URL
from runwire_cli import logs
from runwire_cli.options import TIMEOUT_S, Space, Timeout, Url
from runwire_cli.terminal import say


async def tui(
    run_id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run to open.")] = None,
    workspace: Annotated[str, typer.Option(help="Whose tabs to show.")] = "console",
    url: Url = DEFAULT_URL,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
) -> None:
    """Open the terminal UI, with the same tabs as the web console."""
    if not find_spec("textual"):
        say("The terminal UI needs Textual. Install it with: pip install 'runwire[tui]'")
        raise typer.Exit(1)
    from runwire_cli.tui.app import open_app

    logs.configure("critical")  # a log line would be written across the screen
    async with (
        runwire.connect(url, space=space, timeout_s=timeout_s) as client,
        open_app(client, workspace, run_id) as app,
    ):
        await app.run_async()
    raise typer.Exit(app.return_code or 0)
