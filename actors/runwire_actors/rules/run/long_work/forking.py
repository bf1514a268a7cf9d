"""Forking: a new run copies a path of another run, its *source*, straight from the store.

The source's actor has no part in it, and goes on serving. The path is fixed at the start, and an edit moves
no record, so the source may be edited meanwhile. Only if it erases messages does the fork fail. Records keep
their keys, and the fork's transcript is one span over them all. The run's head is stored last, so until then
there is no such run.
"""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage
from runwire_actors.records.paths import FIRST_POINT, Span, covers, gap_before, ordinal_after, point_of
from runwire_actors.records.signals import GiveUpFork
from runwire_actors.records.store import Put
from runwire_actors.records.types import AnyRecord, ForkProgress, PendingRecord, RunHead
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.digests import digest
from runwire_actors.rules.run.lifecycle import creating, marks
from runwire_actors.rules.run.long_work.chunk import CHUNK_BYTES, CHUNK_MESSAGES, CHUNK_RECORDS, Chunk
from runwire_actors.rules.run.state import named_messages
from runwire_actors.rules.run.state.details import without_details
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.open_rounds import open_after
from runwire_actors.rules.run.state.run_records import RunRecords, read_head
from runwire_actors.rules.run.state.run_store import RunStore, no_such_message
from runwire_actors.rules.run.state.stored_transcript import StoredTranscript
from runwire_actors.rules.run.transcript import messages
from runwire_protocol.content.parts import ToolCall, ToolResult
from runwire_protocol.conversation_commands import Fork
from runwire_protocol.errors import RunwireError
from runwire_protocol.messages.calls import results_in
from runwire_protocol.state import Message
from runwire_protocol.wire import decoder, pack

NO_RESULT = "The conversation was forked before this call had a result."

_COPIED_FIELDS = (
    *("agents", "muted", "title", "agent_titled", "metadata", "labels", "mode", "order", "auto_turns"),
    *("mentions", "checkpointed", "summarized", "closed_questions"),
)


# Starting


class ForkSource(NamedTuple):
    """The head of the run to copy, and the spans of the path to copy."""

    head: RunHead
    spans: tuple[Span, ...]


async def read_source(store: RunStore, command: Fork) -> ForkSource | None:
    """Find what to copy, or give None if a run with the fork's id exists."""
    if store.run.exists:
        return None
    while head := await read_head(store.reads, store.space, command.source):
        source = StoredTranscript(store.reads, store.space, command.source, head)
        last = await _last_point(source, command.at)
        spans = tuple([span async for span in source.spans(last=last)])
        now = await read_head(store.reads, store.space, command.source)
        if now and (now.run_key, now.swaps) == (head.run_key, head.swaps):  # else it was edited meanwhile
            return ForkSource(head, spans)
    raise RunwireError("not_found", f"There is no run {command.source!r} in this space.")


async def _last_point(source: StoredTranscript, at: str | None) -> int:
    """Where a fork through the message `at`, or through the last finished message, ends.

    A message that is answered comes without what its answer left. Any other comes with the gap after it, and
    with the results that follow it directly. `_copy_results` finds any others that its calls need.
    """
    if at is None:
        last = source.end
        async for ordinal, message, _ in source.messages(backwards=True):
            if message.status != "streaming":
                break
            last = gap_before(ordinal)
        return last
    named = await named_messages.places(source, at)
    index = await source.index(named[-1].id) if named else None
    if index is None:
        raise no_such_message(source.run_id, at)
    if index.prompt:
        return point_of(index.ordinal)
    open_calls, _ = await open_after(source, index.ordinal)
    async for ordinal, message, _ in source.messages(point_of(index.ordinal) + 1):
        if not results_in(message) & open_calls:
            return gap_before(ordinal)
    return source.end


def start(run: LoadedRun, command: Fork, found: ForkSource | None) -> Forward | None:
    """Begin the copying, and forward the command to this same run, where it waits for the copying.

    When it comes back the run exists, so it succeeds as a repeat of the command that created the run.
    """
    if found is None:
        creating.check_is_repeat(run, command)
        return None
    source, spans = found
    next_ordinal = ordinal_after(spans[-1].last)
    head = creating.new_head(
        run,
        digest(command),
        **{name: getattr(source, name) for name in _COPIED_FIELDS},
        inherited=tuple(each._replace(until=min(each.until, next_ordinal)) for each in source.inherited),
        next_ordinal=next_ordinal,
        has_copies=True,
        unindexed=0,
    )
    fork = ForkProgress(head, command.source, source.run_key, source.times_erased, spans, author=run.author)
    run.put(keys.FORK, fork)
    marks.mark_absent(run, is_deleted=False)
    return Forward(command)


async def read_is_unfinished(store: RunStore, signal: GiveUpFork) -> bool:
    return not store.run.exists and await store.has(keys.FORK)


def give_up(run: LoadedRun, signal: GiveUpFork, is_unfinished: bool) -> bool:
    """Have what an unfinished fork has copied erased, as if it were a deleted run's. False for other runs."""
    if is_unfinished:
        run.erase(keys.FORK)
        marks.mark_absent(run, is_deleted=True)
    return is_unfinished


# Copying


class _Copies:
    """The records that one chunk copies, by key."""

    def __init__(self) -> None:
        self.values: dict[str, bytes] = {}
        self.size_bytes = 0

    def add(self, values: dict[str, bytes]) -> None:
        self.values |= values
        self.size_bytes += sum(map(len, values.values()))

    @property
    def is_full(self) -> bool:
        return self.size_bytes >= CHUNK_BYTES or len(self.values) >= CHUNK_RECORDS


async def read_chunk(store: RunStore, fork: ForkProgress) -> Chunk:
    """Read the next records to copy, and move `fork` past them. If none is left, the chunk makes the run."""
    memory_keys = fork.head.memory_keys()
    if fork.section > len(memory_keys) + bool(fork.open_calls):
        own = StoredTranscript(store.reads, store.space, store.run_id, fork.head)
        recent = await own.recent(store.run.limits, store.run.limits.snapshot_bytes)
        return Chunk(advance=partial(_finish, fork, [each.message for each in recent]))

    head = await _unchanged_source(store, fork)
    source = StoredTranscript(store.reads, store.space, fork.source, head).along(fork.spans)
    copies = _Copies()
    if fork.section > len(memory_keys):
        next_point = await _copy_results(store, fork, copies)
    elif fork.section:
        next_point = await _copy_memory(source, fork, memory_keys[fork.section - 1], copies)
    else:
        next_point = await _copy_messages(source, fork, copies)
    await _unchanged_source(store, fork)  # or what was read may have holes

    fork.section += next_point is None
    fork.point = FIRST_POINT if next_point is None else next_point
    puts = [Put(store.topic, key, value) for key, value in copies.values.items()]
    return Chunk(puts, copies.size_bytes, lambda run: run.put(keys.FORK, fork), copies=True)


async def _unchanged_source(store: RunStore, fork: ForkProgress) -> RunHead:
    head = await read_head(store.reads, store.space, fork.source)
    if head is None or head.run_key != fork.source_key:
        raise RunwireError("not_found", f"Run {fork.source!r} was deleted while it was being forked.")
    if head.times_erased != fork.source_times_erased:
        raise RunwireError(
            "run_busy", f"Run {fork.source!r} erased messages while it was being forked. Try again."
        )
    return head


async def _copy_messages(source: StoredTranscript, fork: ForkProgress, copies: _Copies) -> int | None:
    """Copy the next finished messages with their details, and give the point to go on from, if any."""
    ids: list[str] = []
    next_point = None
    streaming_point = None
    async for point, name, key, value in source.records(fork.point):
        if name.startswith(keys.VERSION) or point == streaming_point:
            continue
        if not name:
            if ids and (len(ids) == CHUNK_MESSAGES or copies.is_full):
                next_point = point
                break
            place: PlacedMessage = decoder(PlacedMessage).decode(value)
            if place.message.status == "streaming":
                streaming_point = point
                continue
            ids.append(place.message.id)
            _note_calls(fork, place.message)
            if place.has_whole:
                await _copy_whole(source, place.message.id, copies)
        copies.add({key: value})
    copies.add(await source.get_many([keys.index(id) for id in ids]))
    return next_point


async def _copy_whole(source: RunRecords, id: str, copies: _Copies) -> None:
    wanted = [keys.whole(id)]
    for sha256 in dict.fromkeys(await source.files_of(id)):
        wanted += [keys.file(sha256), keys.file_reference(sha256, id)]
    copies.add(await source.get_many(wanted))


def _note_calls(fork: ForkProgress, message: Message) -> None:
    """Keep an error result ready for each copied call, until its own result has been copied."""
    for part in message.parts:
        if isinstance(part, ToolCall):
            result = ToolResult(part.name, part.provider_id, NO_RESULT, is_error=True, call_id=part.id)
            fork.open_calls[str(part.id)] = Message(
                "", "tool", (result,), agent=message.agent, turn_id=message.turn_id
            )
        elif isinstance(part, ToolResult):
            fork.open_calls.pop(str(part.call_id), None)


async def _copy_memory(
    source: StoredTranscript, fork: ForkProgress, key_of: Callable[[int], str], copies: _Copies
) -> int | None:
    """Copy an agent's next checkpoints, or summaries, and give the point to go on from, if any."""
    seen = 0
    async for key, value in source.scan(*map(key_of, Span(fork.point, fork.spans[-1].last).gaps)):
        point = gap_before(keys.number_in(key))
        if covers(fork.spans, point) and not source.erasure_at(point, "memory"):
            copies.add({key: value})
        seen += 1
        if copies.is_full or seen == CHUNK_RECORDS:
            return point + 1
    return None


async def _copy_results(store: RunStore, fork: ForkProgress, copies: _Copies) -> int | None:
    """Add the results that the source has elsewhere for the open calls. Gives None once all are added."""
    source = RunRecords(store.reads, store.space, fork.source)
    async for result in _later_messages(store, source, fork):
        for call in results_in(result.message) & fork.open_calls.keys():
            del fork.open_calls[call]
            id, ordinal = result.message.id, fork.head.next_ordinal
            fork.head.next_ordinal += 1
            copies.add({keys.place(ordinal): pack(result), keys.index(id): pack(MessageIndex(ordinal, None))})
            await _copy_whole(source, id, copies)
        if not fork.open_calls:
            break
        if copies.is_full:
            return FIRST_POINT
    return None


async def _later_messages(
    store: RunStore, source: RunRecords, fork: ForkProgress
) -> AsyncIterator[PlacedMessage]:
    """Read the source's pending entries and then, as a round may end meanwhile, its later messages."""
    async for record in source.values(keys.HEAD, keys.state(keys.LAST_NUMBER), AnyRecord):
        if isinstance(record, PendingRecord):
            yield PlacedMessage(record.message, record.has_whole)
    transcript = StoredTranscript(store.reads, store.space, fork.source, await _unchanged_source(store, fork))
    async for _, message, has_whole in transcript.messages(fork.spans[-1].last + 1):
        yield PlacedMessage(without_details(message), has_whole)


def _finish(fork: ForkProgress, recent: list[Message], run: LoadedRun) -> None:
    """Make the run exist. A call that has no result in the source gets one, so that none is left open."""
    run.erase(keys.FORK)
    creating.install_head(run, fork.head)
    run.log("run_created", fork.author)
    run.stored_marks = [keys.LONG_WORK]
    messages.show_added(run, recent)
    for result in fork.open_calls.values():
        messages.place(run, replace(result, id=run.mint("m"), created_at=run.now.wall), has_whole=False)
