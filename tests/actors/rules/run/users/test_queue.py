"""The queue on the pure core: its order, editing and recalling."""

import pytest

from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.content.parts import File, ToolCall
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits
from tests.support.core import Core


@pytest.fixture
def core():
    return Core(limits=Limits(max_pending=3, inline_bytes=100, max_message_bytes=1000))


@pytest.fixture
def turn(core):
    core.send("First")
    return core.claim(tools=("a",))


def test_the_queue_keeps_its_order_and_ids_through_an_edit_and_a_restart(core, turn):
    for id in "zam":
        core.send(id, id=id, mode="queue")
    core.do(c.EditPending("run", "z", "edited"))
    core.restart()
    turn.finish("Answer")
    assert [message.text for message in core.state.messages] == ["First", "Answer", "edited", "a", "m"]
    assert [message.id for message in core.state.messages[2:]] == list("zam")
    assert core.state.pending == ()


def test_a_recall_just_before_the_promotion_wins(core, turn):
    sent = core.send("Second", mode="queue")
    core.do(c.Recall("run", sent.id))
    turn.finish()
    assert (core.transcript, core.state.activity) == ([("user", "First")], "idle")
    assert core.result(sent).ending.reason == "recalled"


@pytest.mark.parametrize("late", [c.Recall("run", "second"), c.EditPending("run", "second", "edited")])
def test_a_recall_or_an_edit_just_after_the_promotion_is_refused(core, turn, late):
    core.send("Second", id="second", mode="queue")
    turn.finish()
    with pytest.raises(RunwireError, match="promoted") as refused:
        core.do(late)
    assert (refused.value.code, core.transcript[-1]) == ("not_found", ("user", "Second"))


@pytest.mark.parametrize(("old", "new"), [("x" * 500, "short"), ("short", "x" * 500)], ids=["shrink", "grow"])
def test_an_edit_reaches_the_agent_whole_and_keeps_the_files(core, turn, old, new):
    file = File("text/plain", b"data")
    sent = core.send(old, mode="queue", files=(file,))
    core.do(c.EditPending("run", sent.id, new))
    turn.finish()
    message = core.claim().assignment.message
    assert (message.text, message.parts[1]) == (new, file)


def test_an_edit_that_is_too_large_changes_nothing(core, turn):
    sent = core.send("Second", mode="queue")
    with pytest.raises(RunwireError, match="max_message_bytes"):
        core.do(c.EditPending("run", sent.id, "x" * 1001))
    assert core.state.pending[0].text == "Second"


def test_a_tool_result_cannot_be_recalled(core, turn):
    turn.do(ops.SealRound((ToolCall("a", {}), ToolCall("missing", {}))))
    with pytest.raises(RunwireError, match="tool_result"):
        core.do(c.Recall("run", core.state.pending[0].id))


def test_recalling_the_last_held_message_releases_the_queue(core, turn):
    sent = core.send(mode="queue")
    core.do(c.Stop("run"))
    assert [wait.waits_for for wait in core.do(c.Why("run"))] == ["a person's next send"]
    core.do(c.Recall("run", sent.id))
    assert (core.state.held, core.do(c.Why("run"))) == (False, ())


def test_max_pending_counts_messages_and_context_until_one_leaves(core, turn):
    context = core.do(c.AddContext("run", "A note"))
    core.send(mode="queue")
    core.send(mode="steer")
    with pytest.raises(RunwireError, match="max_pending"):
        core.send(mode="queue")
    core.do(c.Recall("run", context))
    core.send(mode="queue")
    assert len(core.state.pending) == 3
