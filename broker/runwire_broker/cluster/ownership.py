"""Which spaces a broker serves: all of them if it is alone, and those of its partitions if it is a node."""

from typing import Protocol

from runwire_actors.records.store import Store
from runwire_protocol.limits import KIB
from runwire_protocol.nodes.partitions import Map

PROBE_BYTES = 64 * KIB
"""The size of the trial write that shows whether the store works again."""


class Reassigned(Exception):
    """Raised to end a term because the node should now hold other partitions than it does."""


class Ownership(Protocol):
    """Tells a broker which spaces it may serve, and for how long.

    A *term* is a time in which those spaces stay the same and no commit fails. Each term has its own runtime.
    """

    map: Map

    @property
    def has_lease(self) -> bool:
        """Whether the broker may serve anything now. False once its lease has run out."""

    def owns(self, space: str) -> bool:
        """Whether this broker serves the space in the present term."""

    async def begin_term(self) -> None:
        """Begin a term, or raise `StoreError`. No commit of an earlier term can land after this returns."""

    async def keep_term(self) -> None:
        """Do whatever keeps the term going, and raise `Reassigned` or `StoreError` when it must end."""


class SoleOwnership:
    """The ownership of a broker that is not in a cluster. It serves every space, and needs no lease."""

    map = Map()
    has_lease = True

    def __init__(self, store: Store) -> None:
        self._store = store

    def owns(self, space: str) -> bool:
        return True

    async def begin_term(self) -> None:
        """Check that the store can be written, with a record that has already expired."""
        await self._store.commit([], [("", "probe", "", bytes(PROBE_BYTES), 0.0)])

    async def keep_term(self) -> None:
        pass
