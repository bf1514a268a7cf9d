"""Group commit: one synced write covers every change that is ready, and outputs wait for it."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from runwire_actors.storage import Change, EraseRow, Put, PutRow, Store
from runwire_protocol.logs import log


class Batch:
    def __init__(self) -> None:
        self.committed = False
        self.erases: list[EraseRow] = []
        self.puts: dict[tuple[str, str], dict[str, PutRow]] = {}
        self.outputs: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def add(self, space: str, change: Change) -> None:
        """A store applies erases before puts, so an erase also takes out this batch's earlier puts."""
        owned = self.puts.setdefault((space, change.owner), {})
        if isinstance(change, Put):
            owned[change.key] = (space, change.owner, change.key, change.value, change.expires_at)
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
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: Batch | None = None
        self._work = asyncio.Event()
        self.latest = Batch()
        """The batch that holds the newest change."""
        self.latest.committed = True

    def write(self, space: str, changes: Iterable[Change]) -> Batch:
        if self._open is None:
            self.latest = self._open = Batch()
            self._work.set()
        for change in changes:
            self._open.add(space, change)
        return self._open

    async def run(self) -> None:
        """Commit batch after batch, until a commit raises."""
        while True:
            await self._work.wait()
            self._work.clear()
            batch, self._open = self._open, None
            assert batch
            await self._store.commit(
                batch.erases, [row for rows in batch.puts.values() for row in rows.values()]
            )
            batch.erases, batch.puts = [], {}
            for output, arguments in batch.outputs:  # it may grow meanwhile, which keeps the order
                try:
                    output(*arguments)
                except Exception:
                    log.exception("output_failed")
            batch.committed, batch.outputs = True, []
