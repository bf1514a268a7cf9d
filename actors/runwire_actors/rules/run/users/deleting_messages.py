"""Deleting one message of any version for good.

A call and its result never part: a call's message takes its results with it, and a deleted result takes its
call out of that call's message. What agents saved after the message may quote it, so that goes too, on every
path that leads through the message. The step only hides all this, and long work erases it.
"""

from collections.abc import Sequence

from msgspec import Struct

from runwire_actors.records import keys
from runwire_actors.records.messages import WholeMessage
from runwire_actors.records.notices import DetailsShifted
from runwire_actors.records.paths import Span, Version, point_of
from runwire_actors.rules.run.state import named_messages
from runwire_actors.rules.run.state.details import with_details
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore, no_such_message
from runwire_actors.rules.run.state.stored_transcript import StoredMessage, StoredTranscript
from runwire_actors.rules.run.transcript import messages, places, versions
from runwire_actors.rules.run.turns import exchanges
from runwire_protocol import events as e
from runwire_protocol.content.parts import Part, ToolCall
from runwire_protocol.conversation_commands import DeleteMessage
from runwire_protocol.errors import RunwireError
from runwire_protocol.messages.calls import calls_in, results_in
from runwire_protocol.replicas.tail import with_parts
from runwire_protocol.state import Message


class ChangedCaller(Struct, frozen=True):
    """A message that stays, but without a call whose result is deleted."""

    stored: StoredMessage
    whole: WholeMessage | None


class DeletionFacts(Struct, frozen=True):
    """All that goes with a message."""

    removed: dict[int, str]
    """The ids of the messages that go, by their ordinals."""
    caller: ChangedCaller | None
    detail_keys: Sequence[str]
    """The keys of their endings, and of the questions that were closed after them."""
    later_spans: Sequence[Span]
    """All that follows them, in any version."""
    regrouping: versions.Regrouping
    recent: Sequence[Message] | None
    """The transcript's last messages afterwards, or None if the message is in an earlier version."""


async def read_for_delete(store: RunStore, command: DeleteMessage) -> DeletionFacts:
    run = store.run
    if run.busy:
        raise RunwireError("run_busy", f"Run {run.id!r} is answering. Stop it, or wait, to delete a message.")
    answer = await named_messages.answer(store.transcript, command.id)
    first, *rest = [place.id for place in answer] or [command.id]
    index = await store.transcript.index_in_any_version(first)
    if index is None:
        raise no_such_message(run.id, command.id)
    path, version = await versions.read_path_of(store.transcript, index.ordinal)
    target = await path.message_at(index.ordinal)
    assert target

    removed = await _read_with_results(path, target, set(rest))
    caller = await _read_caller(path, target)
    if caller and not caller.stored.message.parts:
        removed[caller.stored.ordinal] = caller.stored.message.id
        caller = None
    later_spans = [span async for span in path.spans(point_of(min(removed)))]
    recent = None if version else await path.without(removed).recent(run.limits, run.window.room_for_kept)
    return DeletionFacts(
        removed,
        caller,
        [key for ordinal in removed for key in await _read_detail_keys(path, ordinal)],
        await versions.with_inner_versions(path, later_spans) if run.head.memory_keys() else (),
        await versions.read_removal(path, version, list(removed)),
        None if recent is None else [each.message for each in recent],
    )


async def _read_with_results(path: StoredTranscript, first: StoredMessage, rest: set[str]) -> dict[int, str]:
    """Find a message, the later ones whose ids are `rest`, and the results of all their calls."""
    open_calls = calls_in(first.message)
    found = {first.ordinal: first.message.id}
    later = path.messages(point_of(first.ordinal) + 1)
    while (open_calls or rest) and (stored := await anext(later, None)):
        message = stored.message
        if message.id in rest or results_in(message) & open_calls:
            rest.discard(message.id)
            open_calls = (open_calls | calls_in(message)) - results_in(message)
            found[stored.ordinal] = message.id
    return found


async def _read_caller(path: StoredTranscript, target: StoredMessage) -> ChangedCaller | None:
    """For a tool's result, find the message that has its call, and give that without the call."""
    answered = results_in(target.message)
    if not answered:
        return None

    def is_call(part: Part) -> bool:
        return isinstance(part, ToolCall) and part.id in answered

    def without_call(message: Message) -> Message:
        return with_parts(message, tuple(part for part in message.parts if not is_call(part)))

    async for ordinal, message, has_whole in path.messages(last=point_of(target.ordinal), backwards=True):
        if any(map(is_call, message.parts)):
            whole = await path.get(keys.whole(message.id), WholeMessage) if has_whole else None
            if whole:
                position = list(map(is_call, whole.message.parts)).index(True)
                files = {at - (at > position): sha256 for at, sha256 in whole.files.items()}
                whole = WholeMessage(without_call(whole.message), files)
            return ChangedCaller(StoredMessage(ordinal, without_call(message), has_whole), whole)
    return None


async def _read_detail_keys(path: StoredTranscript, ordinal: int) -> list[str]:
    """Find a message's endings and closed questions, on this path and in each version that follows it."""
    found = []
    for point, name, key, _ in await path.details_after(ordinal):
        if name.startswith(keys.VERSION):
            version: Version = await path.get(keys.version(point, keys.number_in(key)), Version)
            found += await _read_detail_keys(path.along(version.spans), ordinal)
        else:
            found.append(key)
    return found


def delete(run: LoadedRun, command: DeleteMessage, facts: DeletionFacts) -> None:
    """Hide a message and all that goes with it, and take it out of views."""
    places.drop_import(run)
    places.end_span(run)  # so that no later summary is saved in a gap that is being erased
    places.erase_later(
        run, [Span(point_of(ordinal), point_of(ordinal)) for ordinal in facts.removed], "messages"
    )
    places.erase_later(run, facts.later_spans, "memory")
    for key in facts.detail_keys:
        run.erase(key)
    versions.regroup(run, facts.regrouping)
    if facts.caller:
        ordinal, message, has_whole = facts.caller.stored
        messages.store_parts(run, ordinal, message, has_whole)
        if facts.caller.whole:
            run.put(keys.whole(message.id), facts.caller.whole)
    places.note_erasing(run)
    for id in facts.removed.values():
        run.log("transcript_changed", run.author, message_id=id)
    last_turns = (run.turns[id] for id in run.replica.turns)
    if any(turn.prompt.message in facts.removed.values() for turn in last_turns):
        ending = run.head.ending
        exchanges.start_generation(run)  # those turns still hold the message's author, claims and metadata
        run.head.ending = ending
    run.notify(run.topic, DetailsShifted())
    if facts.recent is not None:
        _show(run, facts, facts.recent)


def _show(run: LoadedRun, facts: DeletionFacts, recent: Sequence[Message]) -> None:
    shown = run.replica.messages
    for id in facts.removed.values():
        run.emit(e.MessageRemoved(id))
    if facts.caller and (id := facts.caller.stored.message.id) in shown:
        messages_now = list(shown.values())
        position = list(shown).index(id)
        run.emit(e.TranscriptCut(id, tuple(messages_now[:position])))
        changed = with_details(facts.caller.stored.message, messages_now[position])
        messages.show_added(run, [changed, *messages_now[position + 1 :]])
    elif not shown and recent:  # a view that holds no message could not ask for older ones
        run.emit(e.TranscriptCut(facts.removed[min(facts.removed)], tuple(recent)))
