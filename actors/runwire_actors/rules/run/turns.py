"""A turn's life: its start, the loss of its worker, and the one way out."""

from typing import Any

from runwire_actors.records.notices import Replied
from runwire_actors.records.types import Prompt, TurnRecord
from runwire_actors.rules.run import children, jobs, pending, questions, rounds, transcript
from runwire_actors.rules.run.indexes import AWAITED_BY_JOB, AWAITED_BY_TURN, QUESTIONS_OF_JOB
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol.commands import Result
from runwire_protocol.errors import Ending
from runwire_protocol.events import TurnChanged
from runwire_protocol.logs import log
from runwire_protocol.topics import workspace_topic


def start(run: LoadedRun, agent: str, prompt: Prompt, *, silent: bool = False) -> None:
    id, generation, now = run.mint("t"), run.head.generation, run.now.wall
    run.unheard[id] = now
    update(
        run,
        TurnRecord(id=id, generation=generation, agent=agent, prompt=prompt, started_at=now, silent=silent),
    )


def update(run: LoadedRun, turn: TurnRecord, **fields: Any) -> None:
    for name, value in fields.items():
        setattr(turn, name, value)
    run.save(turn)
    if not turn.silent and (shown := turn.shown()) != run.replica.turns.get(turn.id):
        run.emit(TurnChanged(shown))


def end(run: LoadedRun, turn: TurnRecord, ending: Ending, *, keep_text: bool = True) -> None:
    """The one way out. Whatever ends a turn comes through here, so nothing of it is left behind."""
    completed = ending.state == "completed"
    if not keep_text:
        transcript.discard(run, turn)
    last = transcript.close(run, turn, "complete" if completed else "partial")
    jobs.end(run, turn)
    rounds.settle(run, turn, f"The turn ended as {ending.state} before this call had a result.")
    questions.withdraw(run, run.find(QUESTIONS_OF_JOB, turn.id))
    children.end_foreground(run, run.find(AWAITED_BY_TURN, turn.id))
    update(run, turn, state=ending.state, reason=ending.reason, error=ending.error)
    run.unheard.pop(turn.id, None)
    run.out.endings += (ending.state,)
    log.debug("turn_ended", run=run.id, turn=turn.id, state=ending.state, reason=ending.reason)
    if turn.silent:
        pending.set_result(run, turn.prompt.message, Result(ending, (last.id,) if last else ()))
        run.erase(f"whole/{turn.prompt.message}")
        run.drop(turn)
    elif run.exchange and run.exchange.answers and run.head.last_answer != run.exchange.answers[-1]:
        run.head.last_answer = run.exchange.answers[-1]
        for workspace in run.head.workspaces:
            run.notify(workspace_topic(workspace), Replied(run.id, run.head.last_answer))


def lose(run: LoadedRun, turn: TurnRecord, *, handed_back: bool = False) -> None:
    """Take a turn from its worker. It is tried again only where that cannot repeat what it did."""
    resumable = turn.traits.resumable
    if not (handed_back or (resumable and turn.state == "waiting")):
        turn.losses += 1
    transcript.discard(run, turn)
    jobs.release(run, turn)
    rounds.settle(run, turn, rounds.LOST, only_reported=True)
    if turn.losses >= run.limits.max_attempts or (turn.had_effects and not resumable):
        end(run, turn, Ending("failed", "worker_lost"))
        return
    questions.withdraw(run, (asking for asking in run.find(QUESTIONS_OF_JOB, turn.id) if not asking.keyed))
    children.end_foreground(run, (child for child in run.find(AWAITED_BY_JOB, turn.id) if not child.keyed))
    update(run, turn, state="waiting" if jobs.has_round(run, turn) else "spawning", awaits_resource=False)


def is_blocked(run: LoadedRun, turn: TurnRecord) -> bool:
    """Whether the turn waits for something that has a deadline of its own, or for a person."""
    if jobs.has_round(run, turn):
        return True
    return turn.state == "waiting" and bool(
        run.find(QUESTIONS_OF_JOB, turn.id) or run.find(AWAITED_BY_JOB, turn.id)
    )
