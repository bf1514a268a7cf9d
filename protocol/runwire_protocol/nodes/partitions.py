"""Partitions: which node of a cluster serves a space."""

from zlib import crc32

from runwire_protocol.state import Value

NOBODY = -1


def partition_of(space: str, partitions: int) -> int:
    return crc32(space.encode()) % partitions


class Map(Value, frozen=True):
    """A broker that is alone gives an empty map, and serves every space."""

    nodes: tuple[str, ...] = ()
    """Their addresses."""
    owners: tuple[int, ...] = ()
    """For each partition, its owner's place in `nodes`, or -1 while it has none."""

    def count(self, node: str) -> int:
        """How many partitions a node holds."""
        return self.owners.count(self.nodes.index(node)) if node in self.nodes else 0

    def owner_of(self, space: str) -> str | None:
        owner = self.owners[partition_of(space, len(self.owners))] if self.owners else NOBODY
        return None if owner == NOBODY else self.nodes[owner]
