"""`runwire backup`: copies a store to one file."""

from pathlib import Path
from typing import Annotated

import typer

from runwire_broker.settings import Settings
from runwire_broker.store.backups import back_up
from runwire_cli.commands.settings_flags import with_settings
from runwire_cli.output.terminal import one_line


@with_settings("data", "store")
def backup(
    settings: Settings, file: Annotated[Path, typer.Argument(metavar="FILE", help="It must not exist yet.")]
) -> None:
    """Copy a store, live or not, to one file, as it was at one moment."""
    count = back_up(settings, file)
    print(one_line(f"Copied {count} records from {'PostgreSQL' if settings.store else settings.data}."))
