"""Approvals: asking a person whether a call may run. What runs is exactly what was shown and approved."""

from typing import Any

from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import holding, questions
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.tools import rounds
from runwire_protocol.commands import Answer
from runwire_protocol.worker_commands import Outcome

DENIED = "The user denied this call."
"""What the model is told of a denied call. Code goes by `ToolResult.denied`, never by this text."""


def ask(run: LoadedRun, call: CallRecord, *, asker: TurnRecord | CallRecord, **fields: Any) -> str:
    """Open the question whether a call may run, and give its id. `fields` are the `Question`'s.

    The call has not started, so no worker holds it while it waits, and it has no timeout.
    """
    with call_states.transition(run, call, CallEvent.APPROVAL_ASKED):
        holding.release(run, call)
        prompt = f"Run {call.part.name}?"
        call.question = questions.ask(run, asker, prompt, choices=(True, False), call=call.part, **fields)
    return call.question


def approve_from_memory(run: LoadedRun, call: CallRecord) -> str:
    """Approve a call with no question, because its tool's approval is remembered.

    To the worker it looks as if a person had answered at once. Returns an id that stands for the question.
    """
    with call_states.transition(run, call, CallEvent.APPROVED_FROM_MEMORY):
        holding.release(run, call)
        call.approved = True
        call.is_held = run.is_reported(call)
    id = run.mint("a")
    rounds.tell_reporting_agent(run, call, Outcome(id, value=True))
    return id


def apply_answer(
    run: LoadedRun, call: CallRecord, answer: Answer, changed_arguments: dict[str, Any] | None
) -> None:
    """Let a call go on if a person's answer approves it, and else give it the denial as its result."""
    note = f" They said: {answer.note}" if answer.note else ""
    denial = None if answer.value else DENIED + note
    outcome = Outcome(answer.question_id, value=answer.value, remembered=answer.remember, denial=denial)
    rounds.tell_reporting_agent(run, call, outcome)
    call.approved = answer.value
    call.changed_arguments = changed_arguments
    call.parameters = {}
    if call.approved:
        with call_states.transition(run, call, CallEvent.APPROVED):
            call.question = None
            call.is_held = run.is_reported(call)
            run.save(call)
    else:
        rounds.finish(run, call, CallEvent.DENIED, denial)
