"""What an agent reads in place of the transcript: its summary, and the answers that it has inherited."""

import pytest

from runwire import RunwireError, ToolCall
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from tests.support.core import Core


def read_by(core, agent="helper"):
    return [(message.role, message.text) for message in core.history(agent)]


@pytest.mark.parametrize(
    ("before", "left"), [((), "new"), ((ops.SaveCheckpoint("between"),), "old")], ids=["alone", "second"]
)
def test_a_checkpoint_that_overwrites_the_last_leaves_nothing_of_it(before, left):
    core = Core()
    core.send("One")
    core.claim().do(ops.SaveCheckpoint("old", overwrites=True), ops.FinishTurn())
    core.send("Two", id="two")
    core.claim().do(*before, ops.SaveCheckpoint("new", overwrites=True), ops.FinishTurn())
    core.send("Three")
    assert core.claim().assignment.checkpoint == "new"
    core.send("Edited", replaces="two")
    assert core.claim().assignment.checkpoint == left


def test_a_summary_is_one_agents_own_and_leaves_the_transcript_alone():
    core = Core("ab")
    core.send("One", id="one")
    core.send("Two")
    core.claim("a").do(ops.Compact("Said one", "one"))
    assert read_by(core, "a") == [("context", "Said one"), ("user", "Two")]
    assert read_by(core, "b") == core.transcript == [("user", "One"), ("user", "Two")]


def test_a_summary_can_be_the_end_of_the_next_and_an_edit_brings_the_earlier_back():
    core = Core()
    core.send("One", id="one")
    core.claim().do(ops.Compact("Long", "one"), ops.FinishTurn())
    core.send("Two", id="two")
    core.claim().do(ops.Compact("Short", core.history()[0].id))
    assert read_by(core) == [("context", "Short"), ("user", "Two")]
    core.send("Other", replaces="two")
    assert read_by(core) == [("context", "Long"), ("user", "Other")]


@pytest.mark.parametrize(("through", "kept"), [(1, ["", "A", "B"]), (2, ["", "A", "B"]), (3, [])])
def test_a_summary_never_splits_a_round(through, kept):
    core = Core()
    core.send()
    turn = core.claim(tools=("a", "b"))
    turn.do(ops.SealRound((ToolCall("a", {}), ToolCall("b", {}))))
    core.claim("a").give("A")
    core.claim("b").give("B")
    turn.do(ops.Compact("Looked", core.state.messages[through].id))
    assert [text for _, text in read_by(core)] == ["Looked", *kept]


def test_a_bad_summary_is_refused():
    core = Core()
    core.send("One", id="one")
    turn = core.claim()
    turn.write("Streams")
    for summary, through in (("S", "other"), ("S", core.state.messages[1].id), (" ", "one")):
        with pytest.raises(RunwireError, match=r"no finished message|needs some text"):
            turn.do(ops.Compact(summary, through))
    assert read_by(core) == [("user", "One")]


def test_a_silent_turn_may_compact_unless_a_message_was_deleted_meanwhile():
    core = Core()
    core.send("Secret", id="secret")
    core.send("Two", id="two")
    core.claim().finish()
    core.send("Sum up", silent=True)
    silent = core.claim()
    silent.do(ops.Compact("A secret, and two", "two"))
    assert read_by(core) == [("context", "A secret, and two")]
    core.do(cc.DeleteMessage("run", "secret"))
    with pytest.raises(RunwireError, match="were erased"):
        silent.do(ops.Compact("A secret, and two", "two"))
    assert read_by(core) == [("user", "Two")]


def answer_as(core, agent, *agents, inherit):
    core.do(c.SetAgents("run", (agent, *agents), inherit))
    core.send(to=agent)
    turn = core.claim(agent)
    turn.do(ops.FinishCall(*turn.do(w.Delta(agent), ops.ReportCall(ToolCall("look", {}))), "Seen"))
    turn.finish()


def own_answers(core, agent):
    return "".join(text for role, text in read_by(core, agent) if role == "assistant")


@pytest.mark.parametrize(("inherit", "own", "results"), [(False, "c", 1), (True, "abc", 3)])
def test_with_inherit_a_new_agent_has_the_answers_and_results_of_those_that_left(inherit, own, results):
    core = Core("a")
    for agent in "abc":
        answer_as(core, agent, inherit=inherit)
    core.restart()
    assert (own_answers(core, "c"), read_by(core, "c").count(("tool", "Seen"))) == (own, results)
    assert [message.agent for message in core.state.messages if message.role == "assistant"] == [
        "a",
        "b",
        "c",
    ]


def test_an_agent_that_comes_back_keeps_its_later_answers_to_itself():
    core = Core("a")
    answer_as(core, "a", inherit=False)
    answer_as(core, "b", inherit=True)
    answer_as(core, "a", "b", inherit=True)
    assert (own_answers(core, "b"), own_answers(core, "a")) == ("ab", "aa")


def test_a_summary_does_not_hide_an_answer_that_was_streaming_when_the_history_was_read():
    core = Core("ab")
    core.send("Asked")
    summing, other = core.claim("a"), core.claim("b")
    other.write("Unread")
    summing.do(w.Delta("Mine"), ops.Ask("?"))
    _, unread, mine = core.state.messages
    other.finish()
    summing.do(ops.Compact("So far", mine.id, (unread.id,)))
    assert read_by(core, "a") == [("context", "So far"), ("context", "Unread")]
    assert [m.text for m in core.query(c.GetHistory("run", unread.id, agent="a")).messages] == ["So far"]
