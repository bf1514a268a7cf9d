"""What the actors need of a store: ordered records, grouped by space and owner, changed in one commit."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

END = "\x7f"
"""Sorts after every key. Keys are ASCII."""

OUTBOX = "outbox"
UNFINISHED = "unfinished"
LISTING = "listing"
QUEUES = "queues"
RECEIPTS = "receipts"
WORKSPACES = "workspaces"

RESTORED_KEY = "0" * 16
"""In a space's outbox, it says that what is left over there comes from a backup, and must not go on."""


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


class Store(Protocol):
    async def commit(self, erases: Sequence[EraseRow], puts: Sequence[PutRow]) -> None:
        """Apply the erases and then the puts, all or nothing, and return once they are on disk."""

    async def get(self, space: str, owner: str, key: str) -> bytes | None: ...

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, bytes]]:
        """Up to `limit` keys and values from `first` to `last`, both included."""

    async def left_over(self) -> list[tuple[str, str, str, bytes]]:
        """The space, owner, key and value of every outbox and unfinished record, in order of key."""

    async def listed(self, after: str, before: str, *, limit: int) -> list[tuple[str, str]]:
        """The space and key of the first listing records, from all spaces, whose keys lie between these."""

    async def expire(self, now: float) -> None:
        """Remove the records whose time is up."""
