"""The journal: it gathers all actors' changes into commits, and holds back their outputs until then.

A synced write takes about as long for a thousand changes as for one. So actors do not write to the store
themselves. Each adds its changes to the open *batch* and goes on with its next message. The journal commits
one batch at a time, and the next batch fills while it does. This is called group commit.

An actor's memory is therefore ahead of the disk, and nobody may learn what a crash could still undo. So an
actor hands every output (a reply, a broadcast, a job for a worker) to `Batch.then`, which releases it once
the batch is on disk. If a commit fails, its outputs are never released, and all actors are dropped.

Between commits, the journal also merges the store's append log, which `records/appends.py` explains.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from runwire_actors.records.appends import AppendLog
from runwire_actors.records.store import Append, AppendRow, Change, EraseRow, Put, PutRow, Store
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log
from runwire_protocol.nodes.status import Histogram

FULL_CHANGES = 512
FULL_BYTES = 4 * MIB
"""A batch is full when it has this many puts and erases, or this many bytes."""
MERGE_AFTER_S = 1
MERGE_AFTER_BYTES = 2 * MIB
"""The append log is merged when its oldest append is this old, or when its appends are this large."""


class Batch:
    """The changes that go into one commit, and the outputs that wait for that commit."""

    def __init__(self) -> None:
        self.committed = False
        self.changes = 0
        self.size = 0
        self.erases: list[EraseRow] = []
        self.puts: dict[tuple[str, str], dict[str, PutRow]] = {}
        """By space and owner, and then by key, so that only the last value of a record is written."""
        self.appends: list[AppendRow] = []
        self.outputs: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def add(self, space: str, change: Change) -> None:
        """Add a change to the batch.

        A store applies a commit's erases before its puts. So an erase must also drop the puts in its range
        that were added to the batch before it.
        """
        if isinstance(change, Append):
            self.appends.append((space, change.owner, change.key, change.offset, change.more))
            self.size += len(change.more)
            return
        self.changes += 1
        owned = self.puts.setdefault((space, change.owner), {})
        if isinstance(change, Put):
            owned[change.key] = (space, change.owner, change.key, change.value, change.expires_at)
            self.size += len(change.key) + len(change.value)
            return
        first, last = change.first, change.last
        self.erases.append((space, change.owner, first, last))
        erased = [first] if first == last else [key for key in owned if first <= key <= last]
        for key in erased:
            owned.pop(key, None)

    def then(self, output: Callable[..., None], *arguments: Any) -> None:
        """Call `output` once this batch is on disk. If the commit fails, `output` is never called."""
        if self.committed:
            output(*arguments)
        else:
            self.outputs.append((output, arguments))

    async def wait(self) -> None:
        """Return once this batch is on disk."""
        if not self.committed:
            done = asyncio.Event()
            self.then(done.set)
            await done.wait()

    def release(self) -> None:
        """Call the outputs that waited for this batch, in order, now that it is on disk."""
        self.erases, self.puts, self.appends = [], {}, []
        for output, arguments in self.outputs:  # an output may add others, which thus keep their order
            try:
                output(*arguments)
            except Exception:
                log.exception("output_failed")
        self.committed = True
        self.outputs = []


class Journal:
    """Commits one batch after another, and releases each one's outputs.

    While a full batch waits for the disk, the journal pauses the actors by calling `hold`. Otherwise one busy
    space could make commits ever longer, and every other space would wait for them.
    """

    def __init__(self, store: Store, hold: Callable[[bool], None], durations: Histogram) -> None:
        self._store = store
        self._hold = hold
        self._durations = durations
        self._loop = asyncio.get_running_loop()
        self._now = self._loop.time
        self._append_log: AppendLog | None = None
        self._loading = asyncio.Lock()
        self._next_merge: Batch | None = None
        """Set when a merge has been asked for. It has no changes, and is released after that merge."""
        self._merge_timer: asyncio.TimerHandle | None = None
        self._began_at: float | None = None
        self._open: Batch | None = None
        self._has_work = asyncio.Event()
        self.committing_bytes = 0
        """The size of the batch that is being committed."""
        self.stored_bytes = 0
        """The size of all the batches that have been committed."""
        self.on_write: Callable[[str, int], None] | None = None
        """A listener that is called with the space and the size in bytes of each write."""
        self.empty = Batch()
        """A batch that has nothing to store, so that whatever waits for it goes on at once."""
        self.empty.committed = True
        self.latest = self.empty
        """The batch that holds the newest change. Once it is on disk, so is everything written so far."""

    @property
    def waited_s(self) -> float:
        """How long the commit that is under way has taken so far, or 0 if there is none."""
        return 0.0 if self._began_at is None else self._now() - self._began_at

    @property
    def unstored_bytes(self) -> int:
        """The size of all changes that are not on disk yet."""
        return self.committing_bytes + (self._open.size if self._open else 0)

    @property
    def queued(self) -> int:
        """How many changes wait for the next commit."""
        return self._open.changes if self._open else 0

    def write(self, space: str, changes: Sequence[Change]) -> Batch:
        """Add changes to the next commit, and return its batch."""
        if self._open is None:
            self.latest = self._open = Batch()
            self._has_work.set()
        batch = self._open
        size_before = batch.size
        for change in changes:
            batch.add(space, change)
        if self.on_write:
            self.on_write(space, batch.size - size_before)
        if batch.changes >= FULL_CHANGES or batch.size >= FULL_BYTES:
            self._hold(True)
        return batch

    def merge(self) -> Batch:
        """Have the append log merged soon, since it may hold erased text. Wait on the result for that."""
        self._next_merge = self._next_merge or Batch()
        self._has_work.set()
        return self._next_merge

    async def append_log(self) -> AppendLog:
        """The appends that are not merged yet. Get this before reading the records that it is to complete."""
        if self._append_log is None:
            async with self._loading:
                self._append_log = self._append_log or AppendLog(await self._store.logged_appends())
        return self._append_log

    async def run(self) -> None:
        """Commit batch after batch, and merge when that is due, until the store raises."""
        try:
            while True:
                self._plan_merge(await self.append_log())
                await self._has_work.wait()
                self._has_work.clear()
                if self._open:
                    await self._commit(self._open)
                if self._next_merge:
                    await self._merge(self._next_merge)
        finally:
            self._cancel_merge_timer()

    async def _commit(self, batch: Batch) -> None:
        self._open = None
        self._hold(False)
        self._began_at = self._now()
        self.committing_bytes = batch.size
        puts = [row for rows in batch.puts.values() for row in rows.values()]
        await self._store.commit(batch.erases, puts, batch.appends)
        (await self.append_log()).add(batch.appends)
        self._durations.observe(self._now() - self._began_at)
        self._began_at = None
        self.committing_bytes = 0
        self.stored_bytes += batch.size
        batch.release()

    async def _merge(self, waiting: Batch) -> None:
        self._next_merge = None
        self._cancel_merge_timer()
        if appends := (await self.append_log()).joined():
            self._began_at = self._now()
            await self._store.merge_appends(appends)
            self._began_at = None
            self._append_log = AppendLog()
        waiting.release()

    def _plan_merge(self, append_log: AppendLog) -> None:
        if append_log.size_bytes >= MERGE_AFTER_BYTES:
            self.merge()
        elif append_log.size_bytes and not self._merge_timer:
            self._merge_timer = self._loop.call_later(MERGE_AFTER_S, self.merge)

    def _cancel_merge_timer(self) -> None:
        if self._merge_timer:
            self._merge_timer.cancel()
            self._merge_timer = None
