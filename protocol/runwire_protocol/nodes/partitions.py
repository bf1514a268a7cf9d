"""Finds the node that serves a space. A space hashes to a partition, and one node leases each partition."""

from zlib import crc32

from runwire_protocol.state import Value

NO_OWNER = -1
"""Stands in `Map.owners` for a partition that no node holds."""


def partition_of(space: str, partitions: int) -> int:
    return crc32(space.encode()) % partitions


class Map(Value, frozen=True):
    """Says which node serves each partition.

    A broker that is alone gives an empty map, and serves every space.
    """

    nodes: tuple[str, ...] = ()
    """The address of each node."""
    owners: tuple[int, ...] = ()
    """For each partition, the index of its owner in `nodes`, or -1 while it has no owner."""

    def count(self, node: str) -> int:
        """How many partitions a node holds."""
        return self.owners.count(self.nodes.index(node)) if node in self.nodes else 0

    def owner_of(self, space: str) -> str | None:
        """The address of the node that serves a space. None if no node does, or if the map is empty."""
        owner = self.owners[partition_of(space, len(self.owners))] if self.owners else NO_OWNER
        return None if owner == NO_OWNER else self.nodes[owner]
