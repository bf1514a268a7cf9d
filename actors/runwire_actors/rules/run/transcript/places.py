"""The end of the transcript: giving out its next place or its last gap, and starting a new span."""

from collections.abc import Iterable
from typing import Literal

from runwire_actors.records import keys
from runwire_actors.records.paths import Erasure, Span, gap_before, joined, point_of
from runwire_actors.rules.run.state.loaded_run import IMPORT_ID, LoadedRun


def last_point(run: LoadedRun) -> int:
    """The last point that any version has."""
    return gap_before(run.head.next_ordinal)


def take_ordinal(run: LoadedRun) -> int:
    """Add a place to the transcript, and give its ordinal. An open import wanted it too, and is dropped."""
    drop_import(run)
    run.head.next_ordinal += 1
    return run.head.next_ordinal - 1


def open_last_gap(run: LoadedRun) -> int:
    """Give the ordinal after which the transcript's last gap lies, for storing something in that gap.

    A span that has only just started has no gap. It is given one by taking a place that no message gets.
    """
    if run.head.span_start > last_point(run):
        take_ordinal(run)
    return run.head.next_ordinal - 1


def end_span(run: LoadedRun) -> None:
    """Store the transcript's last span, so that what comes next is in a span of its own."""
    head = run.head
    if head.span_start <= last_point(run):
        run.put(keys.path(head.span_start), Span(head.span_start, last_point(run)))
    start_span(run)


def start_span(run: LoadedRun) -> None:
    run.head.span_start = point_of(run.head.next_ordinal)
    run.head.swaps += 1


def erase_later(run: LoadedRun, spans: Iterable[Span], what: Literal["all", "messages", "memory"]) -> None:
    """Hide some records for good, and leave them for long work to erase."""
    run.head.erasures += tuple(Erasure(span, what) for span in joined(spans))


def note_erasing(run: LoadedRun) -> None:
    """Note that finished messages are gone for good, which spoils any read, fork or summary under way."""
    run.removals += 1
    run.head.times_erased += 1


def drop_import(run: LoadedRun) -> None:
    """Give up the open import, if there is one. The places of its messages are never used."""
    head = run.head
    if head.open_import is None:
        return
    end_span(run)
    first = point_of(head.next_ordinal)
    head.next_ordinal += head.open_import.count
    erase_later(run, [Span(first, last_point(run))], "all")
    start_span(run)
    run.erase_under(keys.imported_prefix(head.open_import.id))
    head.open_import = None
    del run.deadlines[IMPORT_ID]
