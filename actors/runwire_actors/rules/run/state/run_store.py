"""Reading one run's records from the store, for the functions that gather a rule's facts.

An edit only hides the records that it cuts, and they are erased later. They are skipped here, so no caller
sees them.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.keys import END, LAST_NUMBER
from runwire_actors.records.messages import MessageIndex, PlacedMessage, WholeMessage
from runwire_actors.records.store import Reads, first_bytes
from runwire_actors.records.types import RunHead, TurnRecord
from runwire_actors.rules.run.state.indexes import STEERING_ENTRIES
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_protocol.content.parts import Data, File, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.ids import parent_of
from runwire_protocol.limits import MIB
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import decoder, pack

UNMEASURED_PAGES = (4, 16)
"""How many records the first pages of a scan have. These pages are small, so their bytes are not counted."""
LARGEST_PAGE = 128
"""The most records in each later page of a scan."""
PAGE_BYTES = MIB
"""A later page of a scan ends with the record that brings it to this size."""


class _EncodedResult(ToolResult, frozen=True, tag="tool_result"):
    output: Raw


class _EncodedData(Data, frozen=True, tag="data"):
    value: Raw


class _EncodedMessage(Message, frozen=True):
    parts: tuple[Text | Reasoning | File | Source | _EncodedData | ToolCall | _EncodedResult, ...] = ()


class _EncodedWhole(WholeMessage, frozen=True):
    """A whole message whose tool outputs and data values stay encoded. Decoding them can take a second."""

    message: _EncodedMessage


class RunStore:
    """Reads what is stored for the run `run`. Make a new one for each request."""

    def __init__(self, reads: Reads, run: LoadedRun) -> None:
        self.reads = reads
        self.run = run
        self.cuts = run.head.cuts if run.exists else ()
        """The ranges of ordinals that edits had hidden when the read started.

        They are copied here because the head drops a cut before the erasure of its records is on disk.
        """
        self.had_steering = bool(run.find(STEERING_ENTRIES))
        """Whether a `steer` message was waiting then. One that is taken later may not be on disk yet."""

    # Any record

    async def get(self, key: str, kind: Any) -> Any:
        """Read one record and decode it as `kind`, or give None if there is no such record."""
        value = await self.reads.get(self.run.space, self.run.topic, key)
        return None if value is None else decoder(kind).decode(value)

    async def has(self, key: str) -> bool:
        return await self.reads.get(self.run.space, self.run.topic, key) is not None

    async def sizes(self, first: str, last: str, *, limit: int = 1) -> list[tuple[str, int]]:
        """Read the keys and the sizes in bytes of the first records between two keys, hidden ones too."""
        return await self.reads.sizes(self.run.space, self.run.topic, first, last, limit=limit)

    async def scan(
        self,
        key_of: Callable[[int], str],
        kind: Any,
        first: int = 0,
        last: int = LAST_NUMBER,
        *,
        backwards: bool = False,
    ) -> AsyncIterator[Any]:
        """Read the records from `key_of(first)` to `key_of(last)`, decoded as `kind` unless that is None.

        The pages start small and grow, so a caller that stops early has read little.
        """
        for limit in chain(UNMEASURED_PAGES, repeat(LARGEST_PAGE)):
            if first > last:
                return
            span = self.run.space, self.run.topic, key_of(first), key_of(last)
            if limit == LARGEST_PAGE:
                sizes = await self.reads.sizes(*span, limit=limit, backwards=backwards)
                fitting = first_bytes(sizes, PAGE_BYTES)
                if len(fitting) < len(sizes):
                    limit = len(fitting)
            rows = await self.reads.scan(*span, limit=limit, backwards=backwards)
            for _, value in rows:
                yield decoder(kind).decode(value) if kind else value
            if len(rows) < limit:
                return
            last_key, _ = rows[-1]
            if backwards:
                last = keys.number_in(last_key) - 1
            else:
                first = keys.number_in(last_key) + 1

    # The transcript

    async def places(
        self, first: int = 0, last: int = LAST_NUMBER, *, backwards: bool = False
    ) -> AsyncIterator[PlacedMessage]:
        """Read the transcript's messages whose ordinals are from `first` to `last`."""
        spans = list(self._uncut_spans(first, last))
        for span in reversed(spans) if backwards else spans:
            async for place in self.scan(keys.place, PlacedMessage, *span, backwards=backwards):
                yield place

    async def recent_messages(self, last: int, max_bytes: int) -> list[Message]:
        """Read as many messages up to the ordinal `last` as a snapshot may hold, and give them in order."""
        messages: list[Message] = []
        size = 0
        async for place in self.places(last=last, backwards=True):
            size += len(pack(place.message))
            if len(messages) == self.run.limits.snapshot_messages or (messages and size > max_bytes):
                break
            messages.append(place.message)
        return messages[::-1]

    async def index(self, id: str) -> MessageIndex | None:
        """Find where the message `id` is in the transcript, or give None if it is not there."""
        index: MessageIndex | None = await self.get(keys.index(id), MessageIndex)
        return None if index and self._is_cut(index) else index

    async def whole_record(self, id: str, *, encoded: bool = False) -> WholeMessage | None:
        """Read a message's `WholeMessage`, if it has one. `encoded` is as for `whole_message`."""
        if self.cuts:
            index = await self.get(keys.index(id), MessageIndex)
            if index and self._is_cut(index):
                return None
        whole: WholeMessage | None = await self.get(
            keys.whole(id), _EncodedWhole if encoded else WholeMessage
        )
        return whole

    async def whole_message(self, id: str, *, encoded: bool = False) -> Message | None:
        """Find a message with nothing shortened, whether it is placed, streaming, pending or silent.

        With `encoded`, stored tool outputs and data values are not decoded. That is for passing them on.
        """
        run = self.run
        if turn := self.turn_writing(id):
            return turn.message_with(run.buffers[turn.id].parts())
        if whole := await self.whole_record(id, encoded=encoded):
            parts = list(whole.message.parts)
            for position, sha256 in whole.files.items():
                parts[position] = replace(parts[position], data=await self.get(keys.file(sha256), bytes))
            return replace(whole.message, parts=tuple(parts))
        if id in run.entries:
            return run.entries[id].message
        if id in run.replica.messages:
            return run.replica.messages[id]
        index = await self.index(id)
        if index is None:
            return None
        place: PlacedMessage | None = await self.get(keys.place(index.ordinal), PlacedMessage)
        return place.message if place else None

    def turn_writing(self, id: str) -> TurnRecord | None:
        """The turn whose streaming message has this id. Such a message is in memory, and not in the store."""
        turns = self.run.turns.values()
        return next((turn for turn in turns if turn.open_message and turn.open_message.id == id), None)

    def _uncut_spans(self, first: int = 0, last: int = LAST_NUMBER) -> Iterator[tuple[int, int]]:
        """Split a range of ordinals into the ranges that no edit has hidden. Some may be empty."""
        for cut in self.cuts:
            yield first, min(last, cut.first - 1)
            first = max(first, cut.last + 1)
        yield first, last

    def _is_cut(self, index: MessageIndex) -> bool:
        return any(cut.first <= index.ordinal <= cut.last for cut in self.cuts)

    # Files, checkpoints, and the runs above

    async def file_keys(self, id: str) -> tuple[str, ...]:
        """Find the keys to erase with a message: its references to files, and files that only it has."""
        return tuple(await self.unshared_file_keys({id: await self.files_of(id)}))

    async def files_of(self, id: str) -> list[str]:
        """Read the SHA-256 of each file of a message whose bytes are stored apart, even if it is hidden."""
        whole = await self.get(keys.whole(id), _EncodedWhole)
        return list(whole.files.values()) if whole else []

    async def unshared_file_keys(self, files_of: dict[str, Iterable[str]]) -> list[str]:
        """Find the keys to erase with some messages, given the SHA-256 of each message's files.

        They are the messages' references to the files, and the files that no other message refers to.
        """
        references: dict[str, list[str]] = {}
        for id, files in files_of.items():
            for sha256 in dict.fromkeys(files):
                references.setdefault(sha256, []).append(keys.file_reference(sha256, id))
        erasable = []
        for sha256, going in references.items():
            prefix = keys.file_reference_prefix(sha256)
            stored = await self.reads.scan(
                self.run.space, self.run.topic, prefix, prefix + END, limit=len(going) + 1
            )
            erasable += going
            if len(stored) == len(going):
                erasable.append(keys.file(sha256))
        return erasable

    async def checkpoint(self, agent: str) -> Any:
        """Read the last checkpoint that the agent saved and that no edit has cut, or give None."""
        if agent not in self.run.head.checkpointed:
            return None
        for first, last in reversed(list(self._uncut_spans())):
            if first > last:
                continue
            span = keys.checkpoint(agent, first), keys.checkpoint(agent, last)
            for _, value in await self.reads.scan(
                self.run.space, self.run.topic, *span, limit=1, backwards=True
            ):
                return decoder(Any).decode(value)
        return None

    async def ancestors(self) -> Ancestors:
        """Read the heads of the runs above this one. They hold the tree's metadata and its approvals."""
        heads: list[RunHead] = []
        id = self.run.parent
        while id and (head := await self.reads.get(self.run.space, run_topic(id), keys.HEAD)):
            heads.insert(0, decoder(RunHead).decode(head))
            id = parent_of(id)
        return tuple(heads)
