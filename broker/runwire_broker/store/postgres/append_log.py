"""The append log in PostgreSQL, where one row holds a commit's appends for all the partitions of its node.

After a node is lost, several nodes may take over the partitions of one row. So a row lists the partitions
whose appends are not merged yet. Each node reads and merges only its own, and takes them off the list. The
node that empties the list deletes the row.
"""

from collections.abc import Container, Iterable

from runwire_actors.records.store import AppendRow
from runwire_protocol.nodes.partitions import partition_of
from runwire_protocol.wire import decoder

LOG = """
WITH logged AS (
    INSERT INTO runwire.append_log (partitions, appends) VALUES (%(logged)s::integer[], %(log)b)
)"""
"""The `WITH` clause of a commit that has appends."""

READ = "SELECT partitions, appends FROM runwire.append_log ORDER BY number"

MERGE = """
WITH mine AS (  -- locked in order, or two nodes that share rows could deadlock
    SELECT number, partitions <@ %(touched)s::integer[] AS all_mine FROM runwire.append_log
    WHERE partitions && %(touched)s::integer[] ORDER BY number FOR UPDATE
), deleted AS (
    DELETE FROM runwire.append_log WHERE number = ANY (ARRAY(SELECT number FROM mine WHERE all_mine))
), kept AS (
    UPDATE runwire.append_log
    SET partitions = ARRAY(SELECT p FROM unnest(partitions) AS p WHERE p <> ALL (%(touched)s::integer[]))
    WHERE number = ANY (ARRAY(SELECT number FROM mine WHERE NOT all_mine))
), merged AS (
    UPDATE runwire.records SET value = value || more
    FROM unnest(
        %(spaces)s::text[], %(owners)s::text[], %(keys)s::text[], %(offsets)s::integer[], %(more)b::bytea[]
    ) AS new(s, o, k, size, more)
    WHERE space = s AND owner = o AND key = k AND length(value) = size
)"""
"""The `WITH` clause of a merge. The statement must go on to check the leases."""


def appends_in(rows: Iterable[tuple[Container[int], bytes]], partition_count: int) -> list[AppendRow]:
    """Decode rows of the log, and leave out the appends of the partitions that a row no longer lists."""
    return [
        append
        for partitions, appends in rows
        for append in decoder(list[AppendRow]).decode(appends)
        if partition_of(append[0], partition_count) in partitions
    ]
