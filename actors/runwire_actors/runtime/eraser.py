"""Erasing a deleted run, or what an edit has cut, a chunk at a time.

Either can be gigabytes, and every space would wait for one commit that large. So the step that deletes or
cuts only hides the records, and leaves a mark in the store. The eraser then has the run's actor erase one
chunk after another, until the last takes the mark with it. After a restart it goes on from the marks.
"""

import asyncio
from typing import TYPE_CHECKING

from runwire_actors.reads.chunks import CHUNK_BYTES
from runwire_actors.records.notices import EraseChunk
from runwire_protocol.errors import Failure
from runwire_protocol.ids import root_of
from runwire_protocol.topics import run_topic

if TYPE_CHECKING:
    from runwire_actors.runtime.runtime import Runtime

SPACES_AT_ONCE = 4
"""A chunk waits in its run's inbox, which may be long. Other spaces' chunks do not wait for that."""
RETRY_S = 1


class Tree:
    def __init__(self) -> None:
        self.runs: set[str] = set()
        self.erased = asyncio.Event()
        self.had_delete = False


class Eraser:
    """Spaces take turns, and only a few chunks at a time are on their way to the disk."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._marked: dict[str, dict[str, None]] = {}
        """The runs of each space that have a mark, in the order of their turns."""
        self._trees: dict[tuple[str, str], Tree] = {}
        self._busy: set[str] = set()
        self._work = asyncio.Event()
        self._unstored_bytes, self._can_shrink = 0, False

    def mark(self, space: str, run: str) -> None:
        self._marked.setdefault(space, {})[run] = None
        self._trees.setdefault((space, root_of(run)), Tree()).runs.add(run)
        self._work.set()

    def unmark(self, space: str, run: str) -> None:
        del self._marked[space][run]
        self._trees[space, root_of(run)].runs.remove(run)
        if not self._marked[space]:
            del self._marked[space]

    def is_erasing(self, space: str, run: str) -> bool:
        """Whether anything of the tree that `run` is in is left to erase."""
        return (space, root_of(run)) in self._trees

    async def wait(self, space: str, run: str) -> None:
        if tree := self._trees.get((space, root_of(run))):
            await tree.erased.wait()

    async def run(self) -> None:
        await asyncio.gather(*(self._take_turns() for _ in range(SPACES_AT_ONCE)))

    async def _take_turns(self) -> None:
        while True:
            if space := next((space for space in self._marked if space not in self._busy), None):
                runs = self._marked[space] = self._marked.pop(space)  # each goes to the back
                run = next(iter(runs))
                runs[run] = runs.pop(run)
                self._busy.add(space)
                await self._erase_chunk(space, run)
                self._busy.remove(space)
            elif self._can_shrink and not self._marked:
                self._can_shrink = False
                await self._compact()
            else:
                self._work.clear()
                await self._work.wait()

    async def _erase_chunk(self, space: str, run: str) -> None:
        erased = await self._runtime.ask(space, run_topic(run), EraseChunk())
        if isinstance(erased, Failure):
            await asyncio.sleep(RETRY_S)
            return
        tree = self._trees[space, root_of(run)]
        tree.had_delete |= erased.of_deleted_run
        self._unstored_bytes += erased.size
        if self._unstored_bytes >= CHUNK_BYTES or not tree.runs:
            await self._runtime.journal.latest.wait()
            self._unstored_bytes = 0
        if not tree.runs and tree.had_delete:
            await self._compact()
        if not tree.runs:
            self._trees.pop((space, root_of(run))).erased.set()

    async def _compact(self) -> None:
        self._can_shrink = await self._runtime.store.compact()
