"""Erasing a deleted run, or what an edit has cut, a chunk at a time.

Either can be gigabytes, and every space would wait for one commit that large. So the step that deletes or
cuts only hides the records, and leaves a mark in the store. The eraser then has the run's actor erase one
chunk after another, until the last takes the mark with it. After a restart it goes on from the marks.
"""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from runwire_actors.rules import records as r
from runwire_actors.rules.notices import EraseChunk
from runwire_actors.run_store import RunStore, WholeAsStored
from runwire_actors.storage import END, Erase, first_bytes
from runwire_protocol.errors import Failure
from runwire_protocol.ids import root_of
from runwire_protocol.limits import MIB
from runwire_protocol.topics import run_topic

if TYPE_CHECKING:
    from runwire_actors.runtime import Runtime

CHUNK_BYTES = 2 * MIB
CHUNK_RECORDS = 512
CHUNK_MESSAGES = 64
SPACES_AT_ONCE = 4
"""A chunk waits in its run's inbox, which may be long. Other spaces' chunks do not wait for that."""
RETRY_S = 1


class Chunks(RunStore):
    async def next(self) -> r.Chunk:
        """What to erase next of this run."""
        run = self._run
        if not run.exists:
            return replace(await self._of_range("", END) or r.Chunk(), of_deleted_run=True)
        if not run.head.cuts:
            return r.Chunk()
        cut = run.head.cuts[0]
        for agent in run.head.checkpointed:
            if chunk := await self._of_range(*(r.numbered(f"checkpoint/{agent}", end) for end in cut)):
                return chunk
        return await self._of_messages(cut)

    async def _sizes(self, first: str, last: str, limit: int = 1) -> list[tuple[str, int]]:
        return await self._store.sizes(self._run.space, self._run.topic, first, last, limit=limit)

    async def _of_range(self, first: str, last: str) -> r.Chunk | None:
        if not (found := await self._sizes(first, last, CHUNK_RECORDS)):
            return None
        going = first_bytes(found, CHUNK_BYTES)
        is_all = len(going) == len(found) < CHUNK_RECORDS
        erase = Erase(self._run.topic, first, going[-1][0])
        return r.Chunk((erase,), sum(size for _, size in going), more=not is_all)

    async def _of_messages(self, cut: r.Cut) -> r.Chunk:
        first, last = (r.numbered("place", end) for end in cut)
        places = await self._sizes(first, last, CHUNK_MESSAGES)
        keys, digests, size, through = [], {}, 0, cut.last
        for key, place_size in places:
            place, through = await self.get(key, r.Place), r.number_in(key)
            id = place.message.id
            keys.append(key)
            size += place_size
            if await self.index(id):  # an aside whose edit crossed the cut has a place again
                continue
            keys += [f"index/{id}", f"whole/{id}"]
            if place.has_whole and (whole := await self.get(f"whole/{id}", WholeAsStored)):
                digests[id] = whole.files.values()
                for large in (f"whole/{id}", *(f"file/{digest}" for digest in digests[id])):
                    size += sum(size for _, size in await self._sizes(large, large))
            if size >= CHUNK_BYTES:
                break
        else:
            through = through if len(places) == CHUNK_MESSAGES else cut.last
        keys += await self.unshared(digests)
        return r.Chunk(tuple(Erase.one(self._run.topic, key) for key in keys), size, through=through)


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
