"""A person's answer to a question. Any run above the one that asks takes it, and passes it down."""

from msgspec.structs import asdict, replace

from runwire_actors.records.notices import Remembered
from runwire_actors.records.types import Facts
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run import changed_arguments, jobs, questions, remembered_approvals, rounds
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import QuestionClosed
from runwire_protocol.ids import is_within
from runwire_protocol.state import Question
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Outcome


class AnswerFromAbove(c.Answer, frozen=True, tag="answer_from_above"):
    given_at: str = ""
    """The run that took it, which is the one to remember it."""


def answer(run: LoadedRun, command: c.Answer, facts: Facts) -> Forward | None:
    id, value = command.question_id, command.value
    asker = questions.asker_of(id)
    if command.remember and not isinstance(command, AnswerFromAbove):
        remembered_approvals.check_room(run)
    if asker != run.id and is_within(asker, run.id):
        return Forward(AnswerFromAbove(**asdict(replace(command, run=asker)), given_at=run.id))
    if facts.answered:
        raise RunwireError("already_answered", f"Question {id!r} has been answered. The first answer stands.")
    if (asking := run.questions.get(id)) is None:
        raise RunwireError(
            "not_found", f"Run {run.id!r} has no open question {id!r}. Its turn may have ended."
        )
    _check(run, asking.question, command)
    call = run.calls[str(asking.question.call.id)] if asking.question.call else None
    changed = changed_arguments.changed_arguments(run, call, command)
    run.put(f"answered/{id}", command.author)
    if call and command.remember:
        remembered = Remembered(call.part.name, command.author)
        if isinstance(command, AnswerFromAbove):
            run.notify(run_topic(command.given_at), remembered)
        else:
            remembered_approvals.remember(run, remembered, facts)
    questions.close(run, QuestionClosed(id, True, value, command.note, command.author))
    if call:
        rounds.decide_approval(run, call, command, changed)
    else:
        jobs.settle(run, asking.job, Outcome(id, value=value))
    return None


def _check(run: LoadedRun, question: Question, answer: c.Answer) -> None:
    value, choices = answer.value, question.choices
    if choices and not any(
        value == fit and isinstance(value, bool) == isinstance(fit, bool) for fit in choices
    ):
        raise RunwireError("invalid", f"The answer must be one of {as_text(choices)[:500]}.")
    run.limits.check_size("The answer", len(pack(value)), "inline_bytes")
    if answer.remember:
        if not (question.call and value):
            raise RunwireError("invalid", "`remember` goes only with an answer that approves a call.")
        if answer.arguments is not None:
            raise RunwireError("invalid", "`remember` and `arguments` cannot go together. Choose one.")
        if not question.rememberable:
            raise RunwireError(
                "invalid", "This tool decides call by call whether to ask, so that cannot be remembered."
            )
