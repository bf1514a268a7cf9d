"""Changing the tree of versions: setting the transcript's end aside, and bringing a version back.

`records/paths.py` explains the tree. Each change is read first, and is then a few small records: no message
is moved. Long work erases what no version has any more.
"""

from bisect import insort
from collections.abc import Container, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.paths import LAST_POINT, Span, Version, covers, joined, point_of
from runwire_actors.records.store import Erase
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.stored_transcript import Branching, StoredMessage, StoredTranscript
from runwire_actors.rules.run.transcript import places
from runwire_protocol.state import Message


class Regrouping(Struct, frozen=True):
    """A change to the versions of one place: `new` ones replace `old` ones, and `erased` is left over."""

    old: Sequence[Version] = ()
    new: Sequence[Version] = ()
    erased: Sequence[Span] = ()


class Swap(Struct, frozen=True):
    """How to end the transcript at a point, and go on from there with the version `incoming`, if any."""

    last_span: Span
    """The transcript's span that has that point, ended there."""
    standing: int | None
    """The ordinal of the first message that leaves the transcript."""
    regrouping: Regrouping
    incoming: Version | None
    erases_messages: bool
    read_until: int
    """The transcript's last point when this was read. Ending its turns may add results after that."""

    @property
    def point(self) -> int:
        return self.last_span.last

    @property
    def incoming_spans(self) -> Sequence[Span]:
        return self.incoming.spans if self.incoming else ()


async def read_versions(transcript: StoredTranscript, branching: Branching) -> list[Version]:
    return [await transcript.get(keys.version(*version), Version) for version in branching.versions]


async def read_swap(
    transcript: StoredTranscript,
    point: int,
    *,
    keep_end: bool,
    max_kept: int,
    incoming: Version | None = None,
) -> Swap:
    """Plan a swap after `point`. With `keep_end`, the transcript's end is kept, if it has a message.

    Of the versions that the place then has beside the transcript, the newest `max_kept` stay. Where one is
    `incoming`, they all do.
    """
    last_span = await transcript.last_span(point)
    assert last_span
    point = last_span.last
    branching = await transcript.branching(point)
    end = tuple([span async for span in transcript.spans(point + 1)])
    old = await read_versions(transcript, branching)

    # A version of this place may branch off after `point`, from a gap that now leaves the transcript. It is
    # moved back to `point`, so that it can still be selected.
    versions = [replace(each, point=min(each.point, point)) for each in old if each != incoming]
    erased: list[Span] = []
    if keep_end and branching.standing is not None:
        versions.append(Version(point, branching.standing, end))
    else:
        erased += end
    versions.sort(key=lambda version: version.head)
    excess = 0 if incoming else max(0, len(versions) - max_kept)
    erased += [span for version in versions[:excess] for span in version.spans]
    erased = await with_inner_versions(transcript, erased, but={version.head for version in old})
    regrouping = Regrouping(old, versions[excess:], erased)
    erases_messages = bool(excess) or (not keep_end and branching.standing is not None)
    return Swap(last_span, branching.standing, regrouping, incoming, erases_messages, transcript.end)


async def with_inner_versions(
    transcript: StoredTranscript, spans: Iterable[Span], *, but: Container[int] = ()
) -> list[Span]:
    """Add to `spans` those of all the versions that branch off from them, at any depth.

    The versions whose heads are in `but` are left out. A version starts after the point at which it branches
    off, so one pass in order finds them all.
    """
    found = sorted(spans)
    if found:
        async for version in transcript.values(*keys.versions_from(found[0].first, LAST_POINT), Version):
            if version.point > found[-1].last:
                break
            if covers(found, version.point) and version.head not in but:
                for span in version.spans:
                    insort(found, span)
    return found


def apply_swap(run: LoadedRun, swap: Swap) -> None:
    """Carry out a swap in the store. The run's turns must have ended. Views are not told."""
    regrouping = _with_late_results(swap, Span(swap.read_until + 1, places.last_point(run)))
    places.drop_import(run)
    run.decision.changes.append(Erase(run.topic, keys.path(swap.last_span.first), keys.path(LAST_POINT)))
    for span in (swap.last_span, *swap.incoming_spans):
        run.put(keys.path(span.first), span)
    places.start_span(run)
    regroup(run, regrouping)
    run.removals += 1
    if swap.erases_messages:
        places.note_erasing(run)


def _with_late_results(swap: Swap, late: Span) -> Regrouping:
    """Let the places that were added since the swap was read go with the rest of the transcript's end."""
    regrouping = swap.regrouping
    if not any(version.head == swap.standing for version in regrouping.new):
        return replace(regrouping, erased=joined([*regrouping.erased, late]))
    new = [
        replace(version, spans=tuple(joined([*version.spans, late])))
        if version.head == swap.standing
        else version
        for version in regrouping.new
    ]
    return replace(regrouping, new=new)


def numbered(stored: StoredMessage, swap: Swap) -> Message:
    """Give a message that was read before a swap with the version number that it has afterwards."""
    if not swap.incoming or stored.ordinal != swap.incoming.head:
        return stored.message
    others = swap.regrouping.new
    older = sum(version.head < stored.ordinal for version in others)
    return replace(stored.message, version=older + 1, version_count=len(others) + 1)


def regroup(run: LoadedRun, regrouping: Regrouping) -> None:
    for span in joined(regrouping.erased):
        run.decision.changes.append(Erase(run.topic, *keys.versions_from(*span)))
    places.erase_later(run, regrouping.erased, "all")
    for version in regrouping.old:
        if version not in regrouping.new:
            run.erase(keys.version(version.point, version.head))
            run.erase(keys.version_mark(version.point, version.head))
    for version in regrouping.new:
        if version not in regrouping.old:
            run.put(keys.version(version.point, version.head), version)
            run.put(keys.version_mark(version.point, version.head), None)


async def read_path_of(transcript: StoredTranscript, ordinal: int) -> tuple[StoredTranscript, Version | None]:
    """Find a reader of the transcript, or of the version, that has a message. For a version, give it too."""
    if await transcript.holds(ordinal):
        return transcript, None
    version = await transcript.version_with(point_of(ordinal))
    assert version
    return transcript.along(version.spans), version


async def read_removal(path: StoredTranscript, version: Version | None, ordinals: list[int]) -> Regrouping:
    """Plan what becomes of a version, which `path` reads, when it loses the messages at `ordinals`.

    If its first message goes, the next is its head. The versions of that next message then join its place.
    """
    if version is None or version.head not in ordinals:
        return Regrouping()
    branching = await path.without(ordinals).branching(version.point)
    inner = await read_versions(path, branching)
    joining = [replace(each, point=version.point) for each in inner]
    if branching.standing is None:
        return Regrouping([version, *inner], joining, version.spans)
    return Regrouping([version, *inner], [replace(version, head=branching.standing), *joining])
