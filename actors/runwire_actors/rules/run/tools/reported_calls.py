"""Reported calls: the tool calls that an agent runs by itself, and only shows in the run.

A reported call ends with its turn's worker, unless it has an effect key and is known not to be running. It is
not running while it waits for an approval, nor from then until the agent says that it starts. That start is
granted once, so of all a turn's attempts only one runs the call.
"""

import hashlib

from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import deadlines, outcomes, questions
from runwire_actors.rules.run.jobs.effect_keys import forget, make_once
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.loaded_run import Ancestors, LoadedRun
from runwire_actors.rules.run.tools import approvals, remembered_approvals, rounds
from runwire_protocol.errors import RunwireError
from runwire_protocol.operations import AskApproval, ReportCall
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Outcome


def report(run: LoadedRun, turn: TurnRecord, report: ReportCall) -> str:
    """Open a round for a call, or find the call that has the same effect key, and give the call's id.

    The name and the arguments are part of the key, so an approval never passes to another call.
    """

    def seal() -> str:
        (id,) = rounds.seal(run, turn, (report.call,), reported=True).calls
        run.calls[id].has_effect_key = report.key is not None
        return id

    if report.key is None:
        return make_once(run, turn, "call", None, seal)
    effect_key = hashlib.sha256(pack((report.key, report.call.name, report.call.arguments))).hexdigest()
    return make_once(run, turn, "call", effect_key, seal)


def ask_approval(
    run: LoadedRun, turn: TurnRecord, call: CallRecord | None, asked: AskApproval, ancestors: Ancestors
) -> str:
    """Get a call's approval, and give the id of its outcome. `call` is None if it has its result.

    A call that has an effect key is asked about once before it starts, and every attempt gets that answer.
    """
    effect_key = asked.call_id if call is None or call.has_effect_key else None
    return make_once(run, turn, "approval", effect_key, lambda: _ask(run, turn, call, asked, ancestors))


def _ask(
    run: LoadedRun, turn: TurnRecord, call: CallRecord | None, asked: AskApproval, ancestors: Ancestors
) -> str:
    if call is None:  # the agent cannot know: it may have timed out, or been lost with an earlier attempt
        id = run.mint("a")
        outcomes.add(run, turn.id, Outcome(id, value=False))
        return id
    if call.question:
        raise RunwireError("invalid", "That call already waits for an approval.")
    questions.check_limits(run, asked)
    if asked.rememberable and call.part.name in remembered_approvals.allowed_for(run, turn, ancestors):
        return approvals.approve_from_memory(run, call)
    return approvals.ask(
        run,
        call,
        asker=turn,
        data=asked.data,
        rememberable=asked.rememberable,
        has_effect_key=call.has_effect_key,
    )


def hold(run: LoadedRun, call: CallRecord | None) -> None:
    """Take the agent's word that nothing of a call is running.

    An approval that it had was used up when it started. If the agent asks again, a person must answer again.
    """
    if call and call_states.state_of(run, call) is call_states.REPORTED:
        forget(run, run.turn_of(call), "approval", call.id)
        with call_states.transition(run, call, CallEvent.HELD):
            call.is_held = True
            run.save(call)


def start(run: LoadedRun, call: CallRecord | None) -> bool:
    """Let the agent run a call that is held, and say whether it was."""
    if call is None or call_states.state_of(run, call) is not call_states.HELD:
        return False
    with call_states.transition(run, call, CallEvent.STARTED):
        call.is_held = False
        run.save(call)
    deadlines.start(run, call)
    return True
