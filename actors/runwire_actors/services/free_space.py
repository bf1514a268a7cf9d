"""How much room the store has left, so that what does not fit is refused before it fails a commit.

A failed commit drops every actor. So a value that is too large for the disk is refused beforehand, and only
its own request fails. A full store takes only queries and the commands marked `served_when_full`, such as a
delete or a stop, for which the store keeps room in reserve.
"""

import asyncio
import math

from runwire_actors.records.store import SMALL_BYTES, Store
from runwire_actors.services.journal import Journal
from runwire_protocol.errors import Failure
from runwire_protocol.logs import log

ASK_EVERY_S = 0.01
"""The store is asked for its free space again after this long, or once it has taken `SMALL_BYTES` more."""
WARY_S = 60
"""For this long after a commit fails for lack of room, at most half that commit's size counts as free."""
FULL_S = 5
"""Replaces `WARY_S` when half of the failed commit is under `SMALL_BYTES`, so the store counts as full."""

FULL = Failure(
    "store_unavailable",
    "The broker cannot write to its store, which is full. Delete runs, or make room on its disk.",
)


class FreeSpace:
    """An estimate of the store's free bytes.

    `earlier` is the last runtime's estimate. What it learned from a failed commit carries over.
    """

    def __init__(self, store: Store, journal: Journal, earlier: "FreeSpace | None") -> None:
        self._store = store
        self._journal = journal
        self._now = asyncio.get_running_loop().time
        self._free_bytes = math.inf
        self._ask_again_at = -math.inf
        self._ask_again_at_bytes = 0
        self._ceiling_bytes: int = earlier._ceiling_bytes if earlier else 0
        """After a failed commit, the most that is taken to be free."""
        self._ceiling_until: float = earlier._ceiling_until if earlier else -math.inf
        self._is_full: bool = earlier._is_full if earlier else False

    def free_bytes(self) -> float:
        """How many more bytes may be written, beyond those that are on their way to the disk."""
        self._ask_store_if_due()
        return self._free_bytes - self._journal.unstored_bytes

    @property
    def is_full(self) -> bool:
        self._ask_store_if_due()
        return self._is_full

    def learn_from_failure(self) -> None:
        """Lower the estimate after a commit has failed for lack of room. PostgreSQL gives no other sign."""
        self._ceiling_bytes = self._journal.committing_bytes // 2
        self._ceiling_until = self._now() + (FULL_S if self._ceiling_bytes < SMALL_BYTES else WARY_S)

    def _ask_store_if_due(self) -> None:
        now = self._now()
        if now <= self._ask_again_at and self._journal.stored_bytes < self._ask_again_at_bytes:
            return
        self._ask_again_at = now + ASK_EVERY_S
        self._ask_again_at_bytes = self._journal.stored_bytes + SMALL_BYTES
        self._free_bytes = self._store.free_bytes()
        if now < self._ceiling_until:
            self._free_bytes = min(self._free_bytes, self._ceiling_bytes)
        was_full = self._is_full
        self._is_full = self._free_bytes < SMALL_BYTES
        if self._is_full and not was_full:
            log.error("store_unavailable", cause="it is full, and takes only deletes")
        elif was_full and not self._is_full:
            log.info("store_available")
