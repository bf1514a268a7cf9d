"""Finding the next chunk of records to erase, of a deleted run or of what an edit has cut."""

from msgspec.structs import replace

from runwire_actors.reads.run_store import RunStore, WholeAsStored
from runwire_actors.records import types as r
from runwire_actors.records.store import END, Erase, first_bytes
from runwire_protocol.limits import MIB

CHUNK_BYTES = 2 * MIB
CHUNK_RECORDS = 512
CHUNK_MESSAGES = 64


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
