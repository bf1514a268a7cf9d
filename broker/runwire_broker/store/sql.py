"""What the SQL of both stores shares."""

from runwire_actors.records.store import ERASING, LEFT_OVER_OWNERS, OUTBOX, RECEIPTS, RESTORED_KEY

LEFT_OVER = f"owner IN {LEFT_OVER_OWNERS}"
"""A partial index has this condition too, so it is part of the format."""

EXPIRED_PER_COMMIT = 5000


def measuring_space(table: str, space: str) -> str:
    """A statement that gives `space_bytes`. `space` is its one parameter."""
    return f"""
SELECT coalesce(sum(length(key) + length(value)), 0) FROM {table}
WHERE space = {space} AND owner <> '{RECEIPTS}' AND owner NOT IN (
    SELECT 'run/' || key FROM {table} WHERE space = {space} AND owner = '{ERASING}' AND length(value) > 0
)"""


def marking_restored(table: str, no_bytes: str, *more_columns: str) -> str:
    """A statement that tells the next broker not to go on with what is left over in any space."""
    more = "".join(f", {column}" for column in more_columns)
    return f"""
INSERT INTO {table} (space, owner, key, value{more})
SELECT DISTINCT space, '{OUTBOX}', '{RESTORED_KEY}', {no_bytes}{more} FROM {table} WHERE {LEFT_OVER}
ON CONFLICT DO NOTHING"""
