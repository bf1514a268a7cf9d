"""What the actors need of a store: ordered records, grouped by space and owner, changed in one commit."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Protocol

from msgspec import Struct

from runwire_actors.records.keys import END as END
from runwire_actors.records.keys import ERASING as ERASING
from runwire_actors.records.keys import LEFT_OVER_OWNERS as LEFT_OVER_OWNERS
from runwire_actors.records.keys import LISTING as LISTING
from runwire_actors.records.keys import OUTBOX as OUTBOX
from runwire_actors.records.keys import QUEUES as QUEUES
from runwire_actors.records.keys import RECEIPTS as RECEIPTS
from runwire_actors.records.keys import RESTORED_KEY as RESTORED_KEY
from runwire_actors.records.keys import TIMERS as TIMERS
from runwire_actors.records.keys import UNFINISHED as UNFINISHED
from runwire_actors.records.keys import WORKSPACES as WORKSPACES
from runwire_protocol.limits import KIB

SMALL_BYTES = 64 * KIB
"""A store that has room for less is full. Any other takes a value of this size."""

DELETED = b"deleted"
"""The value of a run's mark in `ERASING`, if all of the run is to go. After an edit the mark is empty."""


class Put(Struct, frozen=True, gc=False):
    owner: str
    key: str
    value: bytes
    expires_at: float | None = None


class Erase(Struct, frozen=True, gc=False):
    """Remove an owner's records from `first` to `last`, both included."""

    owner: str
    first: str
    last: str

    @classmethod
    def one(cls, owner: str, key: str) -> "Erase":
        return cls(owner, key, key)

    @classmethod
    def under(cls, owner: str, prefix: str) -> "Erase":
        return cls(owner, prefix, prefix + END)


Change = Put | Erase
EraseRow = tuple[str, str, str, str]
"""Space, owner, first key, last key."""
PutRow = tuple[str, str, str, bytes, float | None]
"""Space, owner, key, value, expiry."""


class StoreError(Exception):
    """The store could not be read or written. It may work again later."""


class StoreFull(StoreError):
    """A commit failed because there was no room for it."""


class Reads(Protocol):
    async def get(self, space: str, owner: str, key: str) -> bytes | None: ...

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, bytes]]:
        """Up to `limit` keys and values from `first` to `last`, both included."""

    async def sizes(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, int]]:
        """As `scan`, with each value's length in its place."""


class Store(Reads, Protocol):
    @property
    def long_reads(self) -> Reads:
        """For reads that may take long, which the actors' own never wait for."""

    async def commit(self, erases: Sequence[EraseRow], puts: Sequence[PutRow]) -> None:
        """Apply the erases and then the puts, all or nothing, and return once they are on disk."""

    def free_bytes(self) -> float:
        """About how much more may be put, with room left for deleting. Infinite if it cannot tell."""

    async def compact(self) -> bool:
        """Drop any copies of erased records, and give up some of the room that they took. Is there more?"""

    async def space_bytes(self, space: str) -> int:
        """The length of a space's keys and values, but for receipts and deleted runs."""

    async def left_over(self) -> list[tuple[str, str, str, bytes]]:
        """The space, owner, key and value of every record of the `LEFT_OVER_OWNERS`, in order of key."""

    async def listed(self, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        """The space and key of the first listing records, from all spaces, whose keys lie between these."""

    async def expire(self, now: float) -> None:
        """Remove the records whose time is up."""


def first_bytes(sizes: list[tuple[str, int]], most: int) -> list[tuple[str, int]]:
    """The first of these records, up to and with the one that brings their size to `most`."""
    return sizes[: bisect_left([*accumulate(size for _, size in sizes)], most) + 1]
