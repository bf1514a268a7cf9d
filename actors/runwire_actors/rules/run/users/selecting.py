"""Listing the versions of a place in the transcript, and making another of them the transcript."""

from msgspec.structs import replace

from runwire_actors.records.paths import Version, gap_before
from runwire_actors.rules.run.state import named_messages
from runwire_actors.rules.run.state.details import for_views
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore, no_such_message
from runwire_actors.rules.run.state.shortened_parts import shorten_again
from runwire_actors.rules.run.transcript import versions
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.users import cutting
from runwire_protocol.conversation_commands import GetVersions, SelectVersion
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.replicas.tail import trim, with_parts
from runwire_protocol.state import Message
from runwire_protocol.wire import pack


async def _find(store: RunStore, id: str) -> tuple[int, Version | None]:
    """Find a message's ordinal and, unless it is in the transcript, the version that it starts."""
    answer = await named_messages.answer(store.transcript, id)
    index = await store.transcript.index_in_any_version(answer[0].id if answer else id)
    if index is None:
        raise no_such_message(store.run_id, id)
    _, version = await versions.read_path_of(store.transcript, index.ordinal)
    if version and not (version.head == index.ordinal and await store.transcript.has_point(version.point)):
        raise RunwireError(
            "not_found",
            f"The message {id!r} is further inside an earlier version. Select that version first.",
        )
    return index.ordinal, version


async def get_versions(store: RunStore, query: GetVersions) -> tuple[Message, ...]:
    """Read the messages that have stood at one place, oldest first. Together they fit in about a snapshot."""
    run = store.run
    ordinal, version = await _find(store, query.id) if query.id else (run.head.next_ordinal, None)
    branching = await store.transcript.branching(version.point if version else gap_before(ordinal))
    paths = {
        each.head: store.transcript.along(each.spans)
        for each in await versions.read_versions(store.transcript, branching)
    }
    if branching.standing is not None:
        paths[branching.standing] = store.transcript
    found = []
    for number, head in enumerate(sorted(paths), 1):
        stored = await paths[head].message_at(head)
        assert stored
        message = stored.message
        message = run.replica.message(message.id) if message.id in run.replica.tails else message
        message = _within(for_views(message, run.limits), run.limits.snapshot_bytes // len(paths))
        found.append(replace(message, version=number, version_count=len(paths)))
    return tuple(found)


def _within(message: Message, max_bytes: int) -> Message:
    """Shorten a message further if it is larger than about `max_bytes`."""
    if len(pack(message)) <= max_bytes:
        return message
    share = max_bytes // (2 * len(message.parts) or 1)
    parts = tuple(shorten_again(part, share) for part in message.parts)
    return trim(with_parts(message, parts), max_bytes // 8)


async def read_for_select(store: RunStore, command: SelectVersion) -> cutting.CutFacts | None:
    """Read the swap that brings a version back, or give None if its message is in the transcript already."""
    _, version = await _find(store, command.id)
    return await cutting.read(store, version.point, version) if version else None


def select(run: LoadedRun, command: SelectVersion, cut: cutting.CutFacts | None) -> None:
    """Supersede the run's work, and swap the transcript's end for a version. The run ends as that one did."""
    if cut is None:
        return
    cutting.cut_back(run, cut)
    exchanges.start_generation(run)
    for _, message, _ in cut.recent:
        if message.ending:
            run.head.ending = Ending(message.ending.state, message.ending.reason)
    run.decision.is_use = True
