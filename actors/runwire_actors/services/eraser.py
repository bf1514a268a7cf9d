"""The eraser: it removes the records of a deleted run, or of what an edit has cut, a chunk at a time.

Either can be gigabytes, and every space would wait for one commit that large. So the step that deletes or
cuts only hides the records, and leaves a mark in the store. The eraser then has the run's actor erase one
chunk after another, until the last takes the mark with it. After a restart it goes on from the marks.
"""

import asyncio

from runwire_actors.records.signals import EraseChunk
from runwire_actors.records.store import Store
from runwire_actors.rules.run.lifecycle.erasing import CHUNK_BYTES
from runwire_actors.services.envelope import Deliver, ask
from runwire_actors.services.journal import Journal
from runwire_protocol.errors import Failure
from runwire_protocol.ids import root_of
from runwire_protocol.topics import run_topic

SPACES_AT_ONCE = 4
"""How many spaces the eraser serves at once, so that one run's long inbox does not hold up the others."""
RETRY_S = 1


class ErasingTree:
    """A tree of runs in which something is left to erase."""

    def __init__(self) -> None:
        self.runs: set[str] = set()
        """The runs of the tree that have a mark."""
        self.erased = asyncio.Event()
        self.had_delete = False
        """Whether a whole run was deleted, in which case the store is compacted at the end."""


class Eraser:
    """Asks each marked run in rotation to erase its next chunk.

    After about `CHUNK_BYTES` of erasing it waits for the commit, so that no commit grows large.
    """

    def __init__(self, store: Store, journal: Journal, deliver: Deliver) -> None:
        self._store = store
        self._journal = journal
        self._deliver = deliver
        self._marked: dict[str, dict[str, None]] = {}
        """The runs that have a mark, by space. The first space, and its first run, go next."""
        self._trees: dict[tuple[str, str], ErasingTree] = {}
        self._busy_spaces: set[str] = set()
        self._has_work = asyncio.Event()
        self._unstored_bytes = 0
        self._can_shrink = False

    def mark(self, space: str, run: str) -> None:
        """Note that a run has records to erase."""
        self._marked.setdefault(space, {})[run] = None
        self._trees.setdefault((space, root_of(run)), ErasingTree()).runs.add(run)
        self._has_work.set()

    def unmark(self, space: str, run: str) -> None:
        """Note that a run has erased its last chunk."""
        del self._marked[space][run]
        self._trees[space, root_of(run)].runs.remove(run)
        if not self._marked[space]:
            del self._marked[space]

    def is_erasing(self, space: str, run: str) -> bool:
        """Whether anything of the tree that `run` is in is left to erase."""
        return (space, root_of(run)) in self._trees

    async def wait(self, space: str, run: str) -> None:
        """Return once nothing of the tree that `run` is in is left to erase."""
        if tree := self._trees.get((space, root_of(run))):
            await tree.erased.wait()

    async def run(self) -> None:
        """Erase whatever is marked, until cancelled."""
        await asyncio.gather(*(self._keep_erasing() for _ in range(SPACES_AT_ONCE)))

    async def _keep_erasing(self) -> None:
        while True:
            space = next((space for space in self._marked if space not in self._busy_spaces), None)
            if space:
                self._busy_spaces.add(space)
                await self._erase_chunk(space, self._next_run(space))
                self._busy_spaces.remove(space)
            elif self._can_shrink and not self._marked:
                self._can_shrink = False
                await self._compact()
            else:
                self._has_work.clear()
                await self._has_work.wait()

    def _next_run(self, space: str) -> str:
        """Return the first marked run of a space, and move both the run and the space to the back."""
        runs = self._marked[space] = self._marked.pop(space)
        run = next(iter(runs))
        runs[run] = runs.pop(run)
        return run

    async def _erase_chunk(self, space: str, run: str) -> None:
        erased = await ask(self._deliver, space, run_topic(run), EraseChunk())
        if isinstance(erased, Failure):
            await asyncio.sleep(RETRY_S)
            return
        tree = self._trees[space, root_of(run)]
        tree.had_delete |= erased.of_deleted_run
        self._unstored_bytes += erased.size_bytes
        if self._unstored_bytes >= CHUNK_BYTES or not tree.runs:
            await self._journal.latest.wait()
            self._unstored_bytes = 0
        if not tree.runs:
            await self._journal.merge().wait()
        if not tree.runs and tree.had_delete:
            await self._compact()
        if not tree.runs:  # another run may have been marked during any of these waits
            self._trees.pop((space, root_of(run))).erased.set()

    async def _compact(self) -> None:
        self._can_shrink = await self._store.compact()
