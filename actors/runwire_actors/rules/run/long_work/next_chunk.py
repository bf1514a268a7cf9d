"""Choosing and doing a run's next chunk of long work.

Nobody sees how far the work has got: what is being erased is hidden already, and a fork does not exist until
it is whole. `services/long_work.py` sends the run one `DoChunk` after another, until it has no work left.
"""

from runwire_actors.records import keys
from runwire_actors.records.signals import DoChunk
from runwire_actors.records.types import ForkProgress
from runwire_actors.rules.run.lifecycle import marks
from runwire_actors.rules.run.long_work import erasing, forking, late_indexing
from runwire_actors.rules.run.long_work.chunk import Chunk
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore


async def read(store: RunStore, signal: DoChunk) -> Chunk:
    run = store.run
    if not run.exists:
        fork = await store.get(keys.FORK, ForkProgress)
        return await forking.read_chunk(store, fork) if fork else await erasing.read_chunk_of_run(store)
    if run.head.erasures:
        return await erasing.read_chunk_of_erasures(store)
    if run.limits.search and run.head.unindexed is not None:
        return await late_indexing.read_chunk(store, run.head.unindexed)
    return Chunk()


def adds(signal: DoChunk, chunk: Chunk) -> bool:
    """Whether a chunk counts against the quota. A fork's do, and indexing does not."""
    return chunk.copies


def do(run: LoadedRun, signal: DoChunk, chunk: Chunk) -> Chunk:
    """Store one chunk, and take away the run's marks if no work is left. The reply is the chunk."""
    if not chunk.erases:
        run.check_room("A chunk of long work", chunk.size_bytes)
    run.decision.changes += chunk.changes
    chunk.advance(run)
    if run.exists or chunk.is_last:
        run.decision.work_left = marks.work_left(run) if run.exists else "nothing"
    if run.decision.work_left == "nothing":
        marks.clear(run)
    return chunk
