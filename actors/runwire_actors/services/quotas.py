"""The setting `max_space_bytes`: counting what each space has stored, and refusing to add more.

Counting exactly would cost every commit a look at the rows that it replaces. So a space is measured once, and
the size of all that it writes afterwards is added. That sum can only be too high, so the space is measured
again before anything is refused.
"""

import asyncio
from collections import OrderedDict

from runwire_actors.records.store import Store
from runwire_actors.services.journal import Journal
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

SPACES_KEPT = 10_000
"""Sizes are remembered for this many of the spaces that were last checked."""


class StoredBytes:
    """An upper bound on one space's size: its last measurement, and what it has written since."""

    def __init__(self) -> None:
        self.measured: int | None = None
        self.written = 0
        self.changed = False
        """Whether the space has been written to since it was measured, also if only to erase."""
        self.measuring = asyncio.Lock()

    @property
    def size(self) -> int:
        return (self.measured or 0) + self.written


class StorageQuotas:
    """Refuses additions to a space that has reached `max_space_bytes`. With a limit of 0 it does nothing."""

    def __init__(self, max_bytes: int, journal: Journal, store: Store) -> None:
        self._max_bytes = max_bytes
        self._journal = journal
        self._store = store
        self._sizes: OrderedDict[str, StoredBytes] = OrderedDict()
        if max_bytes:
            journal.on_write = self._count

    def _count(self, space: str, size: int) -> None:
        if stored := self._sizes.get(space):
            stored.written += size
            stored.changed = True

    async def check(self, space: str, times: int = 1) -> None:
        """Raise `limit_reached` if the space holds at least `times` its quota."""
        limit = times * self._max_bytes
        if not limit:
            return
        stored = self._sizes.setdefault(space, StoredBytes())
        self._sizes.move_to_end(space)
        if len(self._sizes) > SPACES_KEPT:
            self._sizes.popitem(last=False)
        async with stored.measuring:
            if stored.measured is None or (stored.changed and stored.size >= limit):
                await self._measure(space, stored)
        if stored.size >= limit:
            log.warning("quota_reached", space=space, bytes=stored.size)
            raise RunwireError(
                "limit_reached",
                f"This space holds {stored.size:,} bytes, and max_space_bytes is {self._max_bytes:,}. "
                "Delete runs, or close tabs.",
            )

    async def _measure(self, space: str, stored: StoredBytes) -> None:
        stored.measured = None
        stored.written = 0
        stored.changed = False
        await self._journal.latest.wait()
        stored.measured = await self._store.space_bytes(space)
