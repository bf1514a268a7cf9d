"""Reading the messages of a path, each joined with the details that are stored around it."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage, WholeMessage
from runwire_actors.records.paths import FIRST_POINT, LAST_POINT, gap_before, point_of
from runwire_actors.records.searched_text import searched_text
from runwire_actors.rules.run.state.details import for_views, with_details
from runwire_actors.rules.run.state.run_records import EncodedWhole
from runwire_actors.rules.run.state.stored_path import PointRecord, StoredPath
from runwire_protocol.errors import Ending
from runwire_protocol.limits import Limits
from runwire_protocol.state import ClosedQuestion, Message
from runwire_protocol.wire import decoder, pack


class StoredMessage(NamedTuple):
    """A message as views get it, but with all its closed questions."""

    ordinal: int
    message: Message
    has_whole: bool


class Branching(NamedTuple):
    """The stretch of a path between two messages, and the versions that branch off from it.

    The first messages of those versions, and the message that stands next, are the versions of one place.
    """

    first: int
    """The point of the message before, or else the first point of all."""
    standing: int | None
    """The ordinal of the next message on the path, if there is one."""
    versions: list[tuple[int, int]]
    """The `point` and the `head` of each version."""


class StoredTranscript(StoredPath):
    """Reads the messages of the transcript or, by `along`, those of another path."""

    async def messages(
        self, first: int = FIRST_POINT, last: int = LAST_POINT, *, backwards: bool = False
    ) -> AsyncIterator[StoredMessage]:
        """Read the messages between two points, with the details that are between those points too."""
        waiting: PointRecord | None = None
        passed: list[PointRecord] = []  # the records that were read just before `waiting`
        since: list[PointRecord] = []

        def joined(record: PointRecord) -> StoredMessage:
            return _joined(since, record, passed[::-1]) if backwards else _joined(passed, record, since)

        async for record in self.records(first, last, backwards=backwards):
            if record.name:
                since.append(record)
                continue
            if waiting:
                yield joined(waiting)
            waiting, passed, since = record, since, []
        if waiting:
            yield joined(waiting)

    async def messages_from(self, ordinal: int) -> AsyncIterator[StoredMessage]:
        """Read the messages from an ordinal on, the first too with all its details."""
        branching = await self.branching(gap_before(ordinal))
        async for stored in self.messages(branching.first):
            if stored.ordinal >= ordinal:
                yield stored

    async def message_at(self, ordinal: int) -> StoredMessage | None:
        async for stored in self.messages_from(ordinal):
            return stored if stored.ordinal == ordinal else None
        return None

    async def recent(self, limits: Limits, max_bytes: int) -> list[StoredMessage]:
        """Read as many of the last messages as a snapshot may hold, in order and as views get them."""
        recent: list[StoredMessage] = []
        size = 0
        async for ordinal, message, has_whole in self.messages(backwards=True):
            shown = for_views(message, limits)
            size += len(pack(shown))
            if recent and size > max_bytes:
                break
            recent.append(StoredMessage(ordinal, shown, has_whole))
            if len(recent) == limits.snapshot_messages:
                break
        return recent[::-1]

    async def branching(self, point: int) -> Branching:
        """Read the stretch between the last message that is not after a point, and the next message."""
        before, earlier = await _until_message(self.records(last=point, backwards=True))
        standing, later = await _until_message(self.records(point + 1))
        return Branching(
            before.point if before else FIRST_POINT,
            standing.point // 2 if standing else None,
            _versions_in([*earlier, *later]),
        )

    async def details_after(self, ordinal: int) -> list[PointRecord]:
        """Read the records between the message at an ordinal and the next message."""
        _, records = await _until_message(self.without([ordinal]).records(point_of(ordinal)))
        return records

    async def versions_ahead(self) -> int:
        """Count the versions that branch off after the last message."""
        _, records = await _until_message(self.records(backwards=True))
        return len(_versions_in(records))

    async def index_in_any_version(self, id: str) -> MessageIndex | None:
        """Find where the message `id` is, in the transcript or in an earlier version."""
        index: MessageIndex | None = await self.get(keys.index(id), MessageIndex)
        return index if index and self._is_kept(index.ordinal) else None

    async def index(self, id: str) -> MessageIndex | None:
        """Find where the message `id` is on this path, or give None if it is not there."""
        index: MessageIndex | None = await self.get(keys.index(id), MessageIndex)
        return index if index and await self.holds(index.ordinal) else None

    async def holds(self, ordinal: int) -> bool:
        """Whether a message that is stored at this ordinal is on this path."""
        return self._is_kept(ordinal) and await self.has_point(point_of(ordinal))

    async def text_at(self, ordinal: int) -> tuple[str, str] | None:
        """Read the id and the whole text of the message at an ordinal, if it is finished and on this path."""
        place = await self.holds(ordinal) and await self.get(keys.place(ordinal), PlacedMessage)
        if not place or place.message.status == "streaming":
            return None
        return place.message.id, await self.whole_text(place)

    async def whole_of(self, stored: StoredMessage) -> Message:
        """Read a finished message with nothing shortened, for passing it on: large values stay encoded."""
        whole = stored.has_whole and await self.get(keys.whole(stored.message.id), EncodedWhole)
        return with_details(await self.with_files(whole), stored.message) if whole else stored.message

    async def whole_text(self, place: PlacedMessage) -> str:
        message = place.message
        whole = message.dropped_chars and await self.get(keys.whole(message.id), WholeMessage)
        return searched_text(whole.message if whole else message)

    def _is_kept(self, ordinal: int) -> bool:
        return point_of(ordinal) < self.end and not self.erasure_at(point_of(ordinal), "messages")


async def _until_message(records: AsyncIterator[PointRecord]) -> tuple[PointRecord | None, list[PointRecord]]:
    """Read up to the first message, and give it and the other records before it."""
    others: list[PointRecord] = []
    async for record in records:
        if not record.name:
            return record, others
        others.append(record)
    return None, others


def _versions_in(records: Iterable[PointRecord]) -> list[tuple[int, int]]:
    return [(each.point, keys.number_in(each.key)) for each in records if each.name.startswith(keys.VERSION)]


def _joined(before: list[PointRecord], record: PointRecord, after: list[PointRecord]) -> StoredMessage:
    """Join a message with its details, from the records between it and its two neighbours."""
    place: PlacedMessage = decoder(PlacedMessage).decode(record.value)
    ordinal = record.point // 2
    details: dict[str, Any] = {}
    if heads := [head for _, head in _versions_in(before)]:
        details.update(version=1 + sum(head < ordinal for head in heads), version_count=1 + len(heads))
    questions = []
    for _, name, _, value in after:
        if name == keys.ENDING:
            details["ending"] = decoder(Ending).decode(value)
        elif name == keys.ANNOTATIONS:
            details["annotations"] = decoder(dict[str, Any]).decode(value)
        elif name.startswith(keys.QUESTION):
            questions.append(decoder(ClosedQuestion).decode(value))
    if questions:
        details["questions"] = tuple(questions)
    return StoredMessage(
        ordinal, replace(place.message, **details) if details else place.message, place.has_whole
    )
