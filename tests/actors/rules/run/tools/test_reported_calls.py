"""Calls that an agent runs itself, and what becomes of them when its worker goes."""

import pytest

from runwire_actors.records.signals import JobExpired
from runwire_actors.rules.run.jobs.holding import needs_worker
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import TurnEnded
from runwire_protocol.limits import Limits
from tests.support.core import Core

PAY = ops.ReportCall(ToolCall("pay", {"amount": 5}), "key")


def asking(report=PAY, resumable=True):
    core = Core(limits=Limits(tool_timeout_s=5))
    core.send()
    turn = core.claim(resumable=resumable)
    (call,) = turn.do(report)
    (question,) = turn.do(ops.SetState("waiting"), ops.AskApproval(call))
    return core, turn, call, question


def results(core):
    return [message.parts[0] for message in core.state.messages if message.role == "tool"]


def wants_worker(core, turn):
    return needs_worker(core.run, core.run.turns[turn.id])


@pytest.mark.parametrize("is_answered_first", [False, True])
def test_the_next_attempt_finds_the_call_and_its_approval_and_may_start_it_once(is_answered_first):
    core, first, call, question = asking()
    if not is_answered_first:
        first.lose()
        core.restart()
        core.wait(100_000)
        assert [open.id for open in core.state.questions] == [question]
        assert not wants_worker(core, first)
    core.do(c.Answer("run", question, True))
    if is_answered_first:
        first.lose()
    core.restart()
    second = core.claim(resumable=True)
    assert (second.do(PAY), second.do(ops.AskApproval(call))) == ((call,), (question,))
    assert [(outcome.id, outcome.value) for outcome in second.outcomes()] == [(question, True)]
    with pytest.raises(TurnEnded):
        first.do(ops.StartCall(call))
    assert [second.do(ops.StartCall(call)) for _ in range(2)] == [(call,), ()]
    second.do(ops.FinishCall(call, "paid"))
    assert [result.output for result in results(core)] == ["paid"]


def test_a_call_that_may_have_started_is_lost_with_its_worker_and_never_starts_again():
    core, first, call, question = asking()
    core.do(c.Answer("run", question, True))
    first.do(ops.StartCall(call))
    first.lose()
    second = core.claim(resumable=True)
    assert second.do(PAY) == (call,)
    assert second.do(ops.HoldCall(call), ops.StartCall(call)) == ()
    assert ["may or may not" in result.output for result in results(core)] == [True]


def test_a_call_does_not_start_before_its_approval():
    _, turn, call, _ = asking()
    assert turn.do(ops.HoldCall(call), ops.StartCall(call)) == ()


def test_a_denial_reaches_the_next_attempt_with_its_note():
    core, first, call, question = asking()
    first.lose()
    core.do(c.Answer("run", question, False, "Too much"))
    second = core.claim(resumable=True)
    assert second.do(PAY, ops.AskApproval(call)) == (question,)
    assert second.outcomes()[0].denial.endswith("Too much")


def test_an_approval_does_not_pass_to_other_arguments_under_the_same_key():
    core, first, call, question = asking()
    first.lose()
    core.do(c.Answer("run", question, True))
    second = core.claim(resumable=True)
    (other,) = second.do(ops.ReportCall(ToolCall("pay", {"amount": 500}), "key"))
    second.do(ops.AskApproval(other))
    assert other != call
    assert [open.call.arguments for open in core.state.questions] == [{"amount": 500}]


@pytest.mark.parametrize(("report", "resumable"), [(PAY, False), (ops.ReportCall(PAY.call), True)])
def test_a_call_that_no_attempt_can_find_ends_with_its_worker(report, resumable):
    core, turn, _, _ = asking(report, resumable)
    turn.lose()
    assert not core.state.questions
    assert ["not run" in result.output for result in results(core)] == [True]


def test_a_call_that_was_lost_before_it_was_asked_about_is_not_approved():
    core = Core()
    core.send()
    first = core.claim(resumable=True)
    (call,) = first.do(PAY)
    first.lose()
    second = core.claim(resumable=True)
    second.do(PAY, ops.AskApproval(call))
    assert [outcome.value for outcome in second.outcomes()] == [False]
    assert not core.state.questions


@pytest.mark.parametrize("report", [PAY, ops.ReportCall(PAY.call)])
def test_a_call_that_timed_out_before_it_was_asked_about_is_not_approved(report):
    core = Core(limits=Limits(tool_timeout_s=5))
    core.send()
    turn = core.claim()
    (call,) = turn.do(report)
    core.wait(6)
    turn.do(ops.AskApproval(call))
    assert [outcome.value for outcome in turn.outcomes()] == [False]
    assert not core.state.questions


def test_a_held_call_waits_for_the_approval_of_another_and_for_a_worker_and_then_has_a_deadline():
    core, turn, _, question = asking()
    (held,) = turn.do(ops.ReportCall(ToolCall("look", {}), "other"))
    turn.do(ops.HoldCall(held))
    turn.lose()
    core.wait(100)
    assert not (results(core) or wants_worker(core, turn))
    core.do(c.Answer("run", question, True))
    assert wants_worker(core, turn)
    core.wait(100)
    core.restart()
    core.wait(100)
    assert [wait.waits_for for wait in core.query(c.Why("run")) if wait.kind == "call"] == ["a worker"] * 2
    core.claim(resumable=True)
    waits = [wait for wait in core.query(c.Why("run")) if wait.kind == "call"]
    assert [(wait.waits_for, bool(wait.deadline)) for wait in waits] == [("its agent to start it", True)] * 2
    core.wait(6)
    assert [result.is_error and "not run" in result.output for result in results(core)] == [True, True]


def test_an_approved_call_outlasts_its_timeout_once_its_worker_is_lost_and_ends_if_none_comes():
    core, turn, _, question = asking()
    core.do(c.Answer("run", question, True))
    turn.lose()
    core.wait(100)
    assert not results(core)
    core.do(JobExpired(turn.id, 1, "no_worker"))
    assert ["not run" in result.output for result in results(core)] == [True]


def test_an_approval_that_is_not_rememberable_is_asked_although_the_tools_is_remembered():
    core, turn, _, question = asking()
    core.do(c.Answer("run", question, True, remember=True))
    (call,) = turn.do(ops.ReportCall(PAY.call))
    turn.do(ops.AskApproval(call, rememberable=False))
    assert [open.rememberable for open in core.state.questions] == [False]
