"""The table of a call's states: every cell of it really happens, and nothing else does."""

from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from runwire_actors.records.notices import ApprovalRemembered
from runwire_actors.records.signals import JobExpired, Tick
from runwire_actors.rules.run.decide import decide
from runwire_actors.rules.run.state import call_states
from runwire_actors.rules.run.state.call_states import TRANSITIONS, CallEvent, CallStage, state_of, transition
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.limits import Limits
from tests.support.core import Core

CELLS = [(event, source) for event, sources in TRANSITIONS.items() for source in sources]


class OneCall:
    """A run with one call, which commands have brought to the state `stage`."""

    def __init__(self, stage, tool="tool", on_screen=()):
        self.core = Core(limits=Limits(tool_timeout_s=5))
        self.core.send()
        self.turn = self.core.claim(tools=("tool",))
        self.is_reported = stage in (CallStage.REPORTED, CallStage.REPORTED_ASKING, CallStage.HELD)
        part = ToolCall(tool, {})
        self.turn.do(
            ops.ReportCall(part) if self.is_reported else ops.SealRound((part,), on_screen=on_screen)
        )
        self.record = next(iter(self.core.run.calls.values()), None)
        self.holder = self.turn
        if stage in (CallStage.RUNNING, CallStage.ASKING):
            self.cause(CallEvent.CLAIMED)
        if stage in (CallStage.ASKING, CallStage.REPORTED_ASKING):
            self.cause(CallEvent.APPROVAL_ASKED)
        if stage is CallStage.HELD:
            self.cause(CallEvent.HELD)
        if stage in (CallStage.OFFERED, CallStage.ON_SCREEN):
            self.cause(CallEvent.CLAIMED)
            self.cause(CallEvent.OFFERED)
        if stage is CallStage.ON_SCREEN:
            self.cause(CallEvent.CLAIMED_BY_SCREEN)

    def cause(self, event):
        core, id = self.core, self.record.id
        match event:
            case CallEvent.CLAIMED:
                self.holder = core.claim("tool")
            case CallEvent.HANDED_BACK_UNSTARTED:
                self.holder.do(ops.HandBack(not_started=True))
            case CallEvent.HELD:
                self.holder.do(ops.HoldCall(id))
            case CallEvent.STARTED:
                self.holder.do(ops.StartCall(id))
            case CallEvent.APPROVAL_ASKED:
                self.holder.do(ops.AskApproval(id) if self.is_reported else ops.RequestApproval({}, True))
            case CallEvent.APPROVED_FROM_MEMORY:
                core.do(ApprovalRemembered("tool", None))
                self.cause(CallEvent.APPROVAL_ASKED)
            case CallEvent.APPROVED | CallEvent.DENIED:
                core.do(c.Answer("run", self.record.question, event is CallEvent.APPROVED))
            case CallEvent.OFFERED:
                self.holder.do(ops.HandToScreen(id))
            case CallEvent.CLAIMED_BY_SCREEN:
                core.do(c.ClaimCall("run", id, "screen"))
            case CallEvent.RETURNED | CallEvent.RAISED if self.record.on_screen:
                core.do(c.GiveResult("run", id, "screen", "output", is_error=event is CallEvent.RAISED))
            case CallEvent.RETURNED | CallEvent.RAISED:
                self.holder.do(ops.FinishCall(id, "output", is_error=event is CallEvent.RAISED))
            case CallEvent.TIMED_OUT:
                core.wait(6)
            case CallEvent.NO_WORKER:
                core.do(JobExpired(id, 0, "no_worker"))
            case CallEvent.WORKER_LOST:
                self.holder.lose()
            case CallEvent.TURN_ENDED:
                core.do(c.Stop("run"))
            case CallEvent.RESTORED:
                decide(core.run, Tick(), replace(core.now, restored=True))


@pytest.fixture
def transitions(monkeypatch):
    """The event and the state before it, of each transition that the rules make."""
    made = []

    @contextmanager
    def recording(run, call, event):
        made.append((event, state_of(run, call)))
        with transition(run, call, event):
            yield

    monkeypatch.setattr(call_states, "transition", recording)
    return made


@pytest.mark.parametrize(("event", "source"), CELLS, ids=lambda value: value.name)
def test_each_transition_of_the_table_is_made_by_a_rule(transitions, event, source):
    if event is CallEvent.MALFORMED:
        call = OneCall(source, tool="unknown")
    elif (event, source) == (CallEvent.OFFERED, CallStage.QUEUED):
        call = OneCall(source, on_screen=((0, None),))
    else:
        call = OneCall(source)
        transitions.clear()
        call.cause(event)
        assert state_of(call.core.run, call.record) is TRANSITIONS[event][source]
    assert transitions == [(event, source)]
    results = [message.parts[0] for message in call.core.state.messages if message.role == "tool"]
    is_finished = TRANSITIONS[event][source] is CallStage.FINISHED
    marks = event is not CallEvent.RETURNED, event is CallEvent.DENIED
    assert [(result.is_error, result.denied) for result in results] == ([marks] if is_finished else [])


def test_every_event_has_a_row():
    assert set(TRANSITIONS) == set(CallEvent)


def test_nothing_happens_to_a_call_that_has_its_result():
    call = OneCall(CallStage.RUNNING)
    call.cause(CallEvent.RETURNED)
    for event in CallEvent:
        with (
            pytest.raises(AssertionError, match="cannot happen"),
            transition(call.core.run, call.record, event),
        ):
            pass


def test_a_change_that_reaches_another_state_than_the_table_says_is_caught():
    call = OneCall(CallStage.QUEUED)
    with (
        pytest.raises(AssertionError, match="CLAIMED took a QUEUED call to ASKING"),
        transition(call.core.run, call.record, CallEvent.CLAIMED),
    ):
        call.record.question = "q"
