"""The states of a turn, and every transition between them.

A turn is live in three states:

- `spawning`: no agent is at work on it yet. It needs a worker, or its worker has not started the agent.
- `running`: its agent is at work, and must keep writing or the watchdog fails the turn.
- `waiting`: its agent waits for tools, a person, a child or a free slot. It takes up no slot meanwhile.

The worker says when its agent runs and when it waits. The broker decides everything else. If the worker is
lost and the turn may be tried again, the turn goes back to `spawning`, and another worker claims it. If the
turn has an open round, it is `waiting` instead, and can be claimed once every call has its result, or is
held for the agent to start. A paused turn likewise waits until its questions are answered.

Each turn ends once, in one of four terminal states, and no transition leads out of those. `move` is the only
code that sets a turn's state, and it asserts that `TRANSITIONS` allows the change.
"""

from enum import Enum
from typing import NamedTuple

from runwire_actors.records.types import TurnRecord
from runwire_actors.rules.run.state.indexes import (
    CALLS_OF_TURN,
    CHILDREN_AWAITED_BY_JOB,
    QUESTIONS_OF_JOB,
    ROUNDS_OF_TURN,
)
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.state import TERMINAL_STATES


class TurnEvent(Enum):
    """Something that happens to a turn.

    An event that a worker or an `Ending` asks for has the new state as its value, so `TurnEvent(state)` finds
    it.
    """

    CLAIMED = "claimed"
    AGENT_RUNS = "running"
    AGENT_WAITS = "waiting"
    RETRIED = "retried"
    RETRIED_AFTER_WAIT = "retried_after_wait"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"
    SUPERSEDED = "superseded"


class TurnTransition(NamedTuple):
    """The states in which an event may happen to a turn, and the state that it leads to."""

    sources: set[str]
    target: str


LIVE = {"spawning", "running", "waiting"}

# fmt: off
TRANSITIONS = {
    # event                                       from                     to
    TurnEvent.CLAIMED:             TurnTransition({"spawning", "waiting"}, "spawning"),
    TurnEvent.AGENT_RUNS:          TurnTransition(LIVE,                    "running"),
    TurnEvent.AGENT_WAITS:         TurnTransition(LIVE,                    "waiting"),
    # The worker is lost, and the turn is to have another attempt
    TurnEvent.RETRIED:             TurnTransition(LIVE,                    "spawning"),
    TurnEvent.RETRIED_AFTER_WAIT:  TurnTransition(LIVE,                    "waiting"),
    # The one way out
    TurnEvent.COMPLETED:           TurnTransition(LIVE,                    "completed"),
    TurnEvent.FAILED:              TurnTransition(LIVE,                    "failed"),
    TurnEvent.STOPPED:             TurnTransition(LIVE,                    "stopped"),
    TurnEvent.SUPERSEDED:          TurnTransition(LIVE,                    "superseded"),
}
# fmt: on


def move(turn: TurnRecord, event: TurnEvent) -> None:
    """Put a turn in the state that `event` leads to. The caller saves the turn and shows it to views."""
    sources, target = TRANSITIONS[event]
    assert turn.state in sources, f"{event.name} cannot happen to a turn that is {turn.state}"
    turn.state = target
    turn.live = target not in TERMINAL_STATES


class Blocker(Enum):
    """Something that a turn can wait for. The value is what `why` calls it."""

    ROUND = "tool results"
    QUESTION = "a person's answer"
    CHILD = "sub-agents"


def blockers(run: LoadedRun, turn: TurnRecord) -> list[Blocker]:
    """Which of these a turn is waiting for: a round's results, a person's answer, a child's answer.

    The watchdog does not fail a turn that has any blocker, since each has a deadline of its own or is up to a
    person. An open round always blocks. Without one, a question or a child blocks only a `waiting` turn,
    since a running agent may go on with other work.
    """
    found = {
        Blocker.ROUND: run.find(ROUNDS_OF_TURN, turn.id),
        Blocker.QUESTION: run.find(QUESTIONS_OF_JOB, turn.id),
        Blocker.CHILD: run.find(CHILDREN_AWAITED_BY_JOB, turn.id),
    }
    if not found[Blocker.ROUND] and turn.state != "waiting":
        return []
    return [blocker for blocker, records in found.items() if records]


def waits_for_calls(run: LoadedRun, turn: TurnRecord) -> bool:
    """Whether a turn has an open call other than those that are held for its agent to start."""
    return any(not call.is_held or call.question for call in run.find(CALLS_OF_TURN, turn.id))


def needs_worker(run: LoadedRun, turn: TurnRecord) -> bool:
    """Whether a worker may claim the turn now. It first waits for its round, and if paused its answers."""
    if not turn.live or turn.holder is not None or waits_for_calls(run, turn):
        return False
    return not (turn.is_paused and run.find(QUESTIONS_OF_JOB, turn.id))
