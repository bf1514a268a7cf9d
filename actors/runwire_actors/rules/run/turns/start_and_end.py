"""How a turn starts, and the one way out, through which every turn ends."""

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import Prompt
from runwire_actors.records.notices import LastAnswerChanged
from runwire_actors.records.types import TurnRecord
from runwire_actors.rules.run.jobs import children, holding, questions
from runwire_actors.rules.run.state import turn_states
from runwire_actors.rules.run.state.call_states import CallEvent
from runwire_actors.rules.run.state.indexes import CALLS_OF_TURN, CHILDREN_AWAITED_BY_TURN, QUESTIONS_OF_JOB
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.turn_states import TurnEvent
from runwire_actors.rules.run.tools import rounds
from runwire_actors.rules.run.transcript import answer_annotations, drafts, live_data, pending, streaming
from runwire_protocol.commands import Result
from runwire_protocol.errors import Ending
from runwire_protocol.events import TurnChanged
from runwire_protocol.topics import workspace_topic


def start_turn(run: LoadedRun, agent: str, prompt: Prompt, *, silent: bool = False) -> None:
    """Create a turn in the state `spawning`. Views see it as working, and count its age, from this step."""
    turn = TurnRecord(
        id=run.mint("t"),
        generation=run.head.generation,
        agent=agent,
        prompt=prompt,
        started_at=run.now.wall,
        silent=silent,
        times_erased=run.head.times_erased,
    )
    run.awaiting_first_output[turn.id] = turn.started_at
    save_turn(run, turn)


def save_turn(run: LoadedRun, turn: TurnRecord) -> None:
    """Save a new or changed turn, and tell views if anything that they see of it has changed."""
    run.save(turn)
    if not turn.silent and turn.shown() != run.replica.turns.get(turn.id):
        run.emit(TurnChanged(turn.shown()))


def end_turn(run: LoadedRun, turn: TurnRecord, ending: Ending, *, keep_text: bool = True) -> None:
    """End a turn, and leave nothing of it open. Every ending, whatever its cause, comes through here.

    It closes or discards the streaming message, frees the worker, gives the open calls their results,
    withdraws the questions, and stops the foreground children.
    """
    if not keep_text:
        streaming.discard(run, turn)
    last_message = streaming.close(run, turn, "complete" if ending.state == "completed" else "partial")
    answer_annotations.use_last(run, turn)
    drafts.end_all(run, turn)
    live_data.forget(run, turn)
    turn_states.move(turn, TurnEvent(ending.state))
    turn.reason = ending.reason
    turn.error = ending.error
    holding.release_for_good(run, turn)
    unfinished = f"The turn ended as {ending.state} before this call had a result."
    rounds.fail_open_calls(run, run.find(CALLS_OF_TURN, turn.id), CallEvent.TURN_ENDED, unfinished)
    questions.withdraw(run, run.find(QUESTIONS_OF_JOB, turn.id))
    children.end_foreground(run, run.find(CHILDREN_AWAITED_BY_TURN, turn.id))
    save_turn(run, turn)

    run.awaiting_first_output.pop(turn.id, None)
    _log_ending(run, turn)
    run.decision.endings += (ending.state,)
    run.decision.log(
        "debug", "turn_ended", run=run.id, turn=turn.id, state=ending.state, reason=ending.reason
    )
    if turn.silent:
        answers = (last_message.id,) if last_message else ()
        pending.set_result(run, turn.prompt.message, Result(ending, answers))
        run.erase(keys.whole(turn.prompt.message))
        run.drop(turn)
    elif run.exchange and run.exchange.answers:
        tell_tabs_of_answer(run, run.exchange.answers[-1])


def _log_ending(run: LoadedRun, turn: TurnRecord) -> None:
    run.log(
        "turn_ended",
        turn.prompt.origin.author,
        message_id=turn.prompt.message,
        agent=turn.agent,
        turn_id=turn.id,
        turn=replace(turn.shown(), error=None),
        written_chars=turn.written_chars,
    )


def tell_tabs_of_answer(run: LoadedRun, id: str) -> None:
    """If the run has a new last answer, tell the workspaces with a tab on it, which then shows as unread."""
    if id != run.head.last_answer:
        run.head.last_answer = id
        for workspace in run.head.workspaces:
            run.notify(workspace_topic(workspace), LastAnswerChanged(run.id, id))
