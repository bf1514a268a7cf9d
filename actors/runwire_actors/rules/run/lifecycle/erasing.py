"""Erasing, a chunk at a time, the records of a deleted run or of what an edit has cut.

Those records are already hidden, so nobody sees how far this has got. The eraser sends the run one
`EraseChunk` after another, until the last chunk takes away the run's mark.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import PlacedMessage
from runwire_actors.records.signals import EraseChunk
from runwire_actors.records.store import Erase, first_bytes
from runwire_actors.records.types import Cut
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_protocol.limits import MIB

CHUNK_BYTES = 2 * MIB
CHUNK_RECORDS = 512
CHUNK_MESSAGES = 64


class ErasableChunk(Struct, frozen=True):
    """The records to erase in one step: some of a deleted run's, or some of a run's first cut."""

    erases: tuple[Erase, ...] = ()
    size_bytes: int = 0
    of_deleted_run: bool = False
    more: bool = False
    """For a deleted run: whether it has other records besides these."""
    through: int | None = None
    """For a cut: the ordinal up to which nothing of the cut is left once these are erased."""


async def read_next_chunk(store: RunStore, signal: EraseChunk) -> ErasableChunk:
    """Find what to erase next. Of a cut, the checkpoints go first, and then the messages."""
    run = store.run
    if not run.exists:
        return replace(await _chunk_of_range(store, "", keys.END) or ErasableChunk(), of_deleted_run=True)
    if not run.head.cuts:
        return ErasableChunk()
    cut = run.head.cuts[0]
    for agent in run.head.checkpointed:
        first = keys.checkpoint(agent, cut.first)
        last = keys.checkpoint(agent, cut.last)
        if chunk := await _chunk_of_range(store, first, last):
            return chunk
    return await _chunk_of_messages(store, cut)


async def _chunk_of_range(store: RunStore, first: str, last: str) -> ErasableChunk | None:
    """Make a chunk of the first records between two keys, or give None if there are none."""
    found = await store.sizes(first, last, limit=CHUNK_RECORDS)
    if not found:
        return None
    going = first_bytes(found, CHUNK_BYTES)
    last_going, _ = going[-1]
    is_all = len(going) == len(found) < CHUNK_RECORDS
    erase = Erase(store.run.topic, first, last_going)
    return ErasableChunk((erase,), sum(size for _, size in going), more=not is_all)


async def _chunk_of_messages(store: RunStore, cut: Cut) -> ErasableChunk:
    """Make a chunk of a cut's first messages, with their indexes, whole copies and unshared files."""
    places = await store.sizes(keys.place(cut.first), keys.place(cut.last), limit=CHUNK_MESSAGES)
    going: list[str] = []
    files_of: dict[str, Iterable[str]] = {}
    size = 0
    through = cut.last
    for key, place_size in places:
        place = await store.get(key, PlacedMessage)
        id = place.message.id
        through = keys.number_in(key)
        going.append(key)
        size += place_size
        if await store.index(id):  # the id was placed again: an aside, edited while it was being cut
            continue
        going += [keys.index(id), keys.whole(id)]
        if place.has_whole:
            files_of[id] = await store.files_of(id)
            for large in (keys.whole(id), *map(keys.file, files_of[id])):
                size += sum(size for _, size in await store.sizes(large, large))
        if size >= CHUNK_BYTES:
            break
    else:
        if len(places) < CHUNK_MESSAGES:
            through = cut.last
    going += await store.unshared_file_keys(files_of)
    return ErasableChunk(tuple(Erase.one(store.run.topic, key) for key in going), size, through=through)


def erase_chunk(run: LoadedRun, signal: EraseChunk, chunk: ErasableChunk) -> ErasableChunk:
    """Erase one chunk, and the run's mark if it was the last. The eraser gets the chunk as the reply."""
    run.decision.changes += chunk.erases
    if chunk.through is not None:
        cut, *later_cuts = run.head.cuts
        rest = [Cut(chunk.through + 1, cut.last)] if chunk.through < cut.last else []
        run.head.cuts = (*rest, *later_cuts)
    has_more = run.head.cuts if run.exists else chunk.more
    if not has_more:
        run.mark_erasing(False)
    return chunk
