"""Erasing the records of a deleted run, or what a run has cut: a dropped version, or a deleted message."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage
from runwire_actors.records.paths import Cut, Span, gap_after, ordinal_after
from runwire_actors.records.store import Erase, first_bytes
from runwire_actors.rules.run.long_work.chunk import CHUNK_BYTES, CHUNK_MESSAGES, CHUNK_RECORDS, Chunk
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import messages


async def read_chunk_of_run(store: RunStore) -> Chunk:
    chunk = await _first_records(store, "", keys.END) or Chunk(erases=True, is_last=True)
    return replace(chunk, is_of_delete=True)


async def read_chunk_of_cut(store: RunStore, cut: Cut) -> Chunk:
    """Find what to erase next of a cut. Its checkpoints and summaries go first, and then its messages."""
    chunk = None
    if cut.what != "messages":
        chunk = await _first_of_memory(store, cut.span)
    if chunk is None and cut.what != "memory":
        chunk = await _first_messages(store, cut)
    chunk = chunk or Chunk(advance=partial(_erased_through, cut.span.last))
    return replace(chunk, erases=True, is_of_delete=cut.what != "all", is_last=False)


async def _first_of_memory(store: RunStore, span: Span) -> Chunk | None:
    for key_of in store.run.head.memory_keys():
        if chunk := await _first_records(store, *map(key_of, span.gaps)):
            return chunk
    return None


async def _first_records(store: RunStore, first: str, last: str) -> Chunk | None:
    """Make a chunk of the first records between two keys, or give None if there are none."""
    found = await store.sizes(first, last, limit=CHUNK_RECORDS)
    if not found:
        return None
    going = first_bytes(found, CHUNK_BYTES)
    last_going, _ = going[-1]
    is_all = len(going) == len(found) < CHUNK_RECORDS
    size = sum(size for _, size in going)
    return Chunk([Erase(store.topic, first, last_going)], size, erases=True, is_last=is_all)


async def _first_messages(store: RunStore, cut: Cut) -> Chunk:
    """Make a chunk of a cut's first messages, with their indexes, whole copies and unshared files."""
    first, last = cut.span
    ordinals = range(ordinal_after(first - 1), ordinal_after(last))
    going: list[str] = []
    files_of: dict[str, Iterable[str]] = {}
    size = 0
    through = last
    for ordinal in ordinals[:CHUNK_MESSAGES]:
        through = min(gap_after(ordinal), last)
        place: PlacedMessage | None = await store.get(keys.place(ordinal), PlacedMessage)
        if place is None:
            continue
        id = place.message.id
        going += messages.keys_at(ordinal)
        large = [keys.place(ordinal)]
        index = await store.get(keys.index(id), MessageIndex)
        if index and index.ordinal == ordinal:  # else the id was placed again: an aside, edited as it was cut
            going += [keys.index(id), keys.whole(id)]
            if place.has_whole:
                files_of[id] = await store.files_of(id)
                large += [keys.whole(id), *map(keys.file, files_of[id])]
        for key in large:
            size += sum(size for _, size in await store.sizes(key, key))
        if size >= CHUNK_BYTES:
            break
    going += await store.unshared_file_keys(files_of)
    erases = [Erase.one(store.topic, key) for key in going]
    if cut.what == "all":
        erases.append(Erase(store.topic, keys.first_at(first), keys.last_at(through)))
    return Chunk(erases, size, partial(_erased_through, through))


def _erased_through(point: int, run: LoadedRun) -> None:
    (span, what), *later_cuts = run.head.cuts
    rest = [Cut(Span(point + 1, span.last), what)] if point < span.last else []
    run.head.cuts = (*rest, *later_cuts)
