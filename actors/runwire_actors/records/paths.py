"""How a run's messages form a tree of versions, of which the transcript is one path.

Each message gets the next *ordinal*, and is stored under it for good. No edit moves a record. Between the
messages lie *gaps*, which hold what turns leave beside messages: checkpoints, summaries, endings and closed
questions. A *point* numbers both. The message with the ordinal `n` is at `2n`, and the gap after it at `2n +
1`.

The transcript is a list of *spans* of points, at first only one. An edit ends it just before the edited
message, keeps the spans that it has cut off as a `Version`, and starts a new span at the next ordinal:

    ordinal       0      1       2      3        4      5
    message       Hi     Hello   2+2?   4        3+3?   6
    transcript    ├───────────┤                  ├────────▶
    version                    └─├───────┤

Selecting a version swaps the two lists of spans. So what a swap costs depends on the number of spans after
its place, never on the number of messages. Points rise along every path, so records in key order are in order
of the transcript too.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from runwire_actors.records.keys import LAST_NUMBER

FIRST_POINT = -1
"""The gap before the first message. It is on every path."""
LAST_POINT = LAST_NUMBER


def point_of(ordinal: int) -> int:
    return 2 * ordinal


def gap_before(ordinal: int) -> int:
    return 2 * ordinal - 1


def gap_after(ordinal: int) -> int:
    return 2 * ordinal + 1


def ordinal_after(point: int) -> int:
    """The first ordinal whose message would be later than `point`."""
    return point // 2 + 1


class Span(NamedTuple):
    """The points from `first` to `last`, both included."""

    first: int
    last: int

    @property
    def gaps(self) -> tuple[int, int]:
        """The span's first and last gap, each as the ordinal after it, by which checkpoints are stored."""
        return ordinal_after(self.first), (self.last + 1) // 2


class Version(Struct, frozen=True, array_like=True):
    """A path that is not the transcript now. It branches off after `point`, and has at least one message."""

    point: int
    head: int
    """The ordinal of its first message. Of two versions of one place, the older has the lower."""
    spans: tuple[Span, ...]


class Erasure(NamedTuple):
    """Records that are hidden for good, and that long work has yet to erase."""

    span: Span
    what: Literal["all", "messages", "memory"]
    """All the span's records, or only its messages, or only its checkpoints and summaries."""


def clipped(spans: Iterable[Span], first: int, last: int) -> list[Span]:
    """The parts of `spans` that lie from the point `first` to the point `last`."""
    parts = (Span(max(span.first, first), min(span.last, last)) for span in spans)
    return [part for part in parts if part.first <= part.last]


def joined(spans: Iterable[Span]) -> list[Span]:
    """The same points as in `spans`, in order and in as few spans as possible."""
    result: list[Span] = []
    for span in sorted(span for span in spans if span.first <= span.last):
        if result and result[-1].last + 1 == span.first:
            result[-1] = Span(result[-1].first, span.last)
        else:
            result.append(span)
    return result


def covers(spans: Sequence[Span], point: int) -> bool:
    """Whether one of `spans`, which are in order, has `point`."""
    position = bisect_right(spans, (point, LAST_POINT))
    return position > 0 and point <= spans[position - 1].last
