"""A node's leases. It renews its row, takes the rows of the dead away, and holds an even share.

Safety does not rest on any of this, but on the epoch that every commit checks. Taking a partition changes
its epoch, which waits for the commits that have checked the old one and fails those that have not.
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
from runwire_broker.store.postgres.sessions import Session, Values
from runwire_protocol.ids import new_id
from runwire_protocol.logs import log
from runwire_protocol.nodes.partitions import NOBODY, Map, partition_of

LONGEST_LOOK_S = 0.25

_RENEW = """
INSERT INTO runwire.nodes (id, url, expires_at)
SELECT %s, %s, clock_timestamp() + make_interval(secs => %s)
FROM runwire.meta WHERE format = %s AND partitions = %s
ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at RETURNING 1"""
_NODES = """
SELECT id, url, expires_at < clock_timestamp(), coalesce(held, '{}') FROM runwire.nodes LEFT JOIN (
    SELECT node, array_agg(partition ORDER BY partition) AS held FROM runwire.leases GROUP BY node
) AS shares ON node = id ORDER BY url"""
_INTERRUPT = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = ANY (%s) AND usename = current_user
    AND state <> 'idle' AND pid <> pg_backend_pid()"""
_EVICT = "DELETE FROM runwire.nodes WHERE expires_at < clock_timestamp() RETURNING url"
_REMOVE = "DELETE FROM runwire.nodes WHERE url = %s RETURNING 1"
_LEAVE = "DELETE FROM runwire.nodes WHERE id = %s RETURNING 1"
_RELEASE = "UPDATE runwire.leases SET node = NULL WHERE node = %s AND partition = ANY (%s) RETURNING 1"
_CLAIM = """
UPDATE runwire.leases SET node = %(id)s, epoch = %(epoch)s WHERE node = %(id)s OR partition = ANY (ARRAY(
    SELECT partition FROM runwire.leases WHERE node IS NULL ORDER BY partition
    LIMIT %(more)s FOR UPDATE SKIP LOCKED
)) RETURNING partition"""


class Row(NamedTuple):
    id: str
    url: str
    expired: bool
    partitions: list[int]


class Standing(NamedTuple):
    """What the database says of this node, and until when that can be relied on."""

    partitions: list[int]
    share: int
    valid_until: float


class Node:
    def __init__(self, database: str, url: str, partitions: int, lease_s: float) -> None:
        self._database, self._url, self._partitions, self._lease_s = database, url, partitions, lease_s
        self._id = f"runwire-{new_id()}"
        self._session = Session(database, self._id, lease_s)
        self.store = PostgresStore(database, self._id, partitions)
        self.map = Map()
        self.settled = asyncio.Event()
        """Set when it first has its share."""
        self._held: set[int] = set()
        self._valid_until = -math.inf

    @property
    def holds(self) -> bool:
        return time.monotonic() < self._valid_until

    def owns(self, space: str) -> bool:
        return partition_of(space, self._partitions) in self._held

    async def join(self) -> None:
        async with prepared(self._database, self._partitions) as connection:
            await connection.execute(_REMOVE, [self._url])  # whoever had this address cannot have it now
        try:
            await self.begin()
        except StoreError as error:
            raise refusal(f"cannot be written ({error})") from None

    async def leave(self) -> None:
        """Let the others take over at once. If the database is away, they will when the lease runs out."""
        joined, self._valid_until = bool(self.map.nodes), -math.inf
        try:
            if joined:
                with suppress(StoreError):
                    await self._run(_INTERRUPT, [[self._id]])  # or it could deadlock with its last commit
                    await self._run(_LEAVE, [self._id])
        finally:
            self._session.disconnect()
            self.store.close()

    async def begin(self) -> None:
        partitions, share, valid_until = await self._look()
        self._held &= {*partitions[:share]}
        await self._run(_INTERRUPT, [[self._id]])
        if surplus := partitions[share:]:
            await self._run(_RELEASE, [self._id, surplus])
        claim = {"id": self._id, "epoch": (epoch := new_id()), "more": max(0, share - len(partitions))}
        held = {partition for (partition,) in await self._run(_CLAIM, claim)}
        await self._read_nodes()
        self._held, self._valid_until = held, valid_until
        self.store.lease(epoch, held)
        log.info("partitions_leased", partitions=len(held), nodes=len(self.map.nodes))

    async def keep(self) -> None:
        while True:
            partitions, share, valid_until = await self._look()
            if not self.holds:
                raise StoreError("this node's lease ran out before it was renewed")
            wants_more = len(partitions) < share and NOBODY in self.map.owners
            if {*partitions} != self._held or len(partitions) > share or wants_more:
                raise Reassigned
            self._valid_until = valid_until
            if len(partitions) == share:
                self.settled.set()
            await asyncio.sleep(min(self._lease_s / 10, LONGEST_LOOK_S))

    async def _run(self, statement: str, values: Values = ()) -> list[Any]:
        """Never given up halfway, or a renewal could land after the node has left, and bring it back."""
        running = asyncio.create_task(self._session.run(statement, values))
        running.add_done_callback(lambda _: running.cancelled() or running.exception())
        return await asyncio.shield(running)

    async def _look(self) -> Standing:
        valid_until = time.monotonic() + self._lease_s  # the database starts its count later
        renewal = [self._id, self._url, self._lease_s, FORMAT, self._partitions]
        if not await self._run(_RENEW, renewal):
            raise StoreError("the database's format or partition count has changed since this node started")
        nodes = await self._read_nodes()
        if expired := [node.id for node in nodes if node.expired]:
            await self._run(_INTERRUPT, [expired])  # in case one was cut off with a lock in hand
            for (url,) in await self._run(_EVICT):
                log.warning("node_lost", url=url)
            nodes = await self._read_nodes()
        for rank, node in enumerate(nodes):
            if node.id == self._id:
                share = len(range(rank, self._partitions, len(nodes)))
                return Standing(node.partitions, share, valid_until)
        raise StoreError("this node's lease was taken away")

    async def _read_nodes(self) -> list[Row]:
        nodes = [Row(*row) for row in await self._run(_NODES)]
        owners = {partition: rank for rank, node in enumerate(nodes) for partition in node.partitions}
        self.map = Map(
            tuple(node.url for node in nodes),
            tuple(owners.get(partition, NOBODY) for partition in range(self._partitions)),
        )
        return nodes
