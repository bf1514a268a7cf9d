"""`runwire restore`: fills a store from a backup."""

from pathlib import Path
from typing import Annotated

import typer

from runwire_broker.settings import Settings
from runwire_broker.store.backups import restore_from
from runwire_cli.commands.admin.mark_restored import RESTORE_NOTE
from runwire_cli.commands.settings_flags import with_settings
from runwire_cli.output.terminal import one_line


@with_settings("data", "store", "partitions")
def restore(
    settings: Settings,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup of either kind of store.")],
    replace: Annotated[bool, typer.Option("--replace", help="Discard what the store holds.")] = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume", help="Let unfinished turns go on. Only if the broker was stopped before the backup."
        ),
    ] = False,
) -> None:
    """Fill a store that no broker is using from a backup, all or nothing. Unfinished turns will fail."""
    count = restore_from(settings, file, replace=replace, resume=resume)
    print(one_line(f"Restored {count} records to {'PostgreSQL' if settings.store else settings.data}."))
    if not resume:
        print(RESTORE_NOTE)
