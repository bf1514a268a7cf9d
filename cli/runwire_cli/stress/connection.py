"""The users' connection. It waits without end, and knows which spaces are on which node."""

import asyncio
import math
from collections import Counter
from itertools import count, zip_longest
from typing import Any, TypeVar

from runwire.transport.connection import COMMAND_ID, TICK_S, Connection
from runwire_protocol.commands import Request
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import new_id
from runwire_protocol.nodes.partitions import Map, partition_of

R = TypeVar("R")

SPACES_PER_NODE = 4


class Insistent(Connection):
    """A command that got `store_unavailable` may have been stored or not. Sent again under the same id
    until it is acknowledged, it must have happened exactly once, so the judge need allow for nothing.
    """

    def __init__(self, url: str, counts: Counter[str], *, store_may_fail: bool) -> None:
        super().__init__(url, math.inf)
        self._counts, self._store_may_fail = counts, store_may_fail

    async def request(self, space: str, request: Request[R], **options: Any) -> R:
        token = COMMAND_ID.set(new_id())
        try:
            refused = False
            while True:
                try:
                    return await super().request(space, request, **options)
                except RunwireError as error:
                    if not (error.code == "store_unavailable" and self._store_may_fail):
                        raise
                self._counts["commands sent again after store_unavailable"] += not refused
                refused = True
                await asyncio.sleep(TICK_S)
        finally:
            COMMAND_ID.reset(token)


def is_even(map: Map, nodes: int) -> bool:
    """Whether at least so many nodes share all the partitions evenly. A broker that is alone has none."""
    shares = [map.owners.count(rank) for rank in range(len(map.nodes))] or [0]
    return len(map.nodes) >= nodes and sum(shares) == len(map.owners) and max(shares) - min(shares) <= 1


def space_in(map: Map, partition: int, name: str) -> str:
    names = (f"{name}-{number}" for number in count())
    return next(space for space in names if partition_of(space, len(map.owners) or 1) == partition)


def spaces_on(map: Map, name: str) -> tuple[str, ...]:
    """Some spaces on each node, in partitions of their own. Neighbours are on different nodes."""
    shares = [
        [
            space_in(map, each, name)
            for each in [p for p, owner in enumerate(map.owners) if owner == rank][:SPACES_PER_NODE]
        ]
        for rank in range(len(map.nodes))
    ]
    return tuple(space for turn in zip_longest(*shares) for space in turn if space) or (name,)
