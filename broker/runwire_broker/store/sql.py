"""The SQL that the SQLite store and the PostgreSQL store share."""

from collections.abc import Sequence

from runwire_actors.records.keys import (
    CHANGES,
    LEFT_OVER_OWNERS,
    LONG_WORK,
    OUTBOX,
    RESTORED_KEY,
    UNCOUNTED_OWNERS,
)

LEFT_OVER = f"owner IN {LEFT_OVER_OWNERS}"
"""The SQL condition for the records that a broker reads at its start.

The partial index `left_over` has the same condition, so changing it needs a new format and a migration.
"""

EXPIRED_PER_COMMIT = 5000


def space_bytes_query(table: str, space: str) -> str:
    """The query behind `Store.space_bytes`. `space` is the driver's placeholder for the space."""
    return f"""
SELECT coalesce(sum(length(key) + length(value)), 0) FROM {table}
WHERE space = {space} AND owner NOT IN {UNCOUNTED_OWNERS} AND owner NOT IN (
    SELECT 'run/' || key FROM {table} WHERE space = {space} AND owner = '{LONG_WORK}' AND length(value) > 0
)"""


def last_logged_query(table: str) -> str:
    return f"SELECT max(key) FROM {table} WHERE owner = '{CHANGES}'"


def spaces_query(table: str, owners: Sequence[str], after: str, limit: int, condition: str = "true") -> str:
    """The query behind `Store.spaces`. `after` is the driver's placeholder for that name.

    It hops from space to space along the primary key, so its cost does not grow with what they hold.
    """
    listed = ", ".join(f"'{owner}'" for owner in owners)
    return f"""
WITH RECURSIVE spaces (name) AS (
    SELECT min(space) FROM {table} WHERE space > {after}
    UNION ALL SELECT (SELECT min(space) FROM {table} WHERE space > name) FROM spaces WHERE name IS NOT NULL
)
SELECT name FROM spaces
WHERE (SELECT {condition} FROM {table} WHERE space = name AND owner IN ({listed}) LIMIT 1) LIMIT {limit:d}"""


def mark_restored_statement(table: str, empty_value: str, *more_columns: str) -> str:
    """The statement that puts the mark of a restore in each space that has unfinished work.

    The mark tells the next broker not to go on with that work. `empty_value` is the SQL for no bytes.
    """
    more = "".join(f", {column}" for column in more_columns)
    return f"""
INSERT INTO {table} (space, owner, key, value{more})
SELECT DISTINCT space, '{OUTBOX}', '{RESTORED_KEY}', {empty_value}{more} FROM {table} WHERE {LEFT_OVER}
ON CONFLICT DO NOTHING"""


def mark_unindexed_statement(table: str, empty_value: str, *more_columns: str) -> str:
    """The statement that marks each run of format 1, which had no search, as one that is to be indexed."""
    more = "".join(f", {column}" for column in more_columns)
    return f"""
INSERT INTO {table} (space, owner, key, value{more})
SELECT space, 'unindexed', substr(owner, 5), {empty_value}{more} FROM {table}
WHERE key = 'state/000000000000' AND substr(owner, 1, 4) = 'run/'"""


def is_words_record(row: str) -> str:
    """A trigger's condition for a run's `words/` records. `row` is `old` or `new`."""
    return f"{row}.key > 'words/' AND {row}.key < 'words0' AND substr({row}.owner, 1, 4) = 'run/'"
