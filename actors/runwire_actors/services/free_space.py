"""How much room the store has left, so that what does not fit is refused before it fails a commit.

A failed commit drops every actor. So a value that is too large for the disk gets an error of its own, and
on a full disk only deleting goes on, in room that the store has kept for it.
"""

import asyncio
import math

from runwire_actors.records.store import SMALL_BYTES, Store
from runwire_actors.services.journal import Journal
from runwire_protocol.errors import Failure
from runwire_protocol.logs import log

ASK_EVERY_S = 0.01
WARY_S = 60
"""For this long after a commit has found no room, the store is taken to have room for half of it."""
FULL_S = 5
"""But if that makes it full, it is tried again after this long."""

FULL = Failure(
    "store_unavailable",
    "The broker cannot write to its store, which is full. Delete runs, or make room on its disk.",
)


class FreeSpace:
    def __init__(self, store: Store, journal: Journal, earlier: "FreeSpace | None") -> None:
        self._store, self._journal = store, journal
        self._now = asyncio.get_running_loop().time
        self._free, self._asked_at = math.inf, -math.inf
        self._ceiling: tuple[int, float] = earlier._ceiling if earlier else (0, -math.inf)
        """The most that is taken to be free, and until when."""
        self._was_full: bool = earlier._was_full if earlier else False

    def free_bytes(self) -> float:
        if (now := self._now()) > self._asked_at + ASK_EVERY_S:
            ceiling, until = self._ceiling
            self._free, self._asked_at = self._store.free_bytes(), now
            self._free = min(self._free, ceiling) if now < until else self._free
            self._log_change(self._free < SMALL_BYTES)
        return self._free - self._journal.unstored_bytes

    @property
    def is_full(self) -> bool:
        self.free_bytes()
        return self._was_full

    def learn_from_failure(self) -> None:
        """The commit under way found no room. PostgreSQL gives no other sign of how much it has."""
        most = self._journal.committing_bytes // 2
        self._ceiling = most, self._now() + (FULL_S if most < SMALL_BYTES else WARY_S)

    def _log_change(self, is_full: bool) -> None:
        if is_full and not self._was_full:
            log.error("store_unavailable", cause="it is full, and takes only deletes")
        elif self._was_full and not is_full:
            log.info("store_available")
        self._was_full = is_full
