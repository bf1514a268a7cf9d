"""The stress users' connection, which never gives up, and the choice of spaces that loads every node."""

import asyncio
import math
from collections import Counter
from itertools import count, zip_longest
from typing import Any, TypeVar

from runwire.internal import TICK_S, Connection
from runwire_protocol.commands import Request
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import new_id
from runwire_protocol.nodes.partitions import Map, partition_of

R = TypeVar("R")

SPACES_PER_NODE = 4


class RetryingConnection(Connection):
    """A connection with no timeout. With `store_may_fail`, it retries a command after `store_unavailable`.

    Such a command may have been stored or not. Sent again under the same id until it is acknowledged, it must
    have happened exactly once, so the judge need make no allowance for it.
    """

    def __init__(self, url: str, counts: Counter[str], *, store_may_fail: bool) -> None:
        super().__init__(url, math.inf)
        self._counts = counts
        self._store_may_fail = store_may_fail

    async def request(self, space: str, request: Request[R], **options: Any) -> R:
        options["command_id"] = new_id()
        was_refused = False
        while True:
            try:
                return await super().request(space, request, **options)
            except RunwireError as error:
                if not (error.code == "store_unavailable" and self._store_may_fail):
                    raise
            self._counts["commands sent again after store_unavailable"] += not was_refused
            was_refused = True
            await asyncio.sleep(TICK_S)


def is_even(map: Map, nodes: int) -> bool:
    """Whether the map has at least `nodes` nodes, which share all the partitions evenly.

    The map of a broker that is not in a cluster has no nodes and no partitions, so it is even for `nodes=0`.
    """
    shares = [map.owners.count(rank) for rank in range(len(map.nodes))] or [0]
    return len(map.nodes) >= nodes and sum(shares) == len(map.owners) and max(shares) - min(shares) <= 1


def space_in(map: Map, partition: int, name: str) -> str:
    """Return the name of a space, starting with `name`, that hashes to the given partition."""
    names = (f"{name}-{number}" for number in count())
    return next(space for space in names if partition_of(space, len(map.owners) or 1) == partition)


def spaces_on(map: Map, name: str) -> tuple[str, ...]:
    """Return the names of a few spaces on each node, each in a partition of its own.

    Consecutive names are on different nodes. Without a cluster, the only space is `name`.
    """
    spaces_by_node = []
    for rank in range(len(map.nodes)):
        partitions = [partition for partition, owner in enumerate(map.owners) if owner == rank]
        spaces_by_node.append([space_in(map, each, name) for each in partitions[:SPACES_PER_NODE]])
    interleaved = tuple(space for spaces in zip_longest(*spaces_by_node) for space in spaces if space)
    return interleaved or (name,)
