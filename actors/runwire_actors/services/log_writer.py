"""Giving the entries of the change log their positions, and storing them with their cause."""

from collections.abc import Callable, Sequence

from runwire_actors.records import keys
from runwire_actors.records.changes import POSITIONS_PER_S, LoggedEntries
from runwire_actors.records.store import Put, Store
from runwire_actors.services.journal import Batch, Journal
from runwire_protocol.changes import LogEntry
from runwire_protocol.ids import new_id
from runwire_protocol.wire import pack

ENTRIES_PER_RECORD = 16
"""A step with more entries has several records, so that a number of records bounds a reply."""


class LogWriter:
    """Writes the log of all of a broker's spaces. They share one counter, so none has one to load."""

    def __init__(
        self, journal: Journal, on_stored: Callable[[str, int, int], None], *, enabled: bool
    ) -> None:
        self._journal = journal
        self._on_stored = on_stored
        """Called with the space and the first and last position of a step's entries, after the commit."""
        self._enabled = enabled
        self._epoch = new_id()
        self._last_position = 0

    async def open(self, store: Store) -> None:
        """Go on from the last stored position, which a broker with a faster clock may have given."""
        self._last_position = keys.number_in(await store.last_logged() or "0")

    def write(self, space: str, entries: Sequence[LogEntry]) -> Batch:
        """Add a step's entries to the commit that is open, which is the one that has the step's changes."""
        if not self._enabled:
            return self._journal.latest
        first = max(self._last_position + 1, int(entries[0].at * POSITIONS_PER_S))
        puts = []
        for start in range(0, len(entries), ENTRIES_PER_RECORD):
            some = entries[start : start + ENTRIES_PER_RECORD]
            self._last_position = first + start + len(some) - 1
            puts.append(
                Put(keys.CHANGES, keys.logged(self._last_position), pack(LoggedEntries(self._epoch, some)))
            )
        batch = self._journal.write(space, puts)
        batch.then(self._on_stored, space, first, self._last_position)
        return batch
