"""What an edit or a regenerate leaves: the queue, the recipient, and nothing that a silent turn saved."""

import pytest

from runwire import File
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from tests.support.core import Core


def queued(core):
    return [entry.text for entry in core.state.pending]


def again(core, how):
    return core.send("A", replaces="a") if how == "edit" else core.do(c.Regenerate("run"))


@pytest.mark.parametrize("how", ["edit", "regenerate"])
@pytest.mark.parametrize("held", [False, True])
def test_the_queue_stays_behind_it_and_held_if_it_was(how, held):
    core = Core()
    core.send("A", id="a")
    core.send("B", mode="queue")
    core.send("C", mode="queue")
    if held:
        core.do(c.Stop("run"))
    again(core, how)
    core.restart()
    assert (core.transcript, queued(core), core.state.held) == ([("user", "A")], ["B", "C"], held)
    core.claim().finish("Answer")
    if held:
        assert (core.state.activity, queued(core)) == ("idle", ["B", "C"])
        core.send("D")
    assert [text for _, text in core.transcript][:4] == ["A", "Answer", "B", "C"]


def test_a_held_steer_is_not_taken_until_the_next_send_releases_it():
    core = Core()
    core.send("A", id="a")
    core.send("B", mode="steer", id="b")
    core.do(c.Stop("run"))
    again(core, "edit")
    turn = core.claim()
    assert turn.do(ops.TakeSteering()) == ()
    core.send("C", mode="steer", id="c")
    assert turn.do(ops.TakeSteering()) == ("b", "c")


@pytest.mark.parametrize("how", ["edit", "regenerate"])
def test_a_note_follows_the_edited_message(how):
    core = Core()
    core.send("A", id="a")
    core.do(c.AddContext("run", "Be brief"))
    again(core, how)
    assert core.transcript == [("user", "A"), ("context", "Be brief")]


@pytest.mark.parametrize(
    ("text", "to", "agent"), [("New", None, "b"), ("New", "a", "a"), ("@A new", None, "a")]
)
def test_an_edit_keeps_its_recipient_unless_it_names_another(text, to, agent):
    core = Core("ab", mentions=True)
    core.send("Old", to="b", id="old")
    core.send(text, to=to, replaces="old")
    assert (
        [turn.agent for turn in core.state.turns]
        == [message.to for message in core.state.messages]
        == [agent]
    )


def test_a_silent_turn_saves_no_checkpoint():
    core = Core()
    core.send("A", id="a")
    core.claim().do(ops.SaveCheckpoint("Knows A"), ops.FinishTurn())
    core.send("A title, please", silent=True)
    silent = core.claim()
    again(core, "edit")
    silent.do(ops.SaveCheckpoint(silent.assignment.checkpoint), ops.FinishTurn())
    assert core.claim().assignment.checkpoint is None


def test_a_silent_sends_files_leave_with_its_turn_and_a_shared_one_stays():
    core, shared, own = Core(), File("a/b", b"shared" * 20_000), File("a/b", b"private" * 20_000)
    core.send("Kept", files=(shared,), id="kept")
    core.claim().finish()
    core.send("Look", files=(shared, own), silent=True)
    core.restart()
    silent = core.claim()
    assert silent.assignment.message.parts[1:] == (shared, own)
    silent.finish()
    assert not [value for value, _ in core.store.rows.values() if b"private" in value]
    assert core.query(c.GetMessage("run", "kept")).parts[1] == shared
