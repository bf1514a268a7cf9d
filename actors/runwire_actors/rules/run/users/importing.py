"""Appending messages that start no turn: an import, or a post that nobody asked for.

An import of several requests is stored from the transcript's next free place on, where no reader looks. Its
last request moves the transcript's end past it, in one small step. Whatever takes a place before then drops
the import, and so does `silence_s` without a request. Long work then erases it.
"""

from collections.abc import Sequence

from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from runwire_actors.records import keys
from runwire_actors.records.messages import Prompt
from runwire_actors.records.paths import Span, gap_before, point_of
from runwire_actors.records.types import OpenImport
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.digests import digest
from runwire_actors.rules.run.state.loaded_run import IMPORT_ID, LoadedRun
from runwire_actors.rules.run.state.open_rounds import is_answerable
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import messages, places
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.turns.start_and_end import tell_tabs_of_answer
from runwire_actors.rules.run.users import import_checks
from runwire_protocol.content.labels import merged_annotations
from runwire_protocol.conversation_commands import AppendedMessage, AppendMessages, DropImport
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Origin


class ImportFacts(Struct, frozen=True):
    """What one request of an import must know from the store."""

    is_repeat: bool = False
    taken_ids: Sequence[str] = ()
    """Those of its messages' ids that the run has had."""
    recent: Sequence[Message] = ()
    """For the last request: the last messages of the earlier ones, as many as a snapshot holds."""


async def read_for_append(store: RunStore, command: AppendMessages) -> ImportFacts:
    run = store.run
    opened = run.head.open_import
    is_open = opened is not None and opened.id == command.id
    stored = await store.get(keys.imported(command.id, command.offset), bytes)
    if stored == digest(command):
        return ImportFacts(is_repeat=True)
    if not is_open and await store.has(keys.imported(command.id, 0)):
        raise RunwireError("id_conflict", f"{command.id!r} was appended with other messages. Use a new id.")

    ids = [message.id for message in command.messages]
    found = await store.get_many([key for id in ids for key in (keys.index(id), keys.sent(id))])
    taken_ids = [id for id in ids if keys.index(id) in found or keys.sent(id) in found or id in run.entries]
    if not (opened and is_open) or command.more:
        return ImportFacts(False, taken_ids)
    first = run.head.next_ordinal
    staged = Span(point_of(first), gap_before(first + opened.count))
    with_staged = store.transcript.along([staged], after=store.transcript.end)
    recent = await with_staged.recent(run.limits, run.window.room_for_kept)
    return ImportFacts(False, taken_ids, [each.message for each in recent if each.ordinal >= first])


def is_new(command: AppendMessages, facts: ImportFacts) -> bool:
    return not facts.is_repeat


def must_wait(run: LoadedRun, command: AppendMessages) -> bool:
    """Whether an import must wait for erasing, as the messages being erased may have its ids."""
    return run.exists and bool(run.head.erasures)


def append(run: LoadedRun, command: AppendMessages, facts: ImportFacts) -> Forward | None:
    """Store one request's messages. If it is the import's last, put them all in the transcript."""
    if facts.is_repeat:
        return None
    opened = run.head.open_import
    if run.busy:
        raise RunwireError("run_busy", f"Run {run.id!r} is answering. Stop it, or wait, to append messages.")
    if opened and not command.offset:  # the newer import wins, as the other's caller may be gone
        places.drop_import(run)
        return Forward(command)
    if command.offset and not (opened and (opened.id, opened.count) == (command.id, command.offset)):
        raise RunwireError(
            "run_busy", f"Run {run.id!r} changed during the import, so nothing was appended. Try again."
        )
    opened = opened or OpenImport(command.id)
    new_messages = [_as_message(run, each) for each in command.messages]
    open_calls = import_checks.check(run, command, new_messages, opened.open_calls, facts.taken_ids)

    run.put(keys.imported(command.id, command.offset), digest(command))
    run.head.has_copies = True
    if command.more:
        _hold_back(run, opened, new_messages, open_calls)
    else:
        _finish(run, opened, facts.recent, new_messages)
    return None


def _as_message(run: LoadedRun, appended: AppendedMessage) -> Message:
    fields = asdict(appended)
    fields["parts"] = tuple(replace(part, dropped_chars=0) for part in appended.parts)
    fields["annotations"] = merged_annotations({}, appended.annotations)
    if appended.created_at is UNSET:
        fields["created_at"] = run.now.wall
    if appended.role in ("assistant", "tool"):
        fields["agent"] = appended.agent or run.head.agents[0]
    return Message(**fields)


def _prompt_of(message: Message) -> Prompt | None:
    """The prompt with which a regenerate would answer an imported message."""
    return Prompt(message.id, Origin(message.author), message.to) if is_answerable(message) else None


def _hold_back(
    run: LoadedRun, opened: OpenImport, new_messages: list[Message], open_calls: tuple[str, ...]
) -> None:
    for ordinal, message in enumerate(new_messages, run.head.next_ordinal + opened.count):
        shown = messages.shorten_for_views(run, message)
        messages.store(run, ordinal, shown, shown != message, _prompt_of(message))
    run.head.open_import = OpenImport(opened.id, opened.count + len(new_messages), open_calls)
    run.set_deadline(IMPORT_ID, run.now.up + run.limits.silence_s)


def _finish(run: LoadedRun, opened: OpenImport, recent: Sequence[Message], last: list[Message]) -> None:
    added = [*recent, *last]
    if any(map(is_answerable, added)):  # the last exchange's turns are no longer those of the last message
        exchanges.start_generation(run)
    if opened.count:
        run.head.next_ordinal += opened.count
        run.versions_ahead = 0
        if len(recent) < opened.count:
            messages.page_out_all(run)
        messages.show_added(run, recent)
        run.log("transcript_changed", run.author)  # no step could name all their messages
    run.head.open_import = None
    run.deadlines.pop(IMPORT_ID, None)
    for message in last:
        shown = messages.shorten_for_views(run, message)
        messages.place(run, shown, shown != message, _prompt_of(message))
    if answers := [message.id for message in added if message.role == "assistant"]:
        tell_tabs_of_answer(run, answers[-1])
    run.decision.is_use = bool(added)


def drop(run: LoadedRun, command: DropImport) -> None:
    if run.head.open_import and run.head.open_import.id == command.id:
        places.drop_import(run)
