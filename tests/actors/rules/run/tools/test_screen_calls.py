"""A screen's call has a deadline in each of its states, whatever becomes of workers and brokers."""

import pytest

from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.content.parts import ToolCall
from tests.support.core import Core

SHOW = ToolCall("show", {"city": "Oslo"})


@pytest.fixture(params=["sealed", "reported", "job"])
def offered(request):
    """A core with a call that has become a screen's in one of the three ways, its turn, and the call's id."""
    core = Core()
    core.send()
    turn = core.claim(resumable=True, tools=("show",))
    if request.param == "sealed":
        turn.do(ops.SealRound((SHOW,), on_screen=((0, None),)))
    elif request.param == "reported":
        turn.do(ops.HandToScreen(*turn.do(ops.ReportCall(SHOW))))
    else:
        turn.do(ops.SealRound((SHOW,)))
        job = core.claim("show")
        job.do(ops.HandToScreen(job.id))
    (call,) = core.state.calls
    assert call.client and call.arguments == SHOW.arguments
    return core, turn, call.id


def waits(core):
    return next((each.waits_for, each.deadline) for each in core.query(c.Why("run")) if each.kind == "call")


def test_a_call_that_nobody_claims_times_out_as_not_run(offered):
    core, turn, id = offered
    core.restart()
    assert waits(core) == ("a screen to claim it", core.now.wall + 600)
    core.wait(600)
    assert core.transcript[-1] == ("tool", "The call was not run: no screen took it on.")
    assert len(turn.outcomes()) == 1 and not core.do(c.ClaimCall("run", id, "late"))


def test_a_claim_starts_the_timeout_afresh_and_a_lost_call_is_never_offered_again(offered):
    core, _, id = offered
    core.wait(500)
    assert core.do(c.ClaimCall("run", id, "screen"))
    core.wait(500)
    assert waits(core) == ("its screen's result", core.now.wall + 100)
    core.restart()
    assert not core.do(c.ClaimCall("run", id, "screen"))
    core.wait(600)
    assert "may have taken effect" in core.transcript[-1][1]


def test_a_screens_call_outlives_the_worker_of_a_resumable_turn(offered):
    core, turn, id = offered
    turn.lose()
    assert waits(core)[1] and core.do(c.ClaimCall("run", id, "screen"))
    core.do(c.GiveResult("run", id, "screen", "shown", author="ann"))
    assert (core.transcript[-1], core.state.messages[-1].author) == (("tool", "shown"), "ann")
    assert core.claim("helper").attempt == 2


def test_after_a_stop_a_call_can_be_neither_claimed_nor_finished(offered):
    core, _, id = offered
    assert core.do(c.ClaimCall("run", id, "screen"))
    core.do(c.Stop("run"))
    with pytest.raises(Exception, match="has its result"):
        core.do(c.GiveResult("run", id, "screen", "late"))
    assert not core.state.calls and "late" not in str(core.transcript)
