"""The append log: how one commit adds to a thousand records by writing one row.

A commit has a delta or two for each streaming message, and a row for each would be most of the store's work.
So a store writes all of a commit's appends as one row of its *append log*, and leaves their records alone.
Every second the log is *merged*: each record gets all that it is owed in one write, and the log is
emptied. Until then, whoever reads such a record must add what the log has for it.

An append to a record that has been erased is dropped by the merge. So an erase need not look at the log, as
long as the record's key is never used again. And a merge may have been cut short by a crash, so a run that
wakes starts a new record, and never appends to an old one.
"""

from collections.abc import Iterable

from runwire_actors.records.store import AppendRow


class AppendLog:
    """A copy in memory of a store's append log, with each record's appends joined into one."""

    def __init__(self, appends: Iterable[AppendRow] = ()) -> None:
        self._joined: dict[tuple[str, str, str], tuple[int, bytearray]] = {}
        """The offset of the first append and the bytes of them all, by space, owner and key."""
        self.size_bytes = 0
        self.add(appends)

    def add(self, appends: Iterable[AppendRow]) -> None:
        for space, owner, key, offset, more in appends:
            if known := self._joined.get((space, owner, key)):
                known[1].extend(more)
            else:
                self._joined[space, owner, key] = offset, bytearray(more)
            self.size_bytes += len(more)

    def joined(self) -> list[AppendRow]:
        """One append for each record, as a merge takes them."""
        return [(*record, offset, bytes(more)) for record, (offset, more) in self._joined.items()]

    def whole(self, space: str, owner: str, key: str, value: bytes) -> bytes:
        """A record's value with its appends. The value may have been read before or after their merge."""
        offset, more = self._joined.get((space, owner, key), (0, b""))
        return value + more if len(value) == offset else value
