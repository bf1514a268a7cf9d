"""What happens to a job whose worker is lost or hands it back: a turn may be retried, a call never is."""

from runwire_actors.records.types import CallRecord, TurnRecord
from runwire_actors.rules.run.jobs import children, deadlines, holding, questions
from runwire_actors.rules.run.state import call_states, turn_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.indexes import CALLS_OF_TURN, CHILDREN_AWAITED_BY_JOB, QUESTIONS_OF_JOB
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.turn_states import TurnEvent
from runwire_actors.rules.run.tools import rounds
from runwire_actors.rules.run.transcript import streaming
from runwire_actors.rules.run.turns.start_and_end import end_turn, save_turn
from runwire_protocol.errors import Ending


def lose_worker(run: LoadedRun, job: TurnRecord | CallRecord, *, handed_back: bool) -> None:
    """Take a job from a worker that is gone. A call gets an error result, because it may have started."""
    if isinstance(job, TurnRecord):
        _retry_or_fail(run, job, handed_back=handed_back)
    else:
        rounds.finish(run, job, CallEvent.WORKER_LOST, rounds.LOST)


def _retry_or_fail(run: LoadedRun, turn: TurnRecord, *, handed_back: bool) -> None:
    """Offer a turn again if it has attempts left and would not repeat its effects, and else fail it.

    A turn that is handed back, or that is resumable and was waiting, uses up no attempt. A paused turn counts
    as resumable.
    """
    resumable = turn.traits.resumable or turn.is_paused
    was_resting = resumable and turn.state == "waiting"
    if not (handed_back or was_resting):
        turn.losses += 1
    streaming.discard(run, turn)
    holding.release(run, turn)
    lost = [call for call in run.find(CALLS_OF_TURN, turn.id) if _is_lost_with_turn(run, call, resumable)]
    rounds.fail_open_calls(run, lost, CallEvent.WORKER_LOST, rounds.LOST)
    deadlines.note_holder(run, turn)

    would_repeat_effects = turn.had_effects and not resumable
    if would_repeat_effects or turn.losses >= run.limits.max_attempts:
        end_turn(run, turn, Ending("failed", "worker_lost"))
        return

    # The next attempt can find only the questions and children that have an effect key.
    asked = run.find(QUESTIONS_OF_JOB, turn.id)
    questions.withdraw(run, (question for question in asked if not question.has_effect_key))
    awaited = run.find(CHILDREN_AWAITED_BY_JOB, turn.id)
    children.end_foreground(run, (child for child in awaited if not child.has_effect_key))
    may_go_on = turn_states.needs_worker(run, turn)
    turn_states.move(turn, TurnEvent.RETRIED if may_go_on else TurnEvent.RETRIED_AFTER_WAIT)
    turn.awaits_resource = False
    save_turn(run, turn)


def _is_lost_with_turn(run: LoadedRun, call: CallRecord, resumable: bool) -> bool:
    """Whether the agent ran a call itself, and it may have started or no later attempt can find it."""
    may_have_started = call_states.state_of(run, call) is call_states.REPORTED
    return run.is_reported(call) and (may_have_started or not (resumable and call.has_effect_key))
