"""Erasing the records of a deleted run, or of a run's dropped versions and deleted messages."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage
from runwire_actors.records.paths import Erasure, Span, gap_after
from runwire_actors.records.store import Erase, first_bytes
from runwire_actors.rules.run.long_work.chunk import CHUNK_BYTES, CHUNK_MESSAGES, CHUNK_RECORDS, Chunk
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import messages
from runwire_protocol.wire import decoder


async def read_chunk_of_run(store: RunStore) -> Chunk:
    erase, size_bytes, is_all = await _first_records(store, "", keys.END)
    return Chunk(erase, size_bytes, erases=True, is_of_delete=True, is_last=is_all)


async def read_chunk_of_erasures(store: RunStore) -> Chunk:
    """Find what to erase next. Of each stretch, the checkpoints and summaries go first, then the messages."""
    stretches = _first_stretches(store.run.head.erasures)
    chunk = await _first_of_memory(store, stretches) or await _first_messages(store, stretches)
    return replace(chunk, erases=True, is_of_delete=any(what != "all" for _, what in stretches))


def _first_stretches(erasures: Sequence[Erasure]) -> list[Erasure]:
    """The first erasures, the last of them perhaps in part, with at most `CHUNK_MESSAGES` places in all."""
    stretches = []
    room = CHUNK_MESSAGES
    for (first, last), what in erasures:
        if what != "memory":
            last = min(last, gap_after(first // 2 + room - 1))
        stretches.append(Erasure(Span(first, last), what))
        room -= 1 if what == "memory" else last // 2 - first // 2 + 1
        if not room:
            break
    return stretches


async def _first_of_memory(store: RunStore, stretches: Sequence[Erasure]) -> Chunk | None:
    for span in (span for span, what in stretches if what != "messages"):
        for key_of in store.run.head.memory_keys():
            erase, size_bytes, _ = await _first_records(store, *map(key_of, span.gaps))
            if erase:
                return Chunk(erase, size_bytes)
    return None


async def _first_records(store: RunStore, first: str, last: str) -> tuple[list[Erase], int, bool]:
    """Give the change that erases the first records between two keys, their size, and whether that is all."""
    found = await store.sizes(first, last, limit=CHUNK_RECORDS)
    going = first_bytes(found, CHUNK_BYTES)
    erase = [Erase(store.topic, first, last_going) for last_going, _ in going[-1:]]
    return erase, sum(size for _, size in going), len(going) == len(found) < CHUNK_RECORDS


async def _first_messages(store: RunStore, stretches: Sequence[Erasure]) -> Chunk:
    """Make a chunk of the stretches' first messages, with their indexes, whole copies and unshared files."""
    going = _GoingMessages(store)
    erases = []
    ends = []
    for span, what in stretches:
        ends.append(span.last if what == "memory" else await going.add_first(span))
        if what == "all":
            erases.append(Erase(store.topic, keys.first_at(span.first), keys.last_at(ends[-1])))
        if going.size_bytes >= CHUNK_BYTES:
            break
    erases += [Erase.one(store.topic, key) for key in await going.all_keys()]
    return Chunk(erases, going.size_bytes, partial(_erased_through, ends))


class _GoingMessages:
    """The messages that one chunk erases."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._ids: dict[int, str] = {}
        self._files: dict[str, list[str]] = {}
        self.size_bytes = 0

    async def add_first(self, span: Span) -> int:
        """Add a span's messages until the chunk is full, and give the point up to which all are added."""
        store = self._store
        async for key, value in store.scan(keys.first_at(span.first), keys.last_at(span.last)):
            point, name = keys.point_and_name(key)
            if name:
                continue
            place: PlacedMessage = decoder(PlacedMessage).decode(value)
            id = self._ids[point // 2] = place.message.id
            self.size_bytes += len(value)
            if place.has_whole:
                self._files[id] = await store.files_of(id)
                for large in (keys.whole(id), *map(keys.file, self._files[id])):
                    self.size_bytes += sum(size for _, size in await store.sizes(large, large))
            if self.size_bytes >= CHUNK_BYTES:
                return point
        return span.last

    async def all_keys(self) -> list[str]:
        """All their keys. An aside can be placed again under its id, and then keeps that id's keys."""
        indexes = await self._store.get_many([keys.index(id) for id in self._ids.values()])
        placed_at = {key: decoder(MessageIndex).decode(value).ordinal for key, value in indexes.items()}
        gone = [id for ordinal, id in self._ids.items() if placed_at.get(keys.index(id)) == ordinal]
        by_place = [key for ordinal in self._ids for key in messages.keys_at(ordinal)]
        by_id = [key for id in gone for key in (keys.index(id), keys.whole(id))]
        files = await self._store.unshared_file_keys({id: self._files.get(id, ()) for id in gone})
        return [*by_place, *by_id, *files]


def _erased_through(ends: Sequence[int], run: LoadedRun) -> None:
    """Note that nothing is left of the first erasures up to these points, one for each."""
    erasures = run.head.erasures
    rests = (
        Erasure(Span(end + 1, span.last), what) for end, (span, what) in zip(ends, erasures, strict=False)
    )
    run.head.erasures = (
        *(rest for rest in rests if rest.span.first <= rest.span.last),
        *erasures[len(ends) :],
    )
