"""Open questions. Each is copied to every run above the one that asks, so the root shows them all."""

from collections.abc import Iterable
from typing import Any

from runwire_actors.records.notices import Asked, Withdrawn
from runwire_actors.records.types import Facts, JobRecord, QuestionRecord
from runwire_actors.rules.run.jobs import note_asking
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.events import QuestionClosed, QuestionOpened
from runwire_protocol.state import Question
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Ask, AskApproval


def ask(run: LoadedRun, job: JobRecord, prompt: str, *, keyed: bool = False, **fields: Any) -> str:
    question = Question(f"{run.id}~{run.mint('q').replace('~', 'e')}", run.id, prompt, **fields)
    _open(run, QuestionRecord(id=question.id, question=question, job=job.id, keyed=keyed))
    return question.id


def check(run: LoadedRun, operation: Ask | AskApproval) -> None:
    run.limits.check_size("The question, with its choices and data,", len(pack(operation)), "inline_bytes")
    run.limits.check_count("open questions", len(run.questions) + 1, "max_live_children")


def asker_of(question_id: str) -> str:
    """The run that asked. It is in the id, so that a run above can pass on even an answer that is late."""
    return question_id.rpartition("~q")[0]


def _open(run: LoadedRun, asking: QuestionRecord) -> None:
    admit(run, asking)
    run.notify_parent(Asked(asking.question))


def admit(run: LoadedRun, asking: QuestionRecord) -> None:
    run.unshown_questions[asking.id] = run.save(asking)
    note_asking(run, asking.job, asking.id, asks=True)


def reveal(run: LoadedRun) -> None:
    """Show questions in order while there is room. The rest wait for earlier ones to be answered."""
    while run.unshown_questions and (run.window.room > 0 or not run.replica.questions):
        run.emit(QuestionOpened(run.unshown_questions.pop(next(iter(run.unshown_questions))).question))


def close(run: LoadedRun, closed: QuestionClosed) -> None:
    if asking := run.questions.get(closed.question_id):
        run.drop(asking)
        note_asking(run, asking.job, asking.id, asks=False)
        if not run.unshown_questions.pop(asking.id, None):
            run.emit(closed)
        run.notify_parent(Withdrawn(closed))


def withdraw(run: LoadedRun, askings: Iterable[QuestionRecord]) -> None:
    for asking in list(askings):
        close(run, QuestionClosed(asking.id))


def on_asked(run: LoadedRun, notice: Asked, facts: Facts) -> None:
    _open(run, QuestionRecord(id=notice.question.id, question=notice.question))


def on_withdrawn(run: LoadedRun, notice: Withdrawn, facts: Facts) -> None:
    close(run, notice.closed)
