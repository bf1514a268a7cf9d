"""Group commit: one synced write covers every change that is ready, and outputs wait for it."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from runwire_actors.records.store import Change, EraseRow, Put, PutRow, Store
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log
from runwire_protocol.nodes.status import Histogram

FULL_CHANGES = 512
FULL_BYTES = 4 * MIB


class Batch:
    def __init__(self) -> None:
        self.committed = False
        self.changes = self.size = 0
        self.erases: list[EraseRow] = []
        self.puts: dict[tuple[str, str], dict[str, PutRow]] = {}
        self.outputs: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def add(self, space: str, change: Change) -> None:
        """A store applies erases before puts, so an erase also takes out this batch's earlier puts."""
        owned = self.puts.setdefault((space, change.owner), {})
        if isinstance(change, Put):
            owned[change.key] = (space, change.owner, change.key, change.value, change.expires_at)
            self.size += len(change.key) + len(change.value)
            return
        first, last = change.first, change.last
        self.erases.append((space, change.owner, first, last))
        for key in [first] if first == last else [key for key in owned if first <= key <= last]:
            owned.pop(key, None)

    def then(self, output: Callable[..., None], *arguments: Any) -> None:
        """Call `output` once this batch is on disk. If its commit fails, that is never."""
        if self.committed:
            output(*arguments)
        else:
            self.outputs.append((output, arguments))

    async def wait(self) -> None:
        if not self.committed:
            done = asyncio.Event()
            self.then(done.set)
            await done.wait()


class Journal:
    """While a full batch waits for the disk, `hold` stops the actors. Otherwise one busy space could make
    commits ever longer, and every other space would wait for them.
    """

    def __init__(self, store: Store, hold: Callable[[bool], None], times: Histogram) -> None:
        self._store, self._hold, self._times = store, hold, times
        self._now = asyncio.get_running_loop().time
        self._began_at: float | None = None
        self._open: Batch | None = None
        self._work = asyncio.Event()
        self.committing_bytes = 0
        self.on_write: Callable[[str, int], None] | None = None
        """Told of each write's space and size."""
        self.latest = Batch()
        """The batch that holds the newest change."""
        self.latest.committed = True

    @property
    def waited_s(self) -> float:
        """How long the commit that is under way has taken."""
        return 0.0 if self._began_at is None else self._now() - self._began_at

    @property
    def unstored_bytes(self) -> int:
        return self.committing_bytes + (self._open.size if self._open else 0)

    @property
    def queued(self) -> int:
        """The changes that wait for the next commit."""
        return self._open.changes if self._open else 0

    def write(self, space: str, changes: Sequence[Change]) -> Batch:
        if self._open is None:
            self.latest = self._open = Batch()
            self._work.set()
        batch, size_before = self._open, self._open.size
        for change in changes:
            batch.add(space, change)
        batch.changes += len(changes)
        if self.on_write:
            self.on_write(space, batch.size - size_before)
        if batch.changes >= FULL_CHANGES or batch.size >= FULL_BYTES:
            self._hold(True)
        return batch

    async def run(self) -> None:
        """Commit batch after batch, until a commit raises."""
        while True:
            await self._work.wait()
            self._work.clear()
            batch, self._open = self._open, None
            assert batch
            self._hold(False)
            self._began_at, self.committing_bytes = self._now(), batch.size
            await self._store.commit(
                batch.erases, [row for rows in batch.puts.values() for row in rows.values()]
            )
            self._times.observe(self._now() - self._began_at)
            self._began_at, self.committing_bytes = None, 0
            batch.erases, batch.puts = [], {}
            for output, arguments in batch.outputs:  # it may grow meanwhile, which keeps the order
                try:
                    output(*arguments)
                except Exception:
                    log.exception("output_failed")
            batch.committed, batch.outputs = True, []
