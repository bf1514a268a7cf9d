"""Reading the records along one path through a run's versions. `records/paths.py` explains the tree."""

from collections.abc import AsyncIterator, Callable, Iterable
from copy import copy
from typing import Any, NamedTuple, Self

from runwire_actors.records import keys
from runwire_actors.records.paths import (
    FIRST_POINT,
    LAST_POINT,
    Erasure,
    Span,
    Version,
    clipped,
    covers,
    gap_before,
    point_of,
)
from runwire_actors.records.store import Reads
from runwire_actors.records.types import RunHead
from runwire_actors.rules.run.state.run_records import RunRecords
from runwire_protocol.wire import decoder

NEAR_POINTS = 32
SPANS_PER_SCAN = 64
"""Up to this many spans, each within `NEAR_POINTS` of the next, are read by one scan over them all."""


class PointRecord(NamedTuple):
    """A record at a point. `name` is empty for a message, and else starts with the kind of record."""

    point: int
    name: str
    key: str
    value: bytes


class StoredPath(RunRecords):
    """Reads the transcript as `head` describes it, or, by `along`, another path. What is erased is skipped.

    It copies what it needs of the head, which may drop an `Erasure` before its last chunk is on disk.
    """

    def __init__(self, reads: Reads, space: str, run_id: str, head: RunHead) -> None:
        super().__init__(reads, space, run_id)
        self.end = gap_before(head.next_ordinal)
        """The last point that any version has."""
        self.is_plain = head.span_start == FIRST_POINT and not (head.erasures or head.open_import)
        """Whether all the stored messages are in the transcript."""
        self._erasures = head.erasures
        self._stored_until = head.span_start - 1
        self._later_spans = [Span(head.span_start, self.end)]
        """The path is the stored spans up to the point `_stored_until`, and then these."""

    def along(self, spans: Iterable[Span], *, after: int = FIRST_POINT - 1) -> Self:
        """A reader of the path that follows this one up to the point `after`, and then goes along `spans`."""
        other = copy(self)
        other._stored_until = min(self._stored_until, after)
        other._later_spans = [*clipped(self._later_spans, FIRST_POINT, after), *spans]
        return other

    def without(self, ordinals: Iterable[int]) -> Self:
        """A reader of this path as it will be once some of its messages are removed."""
        other = copy(self)
        points = map(point_of, ordinals)
        other._erasures = (*self._erasures, *(Erasure(Span(point, point), "messages") for point in points))
        return other

    def erasure_at(self, point: int, what: str) -> Erasure | None:
        """The erasure that hides `what`, which is `messages` or `memory`, at a point."""
        for erasure in self._erasures:
            if erasure.span.first <= point <= erasure.span.last and erasure.what in ("all", what):
                return erasure
        return None

    async def spans(
        self, first: int = FIRST_POINT, last: int = LAST_POINT, *, backwards: bool = False
    ) -> AsyncIterator[Span]:
        """Read the parts of the path's spans that lie between two points."""
        later = clipped(self._later_spans, first, last)
        if backwards:
            for span in reversed(later):
                yield span
        async for span in self._stored_spans(first, min(last, self._stored_until), backwards):
            yield span
        if not backwards:
            for span in later:
                yield span

    async def _stored_spans(self, first: int, last: int, backwards: bool) -> AsyncIterator[Span]:
        if first > last:
            return
        lowest = keys.path(FIRST_POINT)
        if not backwards:  # the span that has `first` starts before it
            found = await self.reads.scan(
                self.space, self.topic, lowest, keys.path(first), limit=1, backwards=True
            )
            lowest = found[0][0] if found else lowest
        async for span in self.values(lowest, keys.path(last), Span, backwards=backwards):
            for part in clipped([span], first, last):
                yield part
            if backwards and span.first <= first:
                return

    async def last_span(self, last: int) -> Span | None:
        """The part of the path's last span that is not after the point `last`."""
        async for span in self.spans(last=last, backwards=True):
            return span
        return None

    async def has_point(self, point: int) -> bool:
        span = await self.last_span(point)
        return span is not None and span.last == point

    async def records(
        self, first: int = FIRST_POINT, last: int = LAST_POINT, *, backwards: bool = False
    ) -> AsyncIterator[PointRecord]:
        """Read the path's messages, and the records of their details, between two points."""
        async for spans in _near_groups(self.spans(first, last, backwards=backwards)):
            bounds = keys.first_at(spans[0].first), keys.last_at(spans[-1].last)
            async for key, value in self.scan(*bounds, backwards=backwards):
                point, name = keys.point_and_name(key)
                is_of_message = name in ("", keys.ANNOTATIONS)
                if covers(spans, point) and not (is_of_message and self.erasure_at(point, "messages")):
                    yield PointRecord(point, name, key, value)

    async def latest(self, key_of: Callable[[int], str], kind: Any) -> Any:
        """Read the last checkpoint or summary on the path, or give None. `key_of` gives the keys."""
        found = await self.latest_record(key_of)
        return decoder(kind).decode(found[1]) if found else None

    async def latest_record(self, key_of: Callable[[int], str]) -> tuple[str, bytes] | None:
        """Find the key and the encoded value of what `latest` reads."""
        last = LAST_POINT
        while span := await self.last_span(last):
            bounds = key_of(0), key_of(span.gaps[1])
            found = await self.reads.scan(self.space, self.topic, *bounds, limit=1, backwards=True)
            if not found:
                break
            key, value = found[0]
            last = gap_before(keys.number_in(key))
            if erasure := self.erasure_at(last, "memory"):
                last = erasure.span.first - 1
            elif last >= span.first:
                return key, value
        return None

    async def version_with(self, point: int) -> Version | None:
        """Find the version that has a point which is not on the transcript. It branches off before that."""
        bounds = keys.versions_from(FIRST_POINT, point)
        async for version in self.values(*bounds, Version, backwards=True):
            if covers(version.spans, point):
                found: Version = version
                return found
        return None


async def _near_groups(spans: AsyncIterator[Span]) -> AsyncIterator[list[Span]]:
    """Gather spans that lie close together. Each group is in order, whichever way the spans come."""
    group: list[Span] = []
    async for span in spans:
        if group:
            distance = max(span.first - group[-1].last, group[-1].first - span.last)
            if distance > NEAR_POINTS or len(group) == SPANS_PER_SCAN:
                yield sorted(group)
                group = []
        group.append(span)
    if group:
        yield sorted(group)
