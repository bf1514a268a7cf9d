"""What a node knows of one consumer: the spaces in which it is behind, and which reader holds each.

    ... acknowledged ... | ... with the holder ... | ... unread ... |
                       acked                      sent             last

A space that has nothing after `acked` takes no memory. Only the cursor is stored, so a new term, like a
reader that is lost, goes back to `acked`. That is why an entry may come twice, and is never left out.
"""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2s
from typing import NamedTuple

from msgspec import Struct, field

from runwire_actors.records.changes import POSITIONS_PER_S, ConsumerCursor
from runwire_actors.rules.decision import Now
from runwire_protocol.admin_commands import ReadChanges
from runwire_protocol.changes import LogEntry
from runwire_protocol.nodes.status import ConsumerLag


class Backlog(Struct):
    """A consumer's place in one space that has entries which it has not acknowledged. All are positions."""

    cursor: ConsumerCursor
    oldest: int
    """About where the unacknowledged entries begin, for the metrics."""
    last: int
    sent: int
    given: int | None = None
    """The last entry that the holder was given. It may have that in hand even after a rewind."""


class ReaderLease(Struct):
    """One process's use of a consumer's name."""

    expires_at: float = 0
    """The uptime at which its lease runs out."""
    mark: str | None = None
    """The mark of its latest request's reply."""
    spaces: set[str] = field(default_factory=set)


class LogRead(NamedTuple):
    """The first entries that the store had of a space, between two positions."""

    space: str
    after: int
    through: int
    entries: list[LogEntry]


class Consumer:
    """The rules of one consumer. `save` stores a space's cursor, or erases it if given None."""

    def __init__(self, name: str, save: Callable[[str, ConsumerCursor | None], None]) -> None:
        self.name = name
        self._save = save
        self.backlogs: dict[str, Backlog] = {}
        self.readers: dict[str, ReaderLease] = {}
        self._unread: dict[str, None] = {}
        """The spaces that have something after `sent`. The first goes next."""
        self.has_news = asyncio.Event()

    def lag(self, now: float) -> ConsumerLag:
        oldest = min((backlog.oldest for backlog in self.backlogs.values()), default=None)
        return ConsumerLag(max(0, now - oldest / POSITIONS_PER_S) if oldest else 0, len(self.backlogs))

    # What is in the log

    def resume(self, space: str, cursor: ConsumerCursor, oldest: int, last: int) -> None:
        """Take up a stored cursor. Its holder may still be at work, so the caller must give that a lease."""
        self.backlogs[space] = Backlog(cursor, oldest, last, cursor.acked)
        if cursor.holder:
            self.readers.setdefault(cursor.holder, ReaderLease()).spaces.add(space)
        self._offer(space)

    def grant_leases(self, now: Now, lease_s: float) -> None:
        """Give the stored holders one lease in which to come back, however many terms begin meanwhile."""
        for reader in self.readers.values():
            for space in reader.spaces:
                cursor = self.backlogs[space].cursor
                cursor.lapses_at = min(cursor.lapses_at or math.inf, now.wall + lease_s)
                reader.expires_at = max(reader.expires_at, now.up + cursor.lapses_at - now.wall)
                self._save(space, cursor)

    def note_stored(self, space: str, first: int, last: int) -> None:
        if space not in self.backlogs:
            self.backlogs[space] = Backlog(ConsumerCursor(first - 1), first, last, first - 1)
        backlog = self.backlogs[space]
        backlog.last = max(backlog.last, last)
        if space not in self._unread:  # else readers know of it, and a commit need not wake them
            self._offer(space)

    def note_expired(self, space: str, position: int) -> None:
        """Note that a space's entries through `position` are being erased."""
        if backlog := self.backlogs.get(space):
            if position > backlog.cursor.acked:
                backlog.cursor.missed = position
            self._save(space, backlog.cursor)

    # What readers do

    def renew(self, id: str, after: str, mark: str, lease_until: float) -> bool:
        """Renew a reader's lease, and return whether it got the last reply. If not, its spaces start over."""
        reader = self.readers.setdefault(id, ReaderLease())
        continues = reader.mark == after
        reader.mark, reader.expires_at = mark, lease_until
        if not continues:
            for space in list(reader.spaces):
                self._rewind(space)
                self._hold(space, id)
        return continues

    def drop_readers(self, ids: Iterable[str]) -> None:
        """Free the spaces of readers that have left, or whose leases have run out."""
        for id in self.readers.keys() & ids:
            for space in self.readers.pop(id).spaces:
                self._rewind(space)
                self.backlogs[space].given = None
                self._hold(space, "")

    def due_to(self, request: ReadChanges) -> Iterator[str]:
        """The spaces that have something for a reader now."""
        return (space for space in self._unread if self._may_give(self.backlogs[space], request))

    def give(self, request: ReadChanges, read: LogRead) -> list[LogEntry]:
        """Choose what a reader gets of the entries that were read for it, and make it the space's holder."""
        space = read.space
        backlog = self.backlogs.get(space)
        if not backlog or backlog.sent != read.after or not self._may_give(backlog, request):
            return []  # the space has changed during the read
        missed = backlog.cursor.missed
        fresh = [_gap(space, missed)] if missed > backlog.sent else []
        fresh += [entry for entry in read.entries if entry.position > max(missed, backlog.sent)]
        wanted = fresh if request.kinds is None else [e for e in fresh if e.kind in (*request.kinds, "gap")]
        backlog.sent = fresh[-1].position if fresh else read.through
        backlog.given = max(backlog.given or 0, wanted[-1].position if wanted else 0)
        self._unread.pop(space, None)
        self._offer(space)
        if wanted and not backlog.cursor.holder:
            self._hold(space, request.reader)
        elif backlog.given <= backlog.cursor.acked:
            self.ack(request.reader, space, backlog.sent)
        return wanted

    def ack(self, reader: str, space: str, position: int) -> None:
        """Move a cursor. Once the holder has acknowledged all that it was given, the space is free.

        A former holder moves nothing while another has the space, since that one is at work on these entries.
        """
        backlog = self.backlogs.get(space)
        if not backlog or not backlog.cursor.acked < position <= backlog.last:
            return
        if backlog.cursor.holder not in ("", reader):
            return
        is_done = position == backlog.last or (backlog.given is not None and position >= backlog.given)
        backlog.sent = max(backlog.sent, position)
        backlog.oldest = backlog.cursor.acked = backlog.sent if is_done else position
        if is_done:
            backlog.given = None
        self._hold(space, "" if is_done else backlog.cursor.holder)
        self._offer(space)
        if backlog.cursor.acked == backlog.last:
            del self.backlogs[space]
            if backlog.cursor.missed == backlog.last:  # no entry is left whose expiry would erase the cursor
                self._save(space, None)

    @staticmethod
    def _may_give(backlog: Backlog, request: ReadChanges) -> bool:
        is_waiting = request.paced and backlog.given is not None and backlog.given <= backlog.sent
        return backlog.cursor.holder in ("", request.reader) and not is_waiting

    def _hold(self, space: str, holder: str) -> None:
        cursor = self.backlogs[space].cursor
        if cursor.holder in self.readers:
            self.readers[cursor.holder].spaces.discard(space)
        if holder:
            self.readers[holder].spaces.add(space)
        cursor.lapses_at = 0
        cursor.holder = holder
        self._save(space, cursor)

    def _rewind(self, space: str) -> None:
        backlog = self.backlogs[space]
        backlog.sent = backlog.cursor.acked
        self._offer(space)

    def _offer(self, space: str) -> None:
        backlog = self.backlogs[space]
        if backlog.sent < backlog.last:
            self._unread[space] = None
            self.has_news.set()
        else:
            self._unread.pop(space, None)


def _gap(space: str, position: int) -> LogEntry:
    id = f"{blake2s(space.encode(), digest_size=8).hexdigest()}-{position}"
    return LogEntry("gap", position / POSITIONS_PER_S, space=space, id=id, position=position)
