"""The table of a turn's states, and that nothing goes around it."""

import ast
from pathlib import Path

import pytest

import runwire_actors
from runwire_actors.records.messages import Prompt
from runwire_actors.records.types import TurnRecord
from runwire_actors.rules.run.state.turn_states import LIVE, TRANSITIONS, TurnEvent, move
from runwire_protocol.state import TERMINAL_STATES


def turn_in(state):
    return TurnRecord(
        id="t", generation=1, agent="a", prompt=Prompt("m"), started_at=0, state=state, live=state in LIVE
    )


def test_every_event_has_a_row_and_every_state_can_be_reached():
    assert set(TRANSITIONS) == set(TurnEvent)
    assert {transition.target for transition in TRANSITIONS.values()} == LIVE | TERMINAL_STATES


@pytest.mark.parametrize("state", sorted(LIVE))
@pytest.mark.parametrize("ending", sorted(TERMINAL_STATES))
def test_a_live_turn_can_end_in_every_way(state, ending):
    turn = turn_in(state)
    move(turn, TurnEvent(ending))
    assert (turn.state, turn.live) == (ending, False)


@pytest.mark.parametrize("state", sorted(TERMINAL_STATES))
def test_nothing_happens_to_a_turn_that_has_ended(state):
    for event in TurnEvent:
        with pytest.raises(AssertionError, match="cannot happen"):
            move(turn_in(state), event)


def test_a_running_turn_cannot_be_claimed():
    with pytest.raises(AssertionError, match="cannot happen"):
        move(turn_in("running"), TurnEvent.CLAIMED)


def test_no_other_module_sets_a_state():
    setters = {
        file.name
        for file in Path(runwire_actors.__file__).with_name("rules").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "state" and isinstance(node.ctx, ast.Store)
    }
    assert setters == {"turn_states.py"}
