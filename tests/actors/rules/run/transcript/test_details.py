"""What stays on a message: its time, its annotations, how its exchange ended, and the questions after it."""

import pytest

from runwire import Ending, RunwireError, ToolCall
from runwire_actors.records.notices import QuestionAsked, QuestionEnded
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.events import QuestionClosed
from runwire_protocol.limits import Limits
from runwire_protocol.state import Question
from tests.support.core import Core


def everywhere(core, field):
    """A field of each message, which a restarted run, its history and each whole message must agree on."""
    core.restart()
    history = core.query(c.GetHistory("run")).messages
    values = [getattr(message, field) for message in history]
    assert values == [getattr(core.query(c.GetMessage("run", message.id)), field) for message in history]
    assert history[-len(core.state.messages) :] == core.state.messages
    return values


def test_each_message_has_the_time_at_which_it_came():
    core = Core()
    core.send()
    turn = core.claim()
    core.wait(1)
    turn.write("Looking")
    core.wait(1)
    (call,) = turn.do(ops.ReportCall(ToolCall("look", {})))
    turn.do(ops.FinishCall(call, "Seen"))
    core.wait(1)
    core.do(c.AddContext("run", "A note"))
    core.wait(1)
    core.send()
    assert [time - 1_000_000 for time in everywhere(core, "created_at")] == [0, 1, 2, 3, 4]


def test_an_ending_stays_on_each_message_that_its_exchange_answered():
    core = Core()
    core.send("Fails")
    core.claim().do(ops.FinishTurn("agent_failed", "No credit"))
    core.send("Replaced")
    core.send("Steered")
    core.send("Steers", mode="steer")
    core.claim().do(ops.TakeSteering(), w.Delta("Done"), ops.FinishTurn())
    core.send("Stopped")
    core.do(c.Stop("run"))
    core.send("Going on")
    assert everywhere(core, "ending") == [
        Ending("failed", "agent_failed", "No credit"),
        Ending("superseded", "superseded"),
        *[Ending("completed")] * 2,
        None,
        Ending("stopped", "stopped"),
        None,
    ]


def test_an_ending_reaches_a_message_that_has_left_the_window():
    core = Core(limits=Limits(snapshot_messages=2))
    core.send()
    turn = core.claim()
    turn.do(ops.FinishCall(*turn.do(ops.ReportCall(ToolCall("look", {}))), "Seen"))
    turn.finish("Done")
    assert everywhere(core, "ending")[0] == Ending("completed")


def test_an_ending_and_questions_belong_to_the_version_of_the_answer():
    core = Core()
    core.send(id="asked")
    turn = core.claim()
    core.do(c.Answer("run", *turn.do(ops.Ask("Which?")), "This"))
    turn.do(w.Delta("Half"), ops.FinishTurn("agent_failed", "Broke"))
    first = core.state.messages
    core.do(c.Regenerate("run"))
    assert (everywhere(core, "ending"), everywhere(core, "questions")) == ([None], [()])
    core.claim().finish("Whole")
    core.do(cc.SelectVersion("run", first[1].id))
    assert everywhere(core, "ending")[0] == Ending("failed", "agent_failed", "Broke")
    assert everywhere(core, "questions")[0] == first[0].questions != ()
    assert (core.state.turns, core.run.head.summary.ending) == ((), Ending("failed", "agent_failed"))


def test_a_message_that_stays_through_an_edit_shows_that_its_exchange_was_superseded():
    core = Core()
    core.send()
    core.send("First", mode="queue")
    core.send("Second", mode="queue", id="second")
    core.claim().finish()
    core.send("Edited", replaces="second")
    assert everywhere(core, "ending")[1:] == [Ending("superseded", "superseded"), None]


def test_a_question_stays_with_how_it_was_closed_and_by_whom():
    core = Core()
    core.send()
    turn = core.claim()
    (call,) = turn.do(ops.ReportCall(ToolCall("deploy", {})))
    core.do(c.Answer("run", *turn.do(ops.AskApproval(call)), False, "Not today", "ann"))
    turn.do(w.Delta("Then"), ops.Ask("Tomorrow?"))
    core.do(c.Stop("run"))
    _, (denied,), _, (withdrawn,) = everywhere(core, "questions")
    assert (denied.call_id, denied.answered, denied.value, denied.note, denied.author) == (
        call,
        True,
        False,
        "Not today",
        "ann",
    )
    assert (withdrawn.prompt, withdrawn.answered, withdrawn.author) == ("Tomorrow?", False, None)


def test_a_question_from_below_stays_only_if_it_was_answered_and_outlives_a_retracted_message():
    core = Core()
    core.send()
    turn = core.claim()
    turn.write("Waiting")
    for id, answered in (("run~1~q1", False), ("run~1~q2", True)):
        core.do(QuestionAsked(Question(id, "run~1", "Sure?")))
        core.do(QuestionEnded(QuestionClosed(id, answered)))
    turn.do(ops.Retract())
    assert [[each.id for each in closed] for closed in everywhere(core, "questions")] == [["run~1~q2"]]


def test_views_get_the_latest_questions_and_the_whole_message_has_them_all():
    core = Core()
    core.send(id="asked")
    turn = core.claim()
    for number in range(60):
        core.do(c.Answer("run", *turn.do(ops.Ask("Next?")), number))
    core.restart()
    assert [question.value for question in core.state.messages[0].questions] == list(range(10, 60))
    assert len(core.query(c.GetMessage("run", "asked")).questions) == 60


def test_annotations_are_merged_on_a_placed_a_streaming_and_a_queued_message():
    core = Core()
    core.send(id="placed", annotations={"a": 1, "b": 2, "gone": None})
    turn = core.claim()
    turn.write("Streams")
    core.send("x" * 100_000, id="queued", mode="queue", annotations={"a": 1, "b": 2})
    core.do(cc.Annotate("run", core.state.messages[1].id, {"a": 1, "b": 2}))
    for id in ("placed", core.state.messages[1].id, "queued"):
        core.do(cc.Annotate("run", id, {"a": None, "c": [3]}))
    core.restart()
    core.do(c.EditPending("run", "queued", "Shorter"))
    turn.finish()
    assert everywhere(core, "annotations") == [{"b": 2, "c": [3]}] * 3


def test_annotations_that_grow_too_large_are_refused_and_stay_as_they_were():
    core = Core()
    core.send(id="asked", annotations={"a": "x" * 3000})
    for command in (
        cc.Annotate("run", "asked", {"b": "x" * 3000}),
        c.SendMessage("run", "next", "", annotations={"a": "x" * 5000}),
    ):
        with pytest.raises(RunwireError, match="may be 4,096"):
            core.do(command)
    assert everywhere(core, "annotations") == [{"a": "x" * 3000}]


def test_an_agents_annotations_reach_its_messages_whenever_it_gives_them():
    core = Core()
    core.send()
    turn = core.claim()
    turn.do(ops.AnnotateAnswer({"model": "m"}), w.Delta("Lost"), ops.Retract(), w.Delta("One"))
    core.do(cc.Annotate("run", core.state.messages[1].id, {"vote": 1}))
    turn.do(
        ops.AnnotateAnswer({"step": 1}),
        ops.Ask("More?"),
        ops.AnnotateAnswer({"step": 2}),
        w.Delta("Two"),
        ops.Ask("?"),
    )
    turn.do(ops.AnnotateAnswer({"tokens": 9, "step": None}), ops.FinishTurn())
    assert everywhere(core, "annotations")[1:] == [
        {"model": "m", "vote": 1, "step": 1},
        {"model": "m", "tokens": 9},
    ]
