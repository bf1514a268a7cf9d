"""Leases: how the nodes of a cluster divide the partitions among themselves, without talking to each other.

Each node keeps a row in `runwire.nodes`, and renews its expiry many times in each `lease_s`. At each renewal
it reads all the rows and deletes the expired ones, which frees their partitions. From the rows that remain,
every node works out the same even shares. A node that has too many partitions releases the surplus, and one
that has too few claims free ones.

The lease only decides when another node may take over. What keeps two nodes from both writing is the
partition's *ownership number*, a random value in the column `epoch` of `runwire.leases`. A claim writes a new
one, and each commit checks it under a lock. So a claim waits for the commits that have checked the old
number, and every later commit of the old owner fails, however long that node was paused.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, NamedTuple

from runwire_actors.records.store import StoreError
from runwire_broker.cluster.ownership import Reassigned
from runwire_broker.store.postgres.records import PostgresStore
from runwire_broker.store.postgres.schema import FORMAT, prepared, refusal
from runwire_broker.store.postgres.sessions import PostgresSession, Values
from runwire_protocol.ids import new_id
from runwire_protocol.logs import log
from runwire_protocol.nodes.partitions import NO_OWNER, Map, partition_of

MAX_RENEWAL_INTERVAL_S = 0.25
"""The longest pause between two renewals of a node's lease. A node learns of the others when it renews."""

_RENEW = """
INSERT INTO runwire.nodes (id, url, expires_at)
SELECT %s, %s, clock_timestamp() + make_interval(secs => %s)
FROM runwire.meta WHERE format = %s AND partitions = %s
ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at RETURNING 1"""
_NODES = """
SELECT id, url, expires_at < clock_timestamp(), coalesce(held, '{}') FROM runwire.nodes LEFT JOIN (
    SELECT node, array_agg(partition ORDER BY partition) AS held FROM runwire.leases GROUP BY node
) AS shares ON node = id ORDER BY url"""
_END_BUSY_CONNECTIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = ANY (%s) AND usename = current_user
    AND state <> 'idle' AND pid <> pg_backend_pid()"""
_REMOVE_EXPIRED = "DELETE FROM runwire.nodes WHERE expires_at < clock_timestamp() RETURNING url"
_REMOVE_BY_URL = "DELETE FROM runwire.nodes WHERE url = %s RETURNING 1"
_LEAVE = "DELETE FROM runwire.nodes WHERE id = %s RETURNING 1"
_RELEASE = "UPDATE runwire.leases SET node = NULL WHERE node = %s AND partition = ANY (%s) RETURNING 1"
_CLAIM = """
UPDATE runwire.leases SET node = %(id)s, epoch = %(ownership_number)s
WHERE node = %(id)s OR partition = ANY (ARRAY(
    SELECT partition FROM runwire.leases WHERE node IS NULL ORDER BY partition
    LIMIT %(more)s FOR UPDATE SKIP LOCKED
)) RETURNING partition"""


class NodeRow(NamedTuple):
    """A node's row in the database, with the partitions that the node holds."""

    id: str
    url: str
    expired: bool
    partitions: list[int]


class Renewal(NamedTuple):
    """What a node learned by renewing its lease: which partitions it holds, and how many it should hold."""

    partitions: list[int]
    share: int
    valid_until: float
    """The time, on this process's monotonic clock, until which the lease is sure to last."""


class Node:
    """This broker's membership of a cluster. It is the `Ownership` of a node, and has the node's store."""

    def __init__(self, database: str, url: str, partitions: int, lease_s: float) -> None:
        self._database_url = database
        self._url = url
        self._partition_count = partitions
        self._lease_s = lease_s
        self._id = f"runwire-{new_id()}"
        self._session = PostgresSession(database, self._id, lease_s)
        self.store = PostgresStore(database, self._id, partitions)
        self.map = Map()
        self.settled = asyncio.Event()
        """Set when the node first holds its full share of the partitions."""
        self._held: set[int] = set()
        self._valid_until = -math.inf

    @property
    def has_lease(self) -> bool:
        return time.monotonic() < self._valid_until

    def owns(self, space: str) -> bool:
        return partition_of(space, self._partition_count) in self._held

    async def join(self) -> None:
        """Check and migrate the database, add this node to the cluster, and begin its first term."""
        async with prepared(self._database_url, self._partition_count) as connection:
            # This process has bound the address, so an earlier node that had the address is gone.
            await connection.execute(_REMOVE_BY_URL, [self._url])
        try:
            await self.begin_term()
        except StoreError as error:
            raise refusal(f"cannot be written ({error})") from None

    async def leave(self) -> None:
        """Remove this node's row, so that other nodes take over at once, and close the connections.

        If the database cannot be reached, the other nodes take over when the lease runs out.
        """
        joined = bool(self.map.nodes)
        self._valid_until = -math.inf
        try:
            if joined:
                with suppress(StoreError):
                    # Removing the row could deadlock with a commit that is still running.
                    await self._run(_END_BUSY_CONNECTIONS, [[self._id]])
                    await self._run(_LEAVE, [self._id])
        finally:
            self._session.disconnect()
            self.store.close()

    async def begin_term(self) -> None:
        """Begin a term: release or claim partitions to reach an even share, under a new ownership number."""
        partitions, share, valid_until = await self._renew()
        self._held &= {*partitions[:share]}
        await self._run(_END_BUSY_CONNECTIONS, [[self._id]])
        surplus = partitions[share:]
        if surplus:
            await self._run(_RELEASE, [self._id, surplus])
        ownership_number = new_id()
        missing = max(0, share - len(partitions))
        claim = {"id": self._id, "ownership_number": ownership_number, "more": missing}
        held = {partition for (partition,) in await self._run(_CLAIM, claim)}
        await self._read_nodes()
        self._held = held
        self._valid_until = valid_until
        self.store.lease(ownership_number, held)
        log.info("partitions_leased", partitions=len(held), nodes=len(self.map.nodes))

    async def keep_term(self) -> None:
        """Keep renewing the lease.

        Raise `StoreError` when the lease is lost, and `Reassigned` when the node's partitions should change.
        """
        while True:
            partitions, share, valid_until = await self._renew()
            if not self.has_lease:
                raise StoreError("this node's lease ran out before it was renewed")
            wants_more = len(partitions) < share and NO_OWNER in self.map.owners
            if {*partitions} != self._held or len(partitions) > share or wants_more:
                raise Reassigned
            self._valid_until = valid_until
            if len(partitions) == share:
                self.settled.set()
            await asyncio.sleep(min(self._lease_s / 10, MAX_RENEWAL_INTERVAL_S))

    async def _run(self, statement: str, values: Values = ()) -> list[Any]:
        """Run a statement to its end, even if the caller is cancelled.

        A renewal that was abandoned halfway could land after the node has left, and bring the node back.
        """
        running = asyncio.create_task(self._session.run(statement, values))
        running.add_done_callback(lambda _: running.cancelled() or running.exception())
        return await asyncio.shield(running)

    async def _renew(self) -> Renewal:
        """Extend this node's lease, remove the expired nodes, and work out this node's share."""
        valid_until = time.monotonic() + self._lease_s  # errs early, as the database starts counting later
        renewal = [self._id, self._url, self._lease_s, FORMAT, self._partition_count]
        if not await self._run(_RENEW, renewal):
            raise StoreError("the database's format or partition count has changed since this node started")
        nodes = await self._read_nodes()
        expired = [node.id for node in nodes if node.expired]
        if expired:
            await self._run(_END_BUSY_CONNECTIONS, [expired])  # a node that was cut off may hold a lock
            for (url,) in await self._run(_REMOVE_EXPIRED):
                log.warning("node_lost", url=url)
            nodes = await self._read_nodes()
        for index, node in enumerate(nodes):
            if node.id == self._id:
                share = len(range(index, self._partition_count, len(nodes)))
                return Renewal(node.partitions, share, valid_until)
        raise StoreError("this node's lease was taken away")

    async def _read_nodes(self) -> list[NodeRow]:
        """Read every node's row, and update `map` from the rows."""
        nodes = [NodeRow(*row) for row in await self._run(_NODES)]
        owners = {partition: index for index, node in enumerate(nodes) for partition in node.partitions}
        self.map = Map(
            tuple(node.url for node in nodes),
            tuple(owners.get(partition, NO_OWNER) for partition in range(self._partition_count)),
        )
        return nodes
