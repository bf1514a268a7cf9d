"""A parent and its children, on the pure core: reports, stops, and timeouts while a child asks."""

import pytest
from msgspec.structs import replace

from runwire import ToolCall
from runwire_actors.records import notices as n
from runwire_actors.rules.run.decide import decide
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.errors import Ending
from runwire_protocol.limits import Limits
from tests.support.core import Core

FOUND = n.ChildAnswered("run~1", Ending("completed"), "found")


@pytest.fixture
def core():
    return Core("ab")


@pytest.fixture
def turn(core):
    """A turn with a background child."""
    core.send("go", to="a")
    turn = core.claim()
    turn.do(ops.Spawn("scout", "look", background=True))
    return turn


def test_a_background_answer_waits_for_the_turn_and_then_wakes_only_its_agent_once(core, turn):
    core.do(FOUND)
    assert [(entry.kind, entry.source) for entry in core.state.pending] == [("subagent", "scout-1")]
    core.restart()
    turn.finish()
    assert core.transcript == [("user", "go"), ("context", "found")]
    assert [(turn.agent, turn.state) for turn in core.state.turns] == [("a", "spawning")]


def test_an_answer_that_crosses_a_stop_wakes_nothing(core, turn):
    turn.finish()
    assert core.do(c.Stop("run"))
    core.do(FOUND)
    assert (core.state.activity, core.state.pending, core.transcript) == ("idle", (), [("user", "go")])


@pytest.mark.parametrize("only_task", [False, True])
def test_a_halted_child_sends_its_parent_its_status_and_no_answer(core, turn, only_task):
    ((_, spawned),) = core.notices
    child = LoadedRun("space", "run~1", "epoch", core.limits)
    decide(child, spawned, core.now)
    _, decision = decide(child, n.ChildHalted(only_task), core.now)
    assert [type(notice) for _, notice in decision.notices] == [n.ChildStatus]


@pytest.mark.parametrize("end", ["stop", "fail"])
def test_a_waiting_answer_is_held_until_the_next_send(core, turn, end):
    core.do(FOUND)
    core.do(c.Stop("run")) if end == "stop" else turn.do(ops.FinishTurn("agent_error"))
    assert (core.state.activity, core.state.held) == ("idle", True)
    assert [wait.waits_for for wait in core.do(c.Why("run"))] == ["a person's next send"]
    core.send("next")
    assert core.transcript[1:] == [("context", "found"), ("user", "next")]


def test_a_new_run_does_not_adopt_a_child_of_a_deleted_run_with_its_id(core, turn):
    new = Core()
    new.do(n.ChildStatus(replace(core.state.children[0], activity="idle"), live=False))
    assert not new.state.children


@pytest.mark.parametrize("is_reported", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_calls_timeout_stands_still_while_a_question_is_open_below_it(is_reported, restarts):
    core, call = Core(limits=Limits(tool_timeout_s=10)), ToolCall("delegate", {})
    core.send()
    job = core.claim(tools=("delegate",))
    (id,) = job.do(ops.ReportCall(call) if is_reported else ops.SealRound((call,)))
    if not is_reported:
        job = core.claim("delegate")
    job.do(*[ops.Spawn("payer", "Pay", call_id=id if is_reported else job.id)] * 2)

    def become(place, activity):
        core.do(n.ChildStatus(replace(core.state.children[place], activity=activity), live=True))

    core.wait(6)
    become(0, "waiting_for_user")
    become(1, "waiting_for_user")
    if restarts:
        core.restart()
    become(0, "working")
    core.wait(1000)
    (wait,) = [wait for wait in core.do(c.Why("run")) if wait.kind == "call"]
    assert (wait.waits_for, wait.deadline) == ("a person's answer below it", None)
    become(1, "working")
    core.wait(3)
    assert core.state.calls
    core.wait(2)
    assert "timed out" in core.transcript[-1][1]
    assert [topic for topic, notice in core.notices if type(notice) is n.ChildHalted] == [
        "run/run~1",
        "run/run~2",
    ]


def test_a_reported_calls_timeout_stands_still_while_its_turn_asks():
    core = Core(limits=Limits(tool_timeout_s=10))
    core.send()
    (question,) = core.claim().do(ops.ReportCall(ToolCall("own", {})), ops.Ask("Sure?"))
    core.restart()
    core.wait(100)
    core.do(c.Answer("run", question, "yes"))
    core.wait(9)
    assert core.state.calls
    core.wait(2)
    assert not core.state.calls
