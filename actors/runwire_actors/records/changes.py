"""The stored values of the change log. The order of their fields is the stored format."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_protocol.changes import LogEntry
from runwire_protocol.wire import decoder

POSITIONS_PER_S = 1_000_000
"""A position is about the Unix time in microseconds, so that the order of keys is also that of expiry."""


class LoggedEntries(Struct, frozen=True, array_like=True):
    """A few entries of one step. Their positions count up to the one in the record's key."""

    epoch: str
    """A random value that is new in each term, so that an id never comes again, also after a restore."""
    entries: Sequence[LogEntry]


class ConsumerCursor(Struct, array_like=True):
    """How far a consumer has got in one space. Without this record, it starts at the oldest entry."""

    acked: int = 0
    missed: int = 0
    """The last position that expired before it was acknowledged. While it is above `acked`, a gap is owed."""
    holder: str = ""
    """The reader that has been given entries after `acked`, if any has."""
    lapses_at: float = 0
    """The Unix time at which the holder's lease ends, if a term has begun since it was last heard."""


def entries_in(space: str, key: str, value: bytes) -> Iterator[LogEntry]:
    """Decode a record of the log, and give each entry its space, its id and its position."""
    record = decoder(LoggedEntries).decode(value)
    first = keys.number_in(key) - len(record.entries) + 1
    for position, entry in enumerate(record.entries, first):
        yield replace(entry, space=space, id=f"{record.epoch}-{position}", position=position)
