"""Copies all the records out of a data folder for a backup, or into it for a restore."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from runwire_actors.records.appends import AppendLog
from runwire_actors.records.store import PutRow
from runwire_broker.store import sqlite_schema
from runwire_broker.store.sql import mark_restored_statement
from runwire_broker.store.sqlite import SqliteStore
from runwire_broker.store.sqlite_schema import READ_APPEND_LOG, appends_in, format_of, refusal

_COLUMNS = "space, owner, key, value, expires_at"
_MARK_RESTORED = mark_restored_statement("records", "x''")


def copy_out(folder: Path, add: Callable[[PutRow], object]) -> int:
    """Pass every record of a data folder to `add`, and return how many there were.

    One transaction reads them all, so they are from one moment. A running broker's commits do not wait for
    it.
    """
    file = _existing(folder).absolute() / "runwire.db"
    count = 0
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as connection:
            format = format_of(folder, connection)
            if 0 < format < sqlite_schema.FORMAT:
                raise refusal(folder, f"has the older format {format}. Use the runwire that wrote it, or")
            connection.execute("BEGIN")
            append_log = AppendLog(appends_in(connection.execute(READ_APPEND_LOG)))
            for space, owner, key, value, expires_at in connection.execute(f"SELECT {_COLUMNS} FROM records"):
                add((space, owner, key, append_log.whole(space, owner, key, value), expires_at))
                count += 1
    except sqlite3.Error as error:
        raise refusal(folder, f"cannot be read ({error}). Mend that, or") from None
    return count


def copy_in(folder: Path, rows: Iterable[PutRow], *, replace: bool, resume: bool) -> None:
    """Insert a backup's rows in one transaction. `backups.restore_from` explains the options."""
    try:
        with closing(SqliteStore(folder)) as store, store.transaction() as connection:
            if replace:
                connection.execute("DELETE FROM records")
            elif connection.execute("SELECT 1 FROM records LIMIT 1").fetchone():
                raise refusal(folder, "is not empty. To discard what it holds, add --replace, or")
            connection.execute("DELETE FROM append_log")
            connection.executemany(f"INSERT INTO records ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)", rows)
            if not resume:
                connection.execute(_MARK_RESTORED)
    except sqlite3.Error as error:
        raise refusal(folder, f"cannot be filled ({error}). Mend that, or") from None


def mark_restored(folder: Path) -> None:
    """Mark the store as restored, so that the next broker halts its unfinished work."""
    try:
        with closing(SqliteStore(_existing(folder))) as store, store.transaction() as connection:
            connection.execute(_MARK_RESTORED)
    except sqlite3.Error as error:
        raise refusal(folder, f"cannot be written ({error}). Mend that, or") from None


def _existing(folder: Path) -> Path:
    """Return `folder` if it holds a database, and otherwise raise an error that says so."""
    if not os.path.exists(folder / "runwire.db"):
        raise refusal(folder, "holds no store that this user can read. Give --store for PostgreSQL, or")
    return folder
