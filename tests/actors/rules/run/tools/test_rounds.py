"""Tool rounds on the pure core."""

from itertools import permutations

import pytest

from runwire_actors.records.signals import JobExpired
from runwire_actors.rules.run.tools import rounds
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.limits import Limits
from tests.support.core import Core


def sealed(*names, traits=None, **limits):
    """A run whose turn waits for one call of each name. All share a provider's id."""
    core = Core(limits=Limits(**limits))
    core.send()
    turn = core.claim(tools=("a", "b", "c"), **traits or {})
    turn.do(ops.SetState("waiting"), ops.SealRound(tuple(ToolCall(name, {}, "call_0") for name in names)))
    return core, turn


def results(core):
    return [message.parts[0] for message in core.state.messages if message.role == "tool"]


def roles(messages):
    return [message.role for message in messages]


def test_a_call_to_a_tool_that_does_not_exist_gets_a_result_like_the_other_five():
    core, turn = sealed("a", "a", "missing", "a", "a", "a")
    for _ in range(5):
        core.claim("a").give("ok")
    assert [result.is_error for result in results(core)] == [False, False, True, False, False, False]
    assert (core.state.pending, core.state.calls, core.run.entries, core.run.rounds) == ((), (), {}, {})
    assert [len(outcome.messages) for outcome in turn.outcomes()] == [6]


@pytest.mark.parametrize("order", list(permutations("abc")), ids="".join)
def test_one_step_turns_all_entries_into_messages_in_call_order(order):
    core, _ = sealed("a", "b", "c")
    for name in order:
        assert results(core) == []
        core.claim(name).give(name)
    assert [result.output for result in results(core)] == ["a", "b", "c"]
    seen = set()
    for state in core.states:
        pending, placed = {entry.id for entry in state.pending}, {message.id for message in state.messages}
        seen |= pending
        assert not pending & placed
        assert seen <= pending | placed
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("output", "says"),
    [("x" * 2000, "max_message_bytes"), ([[[[1]]]], "max_json_depth"), (b"\xff", "JSON"), (1e999, "JSON")],
    ids=["large", "deep", "bytes", "infinite"],
)
def test_a_result_that_cannot_be_kept_is_an_error_and_spares_its_sibling(output, says):
    core, _ = sealed("a", "b", max_message_bytes=1000, max_json_depth=3)
    core.claim("a").give(output)
    core.claim("b").give([[[1]]])
    bad, good = results(core)
    assert bad.is_error
    assert says in bad.output
    assert (good.output, good.is_error) == ([[[1]]], False)
    core.restart()


@pytest.mark.parametrize(
    ("first", "says"),
    [
        (lambda core, call: call.give("first"), "first"),
        (lambda core, call: core.wait(5), "timed out after 5 s"),
        (lambda core, call: call.lose(), "was lost"),
    ],
    ids=["result", "timeout", "lost"],
)
def test_the_first_outcome_of_a_call_stays_and_the_call_is_not_run_again(first, says):
    core, _ = sealed("a", "b")
    call = core.claim("a", timeout_s=5)
    first(core, call)
    with pytest.raises(TurnEnded):
        call.give("late")
    with pytest.raises(TurnEnded):
        core.do(w.Claim("run", call.id, 2, "other", w.Traits()))
    core.claim("b").give("sibling")
    assert says in results(core)[0].output
    assert results(core)[1].output == "sibling"


def test_a_reported_call_keeps_its_first_result():
    core, turn = sealed("a")
    (id,) = turn.do(ops.ReportCall(ToolCall("own", {})))
    turn.do(ops.FinishCall(id, "first"), ops.FinishCall(id, "second"))
    assert [result.output for result in results(core)] == ["first"]


def test_no_job_can_give_a_result_for_a_call_that_is_not_its_own():
    core, turn = sealed("a", "b")
    a, b = core.claim("a"), core.claim("b")
    a.do(ops.FinishCall(b.id, "from a sibling"))
    turn.do(ops.FinishCall(b.id, "from the turn"))
    assert core.state.pending == ()


def test_calls_with_one_provider_id_each_get_their_own_result():
    core, _ = sealed("a", "b")
    core.claim("b").give("for b")
    core.claim("a").give("for a")
    _, asked, *answers = core.history()
    assert len({call.id for call in asked.parts}) == 2
    assert [(m.parts[0].call_id, m.parts[0].provider_id, m.text) for m in answers] == [
        (call.id, "call_0", f"for {call.name}") for call in asked.parts
    ]


@pytest.mark.parametrize(
    "end",
    [
        lambda core, turn: core.do(c.Stop("run")),
        lambda core, turn: core.send(mode="supersede"),
        lambda core, turn: core.send(mode="interrupt"),
        lambda core, turn: turn.finish(),
        lambda core, turn: turn.do(ops.FinishTurn("agent_error")),
        lambda core, turn: turn.lose(),
    ],
    ids=["stop", "supersede", "interrupt", "finish", "fail", "lose"],
)
def test_however_a_turn_ends_mid_round_every_call_has_a_result(end):
    core, turn = sealed("a", "b", "c")
    core.claim("a").give("done")
    running = core.claim("b")
    turn.do(ops.ReportCall(ToolCall("own", {})))
    end(core, turn)
    with pytest.raises(TurnEnded):
        running.give("late")
    assert {r.name: r.is_error for r in results(core)} == {"a": False, "b": True, "c": True, "own": True}
    assert (core.state.pending, core.state.calls) == ((), ())
    assert roles(core.history())[:7] == ["user", "assistant", "tool", "tool", "tool", "assistant", "tool"]


@pytest.mark.parametrize("mode", ["supersede", "interrupt", "queue", "steer"])
def test_a_message_sent_mid_round_comes_after_the_results(mode):
    core, turn = sealed("a", "b")
    core.claim("a").give("done")
    core.send("Also this", mode=mode)
    if mode in ("queue", "steer"):
        assert turn.do(ops.TakeSteering()) == ()
        core.claim("b").give("done")
        turn.do(ops.TakeSteering(), ops.FinishTurn())
    assert roles(core.state.messages) == ["user", "assistant", "tool", "tool", "user"]


def test_a_turn_stopped_while_it_has_only_reasoned_is_not_in_the_history():
    core = Core()
    core.send()
    core.claim().write("Hmm", "reasoning")
    core.do(c.Stop("run"))
    assert roles(core.state.messages) == ["user", "assistant"]
    assert roles(core.history()) == ["user"]


def test_a_list_as_arguments_is_an_error_result_and_an_object_in_the_history():
    core = Core()
    core.send()
    core.claim(tools=("a",)).do(ops.SealRound((ToolCall("a", [1, 2]),)))
    _, asked, answer = core.history()
    assert (asked.parts[0].arguments, answer.parts[0].is_error) == ({}, True)


def test_a_round_goes_on_through_a_restart():
    core, turn = sealed("a", "b", "c")
    core.claim("a").give("before")
    b = core.claim("b")
    core.restart()
    b.give("after")
    core.claim("c").give("last")
    assert [message.text for message in turn.outcomes()[0].messages] == ["before", "after", "last"]


def test_a_resumed_turn_finds_its_round_by_key_and_runs_nothing_again():
    core = Core()
    core.send()
    seal = ops.SealRound((ToolCall("a", {}),), key="step-1")
    first = core.claim(tools=("a",), resumable=True)
    made = first.do(ops.SetState("waiting"), seal)
    first.lose()
    core.claim("a").give("once")
    assert core.claim(tools=("a",), resumable=True).do(seal) == made
    assert (core.state.calls, [result.output for result in results(core)]) == ((), ["once"])


def test_a_call_that_no_worker_offers_gets_an_error_result():
    core, _ = sealed("a")
    core.do(JobExpired(core.state.calls[0].id, 0, "no_worker"))
    assert [result.output for result in results(core)] == ["No worker offers the tool 'a'."]


def test_the_wait_for_an_approval_does_not_count_toward_the_timeout():
    core, _ = sealed("a", tool_timeout_s=5)
    core.claim("a").do(ops.RequestApproval())
    core.wait(10_000)
    core.do(c.Answer("run", core.state.questions[0].id, True))
    call = core.claim("a")
    core.wait(4)
    call.give("ran")
    assert [result.output for result in results(core)] == ["ran"]


def test_only_a_call_that_a_person_denied_is_marked_as_denied():
    core, _ = sealed("a", "b")
    core.claim("a").do(ops.RequestApproval())
    core.do(c.Answer("run", core.state.questions[0].id, False))
    core.claim("b").give("The user denied this call.", is_error=True)
    denial, lookalike = results(core)
    assert (denial.output, denial.is_error) == (lookalike.output, lookalike.is_error)
    assert (denial.denied, lookalike.denied) == (True, False)


def test_a_round_past_max_round_calls_is_refused_whole():
    core, turn = sealed("a", "b", max_round_calls=3)
    before = core.state
    with pytest.raises(RunwireError, match="max_round_calls"):
        turn.do(ops.SealRound((ToolCall("a", {}),) * 2))
    assert core.state == before


def test_max_pending_never_refuses_a_result():
    core, _ = sealed("a", "b", "c", max_pending=1)
    core.send(mode="queue")
    core.claim("a").give(1)
    core.claim("b").give(2)
    assert [entry.kind for entry in core.state.pending] == ["user", "tool_result", "tool_result"]


def test_many_large_results_fit_a_snapshot_and_reach_the_history_whole():
    core, _ = sealed(*"a" * 50, snapshot_bytes=100_000)
    for _ in range(50):
        core.claim("a").give("é" * 20_000)
    assert max(len(wire.pack(value)) for value in (*core.steps, *core.states)) <= 100_000
    assert core.query(c.GetMessage("run", core.state.messages[-1].id, True)).text == "é" * 20_000


def test_why_names_the_round_the_calls_out_their_holders_and_their_deadlines():
    core, turn = sealed("a", "b", "c")
    core.claim("a").give("done")
    core.claim("b", worker="far", timeout_s=30)
    deadline = core.now.wall + 30
    core.wait(10)
    waits = core.do(c.Why("run"))
    assert [(wait.kind, wait.name, wait.waits_for, wait.holder, wait.deadline) for wait in waits] == [
        ("turn", "helper", "tool results", "worker", None),
        ("round", None, "2 of 3 results", None, None),
        ("call", "b", "the tool's result", "far", deadline),
        ("call", "c", "a worker", None, None),
        ("pending", "tool_result", "the rest of its round", None, None),
    ]
    assert [wait.part_of for wait in waits[1:]] == [turn.id, *[waits[1].id] * 3]
    core.do(c.Stop("run"))
    assert core.do(c.Why("run")) == ()


@pytest.mark.parametrize("ending", [True, False, "finished", "timed out"])
def test_a_reported_call_waits_for_its_approval_and_its_turn_hears_the_outcome(ending):
    core = Core(limits=Limits(tool_timeout_s=5))
    core.send()
    turn = core.claim()
    (call,) = turn.do(ops.ReportCall(ToolCall("deploy", {})))
    (question,) = turn.do(ops.AskApproval(call))
    core.wait(10_000)
    core.restart()
    core.wait(10_000)
    assert [(q.id, q.call.id) for q in core.state.questions] == [(question, call)]
    with pytest.raises(RunwireError, match="already waits"):
        turn.do(ops.AskApproval(call))
    if ending == "finished":
        turn.do(ops.FinishCall(call, "never mind"))
    else:
        core.do(c.Answer("run", question, bool(ending)))
    core.wait(6 if ending == "timed out" else 4)
    expected = {True: [], False: ["The user denied this call."], "finished": ["never mind"]}
    assert [r.output for r in results(core)] == expected.get(ending, [rounds.NOT_STARTED])
    assert (core.state.questions, core.run.turns[core.state.turns[0].id].settled) == ((), 1)
