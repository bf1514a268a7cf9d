"""Backing up and restoring whichever store the settings name. These functions block."""

import asyncio
from pathlib import Path

from runwire.config.extras import needs
from runwire_broker.settings import Settings
from runwire_broker.store import backup_file, sqlite_copying
from runwire_protocol.errors import RunwireError


def back_up(settings: Settings, file: Path) -> int:
    """Copy all the store's records to a new backup file, and return how many there were."""
    with backup_file.writing(file) as add:
        if not settings.store:
            return sqlite_copying.copy_out(settings.folder, add)
        with needs("postgres"):
            from runwire_broker.store.postgres import copying
        return asyncio.run(copying.copy_out(settings.store, add))


def restore_from(settings: Settings, file: Path, *, replace: bool = False, resume: bool = False) -> int:
    """Fill the store from a backup file, and return the number of records.

    The store must be empty, unless `replace` is true. Unless `resume` is true, the store is marked as
    restored, so that the next broker halts the work that was unfinished at the time of the backup.
    """
    if file.exists() and not file.is_file():
        raise RunwireError("invalid", f"{str(file)!r} is a folder or a pipe. Name a backup file.")
    count = sum(1 for _ in backup_file.read(file))  # check the whole file before creating any store
    rows = backup_file.read(file)
    if not settings.store:
        sqlite_copying.copy_in(settings.folder, rows, replace=replace, resume=resume)
    else:
        with needs("postgres"):
            from runwire_broker.store.postgres import copying
        asyncio.run(
            copying.copy_in(settings.store, settings.partitions, rows, replace=replace, resume=resume)
        )
    return count


def mark_restored(settings: Settings) -> None:
    """Mark a store as restored, so that the next broker halts its unfinished work and does not resume it.

    This is for a store that was put back by other means than `restore_from`.
    """
    if not settings.store:
        sqlite_copying.mark_restored(settings.folder)
    else:
        with needs("postgres"):
            from runwire_broker.store.postgres import copying
        asyncio.run(copying.mark_restored(settings.store, settings.partitions))
