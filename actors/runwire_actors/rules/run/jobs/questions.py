"""Opening, showing and closing questions. `users/answering.py` has the rules for a person's answer.

Each open question is copied to every run above the one that asks, so the root shows them all.
"""

from collections.abc import Iterable
from typing import Any

from runwire_actors.records.notices import QuestionAsked, QuestionEnded
from runwire_actors.records.types import JobRecord, QuestionRecord
from runwire_actors.rules.run.jobs import deadlines
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import changed_details
from runwire_protocol.events import QuestionClosed, QuestionOpened
from runwire_protocol.operations import Ask, AskApproval
from runwire_protocol.state import ClosedQuestion, Question
from runwire_protocol.wire import pack


def check_limits(run: LoadedRun, operation: Ask | AskApproval) -> None:
    """Refuse a question that is too large, or one too many."""
    run.limits.check_size("The question, with its choices and data,", len(pack(operation)), "inline_bytes")
    run.limits.check_count("open questions", len(run.questions) + 1, "max_live_children")


def ask(run: LoadedRun, job: JobRecord, prompt: str, *, has_effect_key: bool = False, **fields: Any) -> str:
    """Open a question for a job, and give its id. `fields` are further fields of the `Question`."""
    id = f"{run.id}~{run.mint('q').replace('~', 'e')}"
    question = Question(id, run.id, prompt, **fields)
    _open(run, QuestionRecord(id=id, question=question, job=job.id, has_effect_key=has_effect_key))
    turn = run.turn_of(job)
    about = {"agent": turn.agent, "turn_id": turn.id, "call_id": question.call and question.call.id}
    run.log("question_opened", turn.prompt.origin.author, question_id=id, **about)
    return id


def asker_of(question_id: str) -> str:
    """The id of the run that asked a question.

    It is part of the question's id, so that a run above can pass on even an answer that comes too late.
    """
    return question_id.rpartition("~q")[0]


def _open(run: LoadedRun, record: QuestionRecord) -> None:
    track(run, record)
    run.notify_parent(QuestionAsked(record.question))


def track(run: LoadedRun, record: QuestionRecord) -> None:
    """Save an open question, line it up to be shown, and pause the timeouts that must wait for it."""
    run.unshown_questions[record.id] = run.save(record)
    deadlines.note_wait_for_person(run, record.job, record.id, waits=True)


def show_waiting(run: LoadedRun) -> None:
    """Show views the unshown questions, in order, while a snapshot has room. At least one is always shown."""
    while run.unshown_questions and (run.window.room > 0 or not run.replica.questions):
        oldest = next(iter(run.unshown_questions))
        run.emit(QuestionOpened(run.unshown_questions.pop(oldest).question))


def close(run: LoadedRun, closed: QuestionClosed) -> None:
    """Close a question here and in the runs above, unless it is closed already.

    It stays in the transcript of the run that asked. If it was answered, it stays in those above too.
    """
    record = run.questions.get(closed.question_id)
    if record is None:
        return
    run.drop(record)
    deadlines.note_wait_for_person(run, record.job, record.id, waits=False)
    was_shown = run.unshown_questions.pop(record.id, None) is None
    if was_shown:
        run.emit(closed)
    if record.job:
        run.log("question_closed", closed.author, question_id=record.id, answered=closed.answered)
    if record.job or closed.answered:
        changed_details.keep_question(run, _as_closed(record.question, closed))
    run.notify_parent(QuestionEnded(closed))


def _as_closed(question: Question, closed: QuestionClosed) -> ClosedQuestion:
    call_id = question.call.id if question.call else None
    answer = closed.answered, closed.value, closed.note, closed.author
    return ClosedQuestion(question.id, question.run_id, question.prompt, call_id, *answer)


def withdraw(run: LoadedRun, records: Iterable[QuestionRecord]) -> None:
    """Close questions with no answer."""
    for record in list(records):
        close(run, QuestionClosed(record.id))


def on_asked_below(run: LoadedRun, notice: QuestionAsked) -> None:
    _open(run, QuestionRecord(id=notice.question.id, question=notice.question))


def on_ended_below(run: LoadedRun, notice: QuestionEnded) -> None:
    close(run, notice.closed)
