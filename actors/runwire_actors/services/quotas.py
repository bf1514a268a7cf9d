"""`max_space_bytes`: how much each space has stored.

Counting exactly would cost every commit a look at the rows that it replaces. So a space is measured once,
and all that it writes afterwards is added. That errs upward, so it is measured again before a refusal.
"""

import asyncio
from collections import OrderedDict

from runwire_actors.records.store import Store
from runwire_actors.services.journal import Journal
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

SPACES_KEPT = 10_000


class StoredBytes:
    def __init__(self) -> None:
        self.measured: int | None = None
        self.written = 0
        self.changed = False
        self.measuring = asyncio.Lock()

    @property
    def size(self) -> int:
        return (self.measured or 0) + self.written


class StorageQuotas:
    def __init__(self, most_bytes: int, journal: Journal, store: Store) -> None:
        self._most, self._journal, self._store = most_bytes, journal, store
        self._usages: OrderedDict[str, StoredBytes] = OrderedDict()
        if most_bytes:
            journal.on_write = self._count

    def _count(self, space: str, size: int) -> None:
        if usage := self._usages.get(space):
            usage.written += size
            usage.changed = True

    async def check(self, space: str, times: int = 1) -> None:
        """Refuse to add to a space that is past its quota, or so many `times` its quota."""
        if not (most := times * self._most):
            return
        usage = self._usages.setdefault(space, StoredBytes())
        self._usages.move_to_end(space)
        if len(self._usages) > SPACES_KEPT:
            self._usages.popitem(last=False)
        async with usage.measuring:
            if usage.measured is None or (usage.changed and usage.size >= most):
                await self._measure(space, usage)
        if usage.size >= most:
            log.warning("quota_reached", space=space, bytes=usage.size)
            raise RunwireError(
                "limit_reached",
                f"This space holds {usage.size:,} bytes, and max_space_bytes is {self._most:,}. "
                "Delete runs, or close tabs.",
            )

    async def _measure(self, space: str, usage: StoredBytes) -> None:
        usage.measured, usage.written, usage.changed = None, 0, False
        await self._journal.latest.wait()
        usage.measured = await self._store.space_bytes(space)
