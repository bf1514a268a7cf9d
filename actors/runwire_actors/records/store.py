"""The interface of a store: records in order of key, grouped by space and owner, and changed in commits."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Protocol

from msgspec import Struct

from runwire_actors.records.keys import END
from runwire_protocol.limits import KIB

SMALL_BYTES = 64 * KIB
"""A store with less room than this counts as full. A value this small is not checked against the room."""

DELETED = b"deleted"
"""The value of a run's mark in `keys.LONG_WORK` if the whole run is to go. Any other mark is empty."""


class Put(Struct, frozen=True, gc=False):
    """A change that writes one record. With `expires_at`, in Unix seconds, the record is removed then."""

    owner: str
    key: str
    value: bytes
    expires_at: float | None = None


class Erase(Struct, frozen=True, gc=False):
    """A change that removes an owner's records from the key `first` to the key `last`, both included."""

    owner: str
    first: str
    last: str

    @classmethod
    def one(cls, owner: str, key: str) -> "Erase":
        return cls(owner, key, key)

    @classmethod
    def under(cls, owner: str, prefix: str) -> "Erase":
        """The change that removes every record of the owner whose key starts with `prefix`."""
        return cls(owner, prefix, prefix + END)


class Append(Struct, frozen=True, gc=False):
    """A change that adds bytes to a record that is `offset` bytes long. See `appends.py`."""

    owner: str
    key: str
    offset: int
    more: bytes


Change = Put | Erase | Append
EraseRow = tuple[str, str, str, str]
"""An `Erase` as a commit takes it: space, owner, first key, last key."""
PutRow = tuple[str, str, str, bytes, float | None]
"""A `Put` as a commit takes it: space, owner, key, value, time of expiry."""
AppendRow = tuple[str, str, str, int, bytes]
"""An `Append` as a commit takes it: space, owner, key, offset, bytes."""


class StoreError(Exception):
    """The store could not be read or written. It may work again later."""


class StoreFull(StoreError):
    """A commit failed because the store had no room for it."""


class Reads(Protocol):
    """The ways to read one owner's committed records."""

    async def get(self, space: str, owner: str, key: str) -> bytes | None: ...

    async def get_many(self, space: str, owner: str, keys: Sequence[str]) -> list[bytes | None]:
        """Do as `get` does for each key, with as few round trips as the store needs."""

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, bytes]]:
        """Read up to `limit` keys and values, from the key `first` to the key `last`, both included."""

    async def sizes(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, int]]:
        """Read the same records as `scan`, but give each value's length in place of the value."""


class Store(Reads, Protocol):
    """All that the actors need of SQLite or PostgreSQL."""

    @property
    def long_reads(self) -> Reads:
        """A second way to read, for reads that may take long. The actors' own reads never wait for it."""

    async def commit(
        self, erases: Sequence[EraseRow], puts: Sequence[PutRow], appends: Sequence[AppendRow] = ()
    ) -> None:
        """Apply the erases and then the puts, and log the appends: all or nothing, and on disk on return."""

    async def logged_appends(self) -> list[AppendRow]:
        """Read the append log, oldest first. No other read includes what it holds."""

    async def merge_appends(self, appends: Sequence[AppendRow]) -> None:
        """Add each append to its record, if that still ends at its offset, and then empty the log."""

    def free_bytes(self) -> float:
        """Estimate how much more may be put, with room left for deleting. Infinite if that is unknown."""

    async def compact(self) -> bool:
        """Clear erased data from the store's files, and shrink them a little. True if more can be freed."""

    async def space_bytes(self, space: str) -> int:
        """Add up the lengths of a space's keys and values, but not of deleted runs or `UNCOUNTED_OWNERS`."""

    async def left_over(self) -> list[tuple[str, str, str, bytes]]:
        """Read the space, owner, key and value of every record of `keys.LEFT_OVER_OWNERS`, in key order."""

    async def oldest(self, owner: str, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        """Read the space and key of the first records between two keys, from all of this broker's spaces.

        `owner` is `keys.LISTING` or `keys.CHANGES`, whose keys sort by time.
        """

    async def last_logged(self) -> str | None:
        """Read the highest key that `keys.CHANGES` has in any space."""

    async def spaces(
        self, owners: Sequence[str], after: str, *, limit: int, only_own: bool = False
    ) -> list[str]:
        """Read the next names of the spaces in which any of `owners` has a record. No other read waits.

        With `only_own`, those that other nodes serve are left out.
        """

    async def unindexed(self, *, limit: int) -> list[tuple[str, str]]:
        """Read the space and key of any `limit` of the `keys.UNINDEXED` records, from all spaces."""

    async def candidates(
        self, space: str, terms: Sequence[str], owners: Sequence[str], before: str, *, limit: int
    ) -> list[str]:
        """Find the `words/` records that have all the terms. If there are `owners`, find only theirs.

        Each is given as `<time>|<owner>|<key>`. These come in falling order, and all are below `before`.
        No other read waits for this one.
        """

    async def expire(self, now: float) -> None:
        """Remove the records whose `expires_at` has passed."""


def first_bytes(sizes: list[tuple[str, int]], most: int) -> list[tuple[str, int]]:
    """The first entries of `sizes`, up to and including the one at which their sum reaches `most` bytes."""
    running_totals = list(accumulate(size for _, size in sizes))
    return sizes[: bisect_left(running_totals, most) + 1]
