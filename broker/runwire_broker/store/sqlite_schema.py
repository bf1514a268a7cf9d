"""The SQLite store's tables, the checks on SQLite and on a database, and the migration between formats."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from runwire_actors.records import migrations
from runwire_actors.records.keys import CHANGES, LISTING, UNINDEXED
from runwire_actors.records.store import AppendRow
from runwire_broker.store import sqlite_search
from runwire_broker.store.sql import LEFT_OVER, mark_unindexed_statement
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log
from runwire_protocol.wire import decoder

OLDEST_SQLITE = (3, 32)
"""The oldest SQLite that works. Older versions allow only 999 variables in a statement."""
EXTENSIONS = {"FTS5": "CREATE VIRTUAL TABLE probe USING fts5(words)", "JSON1": "SELECT json(1)"}
"""The optional parts of SQLite that the store needs, each with a statement that fails without it."""

MIGRATIONS = [
    f"""
CREATE TABLE records (
    space TEXT NOT NULL, owner TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, expires_at REAL,
    PRIMARY KEY (space, owner, key)
);
CREATE INDEX left_over ON records (key) WHERE owner IN ('outbox', 'unfinished');
CREATE INDEX listed ON records (key) WHERE owner = '{LISTING}';
CREATE INDEX expiring ON records (expires_at) WHERE expires_at IS NOT NULL;
""",
    f"""
DROP INDEX left_over;
CREATE INDEX left_over ON records (key) WHERE {LEFT_OVER};
CREATE INDEX unindexed ON records (key) WHERE owner = '{UNINDEXED}';
CREATE INDEX logged ON records (key) WHERE owner = '{CHANGES}';
CREATE TABLE append_log (number INTEGER PRIMARY KEY, appends BLOB NOT NULL);
{mark_unindexed_statement("records", "x''")};
{sqlite_search.TABLES}
""",
]
"""The SQL that brings the tables to each format from the one before. Never change a released script."""
FORMAT = len(MIGRATIONS)

READ_APPEND_LOG = "SELECT appends FROM append_log ORDER BY number"


def check_sqlite() -> None:
    """Refuse a Python whose SQLite is too old, or was built without something that the store needs."""
    advice = "Use another Python, or give --store for PostgreSQL."
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed, found = (".".join(map(str, each)) for each in (OLDEST_SQLITE, sqlite3.sqlite_version_info))
        raise RunwireError(
            "store_unavailable",
            f"runwire needs SQLite {needed} or newer, and this Python has {found}. {advice}",
        )
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, probe in EXTENSIONS.items():
            try:
                connection.execute(probe)
            except sqlite3.OperationalError:
                raise RunwireError(
                    "store_unavailable", f"runwire needs SQLite's {name}, which this Python lacks. {advice}"
                ) from None


def format_of(folder: Path, connection: sqlite3.Connection) -> int:
    """The format of a database, or 0 if it is new. A format newer than this code's is refused."""
    format: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if format > FORMAT:
        raise refusal(folder, f"has the newer format {format}; this reads {FORMAT}. Upgrade runwire, or")
    return format


def migrate(connection: sqlite3.Connection, format: int) -> None:
    """Bring the tables and the records from `format` to the present one, in one transaction."""
    if format:
        log.info("store_migrating", old_format=format, new_format=FORMAT)
    connection.create_function("migrated", 4, migrations.migrated)
    connection.executescript(f"""
        BEGIN; {";".join(MIGRATIONS[format:])};
        UPDATE records SET value = migrated({format}, owner, key, value) WHERE {migrations.MAY_CHANGE};
        PRAGMA user_version = {FORMAT}; COMMIT""")


def appends_in(rows: Iterable[tuple[bytes]]) -> list[AppendRow]:
    """Decode the rows that `READ_APPEND_LOG` gives."""
    return [append for (appends,) in rows for append in decoder(list[AppendRow]).decode(appends)]


def refusal(folder: Path, problem: str) -> RunwireError:
    """The error for a data folder that cannot be used. `problem` ends in "or": the message goes on."""
    return RunwireError(
        "store_unavailable", f"The data folder {str(folder)!r} {problem} choose another with --data."
    )
