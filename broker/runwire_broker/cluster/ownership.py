"""Which spaces a broker serves: all of them if it is alone, and its partitions if it is a node."""

from typing import Protocol

from runwire_actors.records.store import Store
from runwire_protocol.limits import KIB
from runwire_protocol.nodes.partitions import Map

PROBE_BYTES = 64 * KIB


class Reassigned(Exception):
    """The node should serve other partitions than it does."""


class Ownership(Protocol):
    """A *term* is a time in which the spaces stay the same and no commit fails. Each has one runtime."""

    map: Map

    @property
    def holds(self) -> bool:
        """False once a lease has run out."""

    def owns(self, space: str) -> bool: ...

    async def begin(self) -> None:
        """Begin a term, or raise `StoreError`. No commit of an earlier term can land after this."""

    async def keep(self) -> None:
        """Keep the term going, and raise when it must end."""


class Alone:
    map, holds = Map(), True

    def __init__(self, store: Store) -> None:
        self._store = store

    def owns(self, space: str) -> bool:
        return True

    async def begin(self) -> None:
        await self._store.commit([], [("", "probe", "", bytes(PROBE_BYTES), 0.0)])

    async def keep(self) -> None:
        pass
