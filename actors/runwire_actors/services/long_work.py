"""Long work: the writes that grow with a run, done a chunk at a time and for the spaces in rotation.

A delete, a fork or an index can be gigabytes, and every space would wait for one commit that large. So the
step that causes one only leaves a mark in the store. This service then has the run's actor do one chunk after
another, until the last takes the mark with it. After a restart it goes on from the marks.
`rules/run/long_work/` has the chunks.
"""

import asyncio

from runwire_actors.records.signals import DoChunk, GiveUpFork
from runwire_actors.records.store import Store
from runwire_actors.rules.decision import WorkLeft
from runwire_actors.rules.run.long_work.chunk import CHUNK_BYTES, Chunk
from runwire_actors.services.envelope import Deliver, ask
from runwire_actors.services.journal import Journal
from runwire_protocol.errors import Failure
from runwire_protocol.ids import root_of
from runwire_protocol.topics import run_topic

SPACES_AT_ONCE = 4
"""How many spaces are served at once, so that one run's long inbox does not hold up the others."""
RETRY_S = 1
UNINDEXED_AT_ONCE = 16
"""How many of the runs that were stored without a search index are woken at once, to be given one."""


class WorkingTree:
    """A tree of runs that has records left to erase or copy."""

    def __init__(self) -> None:
        self.runs: set[str] = set()
        """The runs of the tree that have any."""
        self.done = asyncio.Event()
        self.had_erasing = False
        self.had_delete = False
        """Whether a person deleted any of what was erased, so that the store is compacted at the end."""
        self.failure: Failure | None = None
        """Why a fork was given up, if one was."""


class LongWork:
    """Asks each marked run in rotation to do its next chunk.

    After about `CHUNK_BYTES` it waits for the commit, so that no commit grows large. Indexing costs the
    store far more for each byte, so it waits after every chunk.
    """

    def __init__(self, store: Store, journal: Journal, deliver: Deliver) -> None:
        self._store = store
        self._journal = journal
        self._deliver = deliver
        self._marked: dict[str, dict[str, None]] = {}
        """The runs that have a mark, by space. The first space, and its first run, go next."""
        self._trees: dict[tuple[str, str], WorkingTree] = {}
        self._busy_spaces: set[str] = set()
        self._has_work = asyncio.Event()
        self._finished_one = asyncio.Event()
        self._unstored_bytes = 0
        self._can_shrink = False

    def note(self, space: str, run: str, work_left: WorkLeft) -> None:
        """Note what long work a run has now."""
        marked = self._marked.setdefault(space, {})
        if work_left == "nothing":
            del marked[run]
            self._finished_one.set()
        else:
            marked[run] = None
            self._has_work.set()
        if not marked:
            del self._marked[space]
        if work_left == "records":
            self._trees.setdefault((space, root_of(run)), WorkingTree()).runs.add(run)
        elif tree := self._trees.get((space, root_of(run))):
            tree.runs.discard(run)

    def has_work(self, space: str, run: str) -> bool:
        """Whether the tree that `run` is in has records left to erase or copy. Nothing waits for indexing."""
        return (space, root_of(run)) in self._trees

    async def wait(self, space: str, run: str) -> Failure | None:
        """Return once `has_work` is false. If a fork was given up meanwhile, return why."""
        tree = self._trees.get((space, root_of(run)))
        if tree is None:
            return None
        await tree.done.wait()
        return tree.failure

    async def run(self) -> None:
        """Do whatever is marked, until cancelled."""
        await asyncio.gather(*(self._keep_working() for _ in range(SPACES_AT_ONCE)))

    async def index_all(self) -> None:
        """Index the runs that earlier runtimes left unindexed. They go a few at a time."""
        while runs := await self._store.unindexed(limit=UNINDEXED_AT_ONCE):
            for space, run in runs:
                if run not in self._marked.get(space, ()):
                    self.note(space, run, "index")
            while any(run in self._marked.get(space, ()) for space, run in runs):
                self._finished_one.clear()
                await self._finished_one.wait()
            await self._journal.latest.wait()

    async def _keep_working(self) -> None:
        while True:
            space = next((space for space in self._marked if space not in self._busy_spaces), None)
            if space:
                self._busy_spaces.add(space)
                await self._do_chunk(space, self._next_run(space))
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

    async def _do_chunk(self, space: str, run: str) -> None:
        chunk: Chunk | Failure = await ask(self._deliver, space, run_topic(run), DoChunk())
        tree = self._trees.get((space, root_of(run)))
        if isinstance(chunk, Failure):
            if tree and await ask(self._deliver, space, run_topic(run), GiveUpFork()) is True:
                tree.failure = chunk
            else:
                await asyncio.sleep(RETRY_S)
            return
        self._unstored_bytes += chunk.size_bytes
        if self._unstored_bytes >= CHUNK_BYTES or not (tree and tree.runs):
            await self._journal.latest.wait()
            self._unstored_bytes = 0
        if tree:
            tree.had_erasing |= chunk.erases
            tree.had_delete |= chunk.is_of_delete
            await self._finish_if_done(space, root_of(run), tree)

    async def _finish_if_done(self, space: str, root: str, tree: WorkingTree) -> None:
        if not tree.runs and tree.had_erasing:
            await self._journal.merge().wait()
        if not tree.runs and tree.had_delete:
            await self._compact()
        if not tree.runs:  # another run may have been marked during either wait
            self._trees.pop((space, root)).done.set()

    async def _compact(self) -> None:
        self._can_shrink = await self._store.compact()
