"""A person's answer to a question or an approval. The first answer that fits wins.

Any run above the one that asks takes the answer too, and forwards it.
"""

from typing import Any

from msgspec.structs import asdict, replace

from runwire_actors.records import keys
from runwire_actors.records.notices import ApprovalRemembered
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run.jobs import outcomes, questions
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.tools import approvals, remembered_approvals
from runwire_actors.rules.run.tools.changed_arguments import changed_arguments
from runwire_protocol.commands import Answer
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import QuestionClosed
from runwire_protocol.ids import is_within
from runwire_protocol.state import Question
from runwire_protocol.topics import run_topic
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Outcome


class AnswerFromAbove(Answer, frozen=True, tag="answer_from_above"):
    """An `Answer` that was given at a run above the one that asks, and is forwarded from there."""

    given_at: str = ""
    """The run at which the answer was given. A remembered approval is kept there."""


async def read_was_answered(store: RunStore, command: Answer) -> bool:
    return await store.has(keys.answered(command.question_id))


def answer(run: LoadedRun, command: Answer, was_answered: bool) -> Forward | None:
    """Close a question with an answer that fits it, and let the job that asked go on."""
    id = command.question_id
    asker = questions.asker_of(id)
    if command.remember and not isinstance(command, AnswerFromAbove):
        remembered_approvals.check_room(run)
    if asker != run.id and is_within(asker, run.id):
        return Forward(AnswerFromAbove(**asdict(replace(command, run=asker)), given_at=run.id))
    if was_answered:
        raise RunwireError("already_answered", f"Question {id!r} has been answered. The first answer stands.")
    record = run.questions.get(id)
    if record is None:
        raise RunwireError(
            "not_found", f"Run {run.id!r} has no open question {id!r}. Its turn may have ended."
        )
    _check_fits(run, record.question, command)
    call = run.calls[str(record.question.call.id)] if record.question.call else None
    arguments = changed_arguments(run, call, command)

    run.put(keys.answered(id), command.author)
    if call and command.remember:
        _remember(run, command, call.part.name)
    questions.close(run, QuestionClosed(id, True, command.value, command.note, command.author))
    if call:
        approvals.apply_answer(run, call, command, arguments)
    else:
        outcomes.add(run, record.job, Outcome(id, value=command.value))
    return None


def _remember(run: LoadedRun, command: Answer, tool: str) -> None:
    """Have a tool's approval remembered in the run at which the answer was given."""
    notice = ApprovalRemembered(tool, command.author)
    if isinstance(command, AnswerFromAbove):
        run.notify(run_topic(command.given_at), notice)
    else:
        remembered_approvals.remember(run, notice)


def _check_fits(run: LoadedRun, question: Question, answer: Answer) -> None:
    """Refuse an answer that is not among the choices, is too large, or has a `remember` that cannot apply."""
    if question.choices and not any(_is_same(answer.value, choice) for choice in question.choices):
        raise RunwireError("invalid", f"The answer must be one of {as_text(question.choices)[:500]}.")
    run.limits.check_size("The answer", len(pack(answer.value)), "inline_bytes")
    if answer.remember:
        if not (question.call and answer.value):
            raise RunwireError("invalid", "`remember` goes only with an answer that approves a call.")
        if answer.arguments is not None:
            raise RunwireError("invalid", "`remember` and `arguments` cannot go together. Choose one.")
        if not question.rememberable:
            raise RunwireError(
                "invalid", "This tool decides call by call whether to ask, so that cannot be remembered."
            )


def _is_same(value: Any, choice: Any) -> bool:
    """Compare two JSON values. In Python `True == 1`, but in JSON they differ."""
    return bool(value == choice) and isinstance(value, bool) == isinstance(choice, bool)
