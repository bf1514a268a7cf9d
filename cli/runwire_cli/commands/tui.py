"""`runwire tui`: the command's flags. The terminal UI itself is in `runwire_cli.tui`."""

from typing import Annotated

import typer

from runwire.config.extras import needs
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Space, Timeout, Url, connect
from runwire_cli.output import logs


async def tui(
    run_id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run to open.")] = None,
    workspace: Annotated[str, typer.Option(help="Whose tabs to show.")] = "console",
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
) -> None:
    """Open the terminal UI, with the same tabs as the web console."""
    with needs("tui"):
        from runwire_cli.tui.app import open_app

    logs.configure("critical")  # a log line would be written across the screen
    async with (
        connect(url, data, space, timeout_s) as client,
        open_app(client, workspace, run_id) as app,
    ):
        await app.run_async()
    raise typer.Exit(app.return_code or 0)
