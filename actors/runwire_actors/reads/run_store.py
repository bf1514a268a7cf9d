"""Reading one run's records. What an edit has cut is skipped here, so no reader above this sees it."""

from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from runwire_actors.records import types as r
from runwire_actors.records.store import END, Reads, first_bytes
from runwire_actors.rules.run import transcript
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.content.parts import Data, File, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.limits import MIB
from runwire_protocol.state import Message
from runwire_protocol.wire import decoder

UNMEASURED_PAGES = (4, 16)
LARGEST_PAGE = 128
PAGE_BYTES = MIB
LAST_NUMBER = 10**12 - 1


class _Result(ToolResult, frozen=True, tag="tool_result"):
    output: Raw


class _Data(Data, frozen=True, tag="data"):
    value: Raw


class _Message(Message, frozen=True):
    parts: tuple[Text | Reasoning | File | Source | _Data | ToolCall | _Result, ...] = ()


class WholeAsStored(r.Whole, frozen=True):
    """Its results and data stay encoded. The broker only passes them on, and decoding can take a second."""

    message: _Message


class RunStore:
    WHOLE: type[r.Whole] = r.Whole

    def __init__(self, store: Reads, run: LoadedRun) -> None:
        self._store, self._run = store, run
        self._cuts = run.head.cuts if run.exists else ()
        """As they are now. The head forgets a cut before the commit that erases it is on disk."""

    async def get(self, key: str, kind: Any) -> Any:
        value = await self._store.get(self._run.space, self._run.topic, key)
        return None if value is None else decoder(kind).decode(value)

    async def scan(
        self, prefix: str, kind: Any, first: int = 0, last: int = LAST_NUMBER, *, backwards: bool = False
    ) -> AsyncIterator[Any]:
        """The values under `prefix` that have these numbers. Pages grow, so stopping early reads little."""
        for limit in chain(UNMEASURED_PAGES, repeat(LARGEST_PAGE)):
            if first > last:
                return
            span = self._run.space, self._run.topic, r.numbered(prefix, first), r.numbered(prefix, last)
            if limit == LARGEST_PAGE:
                sizes = await self._store.sizes(*span, limit=limit, backwards=backwards)
                if len(fitting := first_bytes(sizes, PAGE_BYTES)) < len(sizes):
                    limit = len(fitting)
            rows = await self._store.scan(*span, limit=limit, backwards=backwards)
            for _, value in rows:
                yield decoder(kind).decode(value)
            if len(rows) < limit:
                return
            reached = r.number_in(rows[-1][0])
            first, last = (first, reached - 1) if backwards else (reached + 1, last)

    async def places(
        self, first: int = 0, last: int = LAST_NUMBER, *, backwards: bool = False
    ) -> AsyncIterator[r.Place]:
        """The transcript's messages that have these ordinals."""
        spans = list(self._uncut(first, last))
        for span in reversed(spans) if backwards else spans:
            async for place in self.scan("place", r.Place, *span, backwards=backwards):
                yield place

    def _uncut(self, first: int = 0, last: int = LAST_NUMBER) -> Iterator[tuple[int, int]]:
        for cut in self._cuts:
            yield first, min(last, cut.first - 1)
            first = max(first, cut.last + 1)
        yield first, last

    def _is_cut(self, index: r.Index) -> bool:
        return any(cut.first <= index.ordinal <= cut.last for cut in self._cuts)

    async def index(self, id: str) -> r.Index | None:
        index: r.Index | None = await self.get(f"index/{id}", r.Index)
        return None if index and self._is_cut(index) else index

    async def checkpoint(self, agent: str) -> Any:
        """The last that the agent saved."""
        if agent not in self._run.head.checkpointed:
            return None
        for span in reversed(list(self._uncut())):
            first, last = (r.numbered(f"checkpoint/{agent}", ordinal) for ordinal in span)
            where = self._run.space, self._run.topic, first, last
            if span[0] <= span[1] and (rows := await self._store.scan(*where, limit=1, backwards=True)):
                return decoder(Any).decode(rows[0][1])
        return None

    async def stored_whole(self, id: str) -> r.Whole | None:
        if self._cuts and (index := await self.get(f"index/{id}", r.Index)) and self._is_cut(index):
            return None
        whole: r.Whole | None = await self.get(f"whole/{id}", self.WHOLE)
        return whole

    async def whole(self, id: str) -> Message | None:
        """A message with nothing cut: placed, streaming, pending or silent."""
        run = self._run
        for turn in run.turns.values():
            if turn.draft and turn.draft[0] == id:
                return transcript.draft_of(turn, run.buffers[turn.id].parts())
        if stored := await self.stored_whole(id):
            parts = list(stored.message.parts)
            for position, digest in stored.files.items():
                parts[position] = replace(parts[position], data=await self.get(f"file/{digest}", bytes))
            return replace(stored.message, parts=tuple(parts))
        if id in run.entries:
            return run.entries[id].message
        if id in run.replica.messages:
            return run.replica.messages[id]
        if (index := await self.index(id)) is None:
            return None
        place: r.Place | None = await self.get(r.numbered("place", index.ordinal), r.Place)
        return place.message if place else None

    async def file_keys(self, id: str) -> tuple[str, ...]:
        """A message's references to files, and the files that no other message has."""
        whole = await self.get(f"whole/{id}", WholeAsStored)
        return tuple(await self.unshared({id: whole.files.values()} if whole else {}))

    async def unshared(self, digests: dict[str, Iterable[str]]) -> list[str]:
        """The keys that can go with these messages, given the digests of each one's files."""
        run, keys = self._run, []
        users: dict[str, list[str]] = {}
        for id, its_digests in digests.items():
            for digest in dict.fromkeys(its_digests):
                users.setdefault(f"file/{digest}", []).append(f"file/{digest}/{id}")
        for file, going in users.items():
            rows = await self._store.scan(run.space, run.topic, f"{file}/", file + END, limit=len(going) + 1)
            keys += [*going, file] if len(rows) == len(going) else going
        return keys
