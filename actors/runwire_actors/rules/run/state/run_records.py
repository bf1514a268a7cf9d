"""Reading one run's records by their keys, whether or not the run is in memory."""

from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import chain, repeat
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import WholeMessage
from runwire_actors.records.store import Reads, first_bytes
from runwire_actors.records.types import RunHead
from runwire_protocol.content.parts import Data, File, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.limits import MIB
from runwire_protocol.state import Message
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import decoder

UNMEASURED_PAGES = (6, 16)
"""How many records the first pages of a scan have. These pages are small, so their bytes are not counted."""
LARGEST_PAGE = 160
"""The most records in each later page of a scan."""
PAGE_BYTES = MIB
"""A later page of a scan ends with the record that brings it to this size."""


class _EncodedResult(ToolResult, frozen=True, tag="tool_result"):
    output: Raw


class _EncodedData(Data, frozen=True, tag="data"):
    value: Raw


class _EncodedMessage(Message, frozen=True):
    parts: tuple[Text | Reasoning | File | Source | _EncodedData | ToolCall | _EncodedResult, ...] = ()


class EncodedWhole(WholeMessage, frozen=True):
    """A whole message whose tool outputs and data values stay encoded. Decoding them can take a second."""

    message: _EncodedMessage


async def read_head(reads: Reads, space: str, run_id: str) -> RunHead | None:
    """Read a run's head as it is stored, or give None if there is no such run."""
    head: RunHead | None = await RunRecords(reads, space, run_id).get(keys.HEAD, RunHead)
    return head


class RunRecords:
    """Reads the records of the run `run_id`, hidden ones too."""

    def __init__(self, reads: Reads, space: str, run_id: str) -> None:
        self.reads = reads
        self.space = space
        self.run_id = run_id
        self.topic = run_topic(run_id)

    async def get(self, key: str, kind: Any) -> Any:
        """Read one record and decode it as `kind`, or give None if there is no such record."""
        value = await self.reads.get(self.space, self.topic, key)
        return None if value is None else decoder(kind).decode(value)

    async def get_many(self, wanted: Sequence[str]) -> dict[str, bytes]:
        """Read those of some records that exist, by key and still encoded."""
        values = await self.reads.get_many(self.space, self.topic, wanted)
        return {key: value for key, value in zip(wanted, values, strict=True) if value is not None}

    async def has(self, key: str) -> bool:
        return await self.reads.get(self.space, self.topic, key) is not None

    async def sizes(self, first: str, last: str, *, limit: int = 1) -> list[tuple[str, int]]:
        """Read the keys and the sizes in bytes of the first records between two keys."""
        return await self.reads.sizes(self.space, self.topic, first, last, limit=limit)

    async def let_others_run(self) -> None:
        """Give the event loop a turn, which a rule's reader can do only by a read of sizes."""
        await self.sizes(keys.HEAD, keys.HEAD)

    async def scan(
        self, first: str, last: str, *, backwards: bool = False
    ) -> AsyncIterator[tuple[str, bytes]]:
        """Read the keys and the encoded values from the key `first` to the key `last`.

        The pages start small and grow, so a caller that stops early has read little.
        """
        for limit in chain(UNMEASURED_PAGES, repeat(LARGEST_PAGE)):
            if first > last:
                return
            bounds = self.space, self.topic, first, last
            if limit == LARGEST_PAGE:
                sizes = await self.reads.sizes(*bounds, limit=limit, backwards=backwards)
                fitting = first_bytes(sizes, PAGE_BYTES)
                if len(fitting) < len(sizes):
                    limit = len(fitting)
            rows = await self.reads.scan(*bounds, limit=limit, backwards=backwards)
            for row in rows:
                yield row
            if len(rows) < limit:
                return
            last_key, _ = rows[-1]
            if backwards:
                last = keys.just_before(last_key)
            else:
                first = keys.just_after(last_key)

    async def values(
        self, first: str, last: str, kind: Any, *, backwards: bool = False
    ) -> AsyncIterator[Any]:
        """Do as `scan` does, but give only the values, decoded as `kind`."""
        async for _, value in self.scan(first, last, backwards=backwards):
            yield decoder(kind).decode(value)

    # Files

    async def with_files(self, whole: WholeMessage) -> Message:
        """Give a whole message with the bytes of its files."""
        parts = list(whole.message.parts)
        for position, sha256 in whole.files.items():
            parts[position] = replace(parts[position], data=await self.get(keys.file(sha256), bytes))
        return replace(whole.message, parts=tuple(parts))

    async def file_keys(self, id: str) -> tuple[str, ...]:
        """Find the keys to erase with a message: its references to files, and files that only it has."""
        return tuple(await self.unshared_file_keys({id: await self.files_of(id)}))

    async def files_of(self, id: str) -> list[str]:
        """Read the SHA-256 of each file of a message whose bytes are stored apart."""
        whole = await self.get(keys.whole(id), EncodedWhole)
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
                self.space, self.topic, prefix, prefix + keys.END, limit=len(going) + 1
            )
            erasable += going
            if len(stored) == len(going):
                erasable.append(keys.file(sha256))
        return erasable
