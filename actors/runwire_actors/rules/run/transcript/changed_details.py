"""Changing the details of messages: their annotations, their endings, and the questions closed after them."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from runwire_actors.records import keys
from runwire_actors.records.notices import DetailsShifted
from runwire_actors.records.paths import gap_after
from runwire_actors.records.types import MessagePlace
from runwire_actors.rules.run.state.details import shown_questions
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import places
from runwire_protocol import events as e
from runwire_protocol.errors import Ending
from runwire_protocol.state import ClosedQuestion, Message


def set_annotations(run: LoadedRun, message: MessagePlace, annotations: Mapping[str, Any]) -> None:
    if annotations:
        run.put(keys.annotations(message.ordinal), annotations)
    else:
        run.erase(keys.annotations(message.ordinal))
    run.emit(e.MessageAnnotated(message.id, dict(annotations)))


def set_ending(run: LoadedRun, answered: MessagePlace, ending: Ending) -> None:
    run.put(keys.at_point(gap_after(answered.ordinal), keys.ENDING), ending)
    run.emit(e.MessageAnswered(answered.id, ending))


def keep_question(run: LoadedRun, question: ClosedQuestion) -> None:
    """Put a question that has just been closed at the end of the transcript, after its last message."""
    store_question(run, places.open_last_gap(run), question)
    if run.replica.messages:
        last = run.replica.message(next(reversed(run.replica.messages)))
        run.emit(e.QuestionsKept(last.id, shown_questions((*last.questions, question), run.limits)))


def store_question(run: LoadedRun, after_ordinal: int, question: ClosedQuestion) -> None:
    run.head.closed_questions += 1
    run.put(keys.closed_question(gap_after(after_ordinal), run.head.closed_questions), question)


def show(run: LoadedRun, message: Message) -> None:
    """Tell views of each detail in which their copy of `message`, if they have one, differs."""
    id = message.id
    if id not in run.replica.messages:
        return
    shown = run.replica.message(id)
    if shown.ending != message.ending:
        run.emit(e.MessageAnswered(id, message.ending))
    if shown.questions != message.questions:
        run.emit(e.QuestionsKept(id, message.questions))
    if (shown.version, shown.version_count) != (message.version, message.version_count):
        run.emit(e.VersionsCounted(id, message.version, message.version_count))


class StoredDetails(Struct, frozen=True):
    """The recent messages with the details that the store has for them."""

    recent: list[Message]
    versions_ahead: int


async def read_shifted(store: RunStore, notice: DetailsShifted) -> StoredDetails:
    limits = store.run.limits
    recent = await store.transcript.recent(limits, limits.snapshot_bytes)
    return StoredDetails([each.message for each in recent], await store.transcript.versions_ahead())


def on_shifted(run: LoadedRun, notice: DetailsShifted, stored: StoredDetails) -> None:
    run.versions_ahead = stored.versions_ahead
    for message in stored.recent:
        show(run, message)
