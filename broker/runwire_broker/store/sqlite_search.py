"""The search index in SQLite, which triggers keep in step with the `words/` records.

`terms` is an FTS5 table that maps terms to numbers and stores nothing else. `texts` says which record each
number stands for. The records' own rowids would not do, since `VACUUM` may change them.
"""

import sqlite3
from collections.abc import Sequence

from msgspec import json

from runwire_actors.records.store import StoreError
from runwire_actors.records.words import TIME_CHARS
from runwire_broker.store.sql import is_words_record
from runwire_broker.store.store_thread import StoreThread

_ADD = f"""
    INSERT INTO texts (space, owner, key, time)
    VALUES (new.space, new.owner, new.key, CAST(substr(new.value, 1, {TIME_CHARS}) AS TEXT));
    INSERT INTO terms (rowid, words)
    VALUES (last_insert_rowid(), CAST(substr(new.value, {TIME_CHARS + 2}) AS TEXT));"""
_REMOVE = f"""
    INSERT INTO terms (terms, rowid, words)
    SELECT 'delete', number, CAST(substr(value, {TIME_CHARS + 2}) AS TEXT)
    FROM records JOIN texts USING (space, owner, key) WHERE records.rowid = old.rowid;
    DELETE FROM texts WHERE space = old.space AND owner = old.owner AND key = old.key;"""
"""This must not name `old.value`, or SQLite would load the value of every record that is erased."""

TABLES = f"""
CREATE TABLE texts (
    number INTEGER PRIMARY KEY, space TEXT NOT NULL, owner TEXT NOT NULL, key TEXT NOT NULL,
    time TEXT NOT NULL, UNIQUE (space, owner, key)
);
CREATE VIRTUAL TABLE terms USING fts5(words, content = '', detail = none, columnsize = 0, tokenize = ascii);
CREATE TRIGGER words_added AFTER INSERT ON records WHEN {is_words_record("new")} BEGIN {_ADD} END;
CREATE TRIGGER words_erased BEFORE DELETE ON records WHEN {is_words_record("old")} BEGIN {_REMOVE} END;
CREATE TRIGGER words_changed BEFORE UPDATE ON records WHEN {is_words_record("old")}
BEGIN {_REMOVE} {_ADD} END"""
"""A part of the migration to format 2."""

_CANDIDATES = """
SELECT group_concat(candidate, ' ') FROM (  -- one row, as each row would wait for the interpreter's lock
    SELECT time || '|' || owner || '|' || key AS candidate FROM terms CROSS JOIN texts ON number = terms.rowid
    WHERE terms MATCH :terms AND space = :space AND candidate < :before
        AND (:owners = '[]' OR owner IN (SELECT value FROM json_each(:owners)))
    ORDER BY candidate DESC LIMIT :limit
)"""


class SearchIndex:
    """Reads the index on a connection and a thread of its own."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._thread = StoreThread("runwire-search")

    async def candidates(
        self, space: str, terms: Sequence[str], owners: Sequence[str], before: str, *, limit: int
    ) -> list[str]:
        values = {
            "space": space,
            "terms": " ".join(terms),
            "owners": json.encode(owners).decode(),
            "before": before,
            "limit": limit,
        }
        try:
            (found,) = await self._thread.run(
                lambda: self._connection.execute(_CANDIDATES, values).fetchone()
            )
        except sqlite3.Error as error:
            raise StoreError(error) from error
        return sorted((found or "").split(), reverse=True)

    def close(self) -> None:
        self._connection.interrupt()
        self._thread.close()
