"""Sending again: the five modes, stop, retries, edits, silent turns and context entries."""

import pytest

from runwire import File, RunwireError, ToolCall, TurnEnded
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.errors import Ending
from tests.support.core import Core

ONE, TWO, THREE = ("user", "one"), ("user", "two"), ("user", "three")
OLD, NEW = ("assistant", "old"), ("assistant", "new")


@pytest.fixture
def core():
    return Core()


@pytest.fixture
def old(core):
    """A turn that is in the middle of answering the message `one`."""
    core.send("one", id="one")
    turn = core.claim()
    turn.write("old")
    return turn


def refusal(act, *arguments, **options):
    with pytest.raises(RunwireError) as raised:
        act(*arguments, **options)
    return raised.value.code


def ending(core, id):
    return core.query(c.GetResult("run", id)).ending


def test_with_no_second_send_the_answer_is_kept(core, old):
    old.finish()
    core.restart()
    assert core.transcript == [ONE, OLD]
    assert core.query(c.GetResult("run", "one")) == c.Result(
        Ending("completed"), (core.state.messages[1].id,)
    )


def test_a_second_send_removes_the_old_answer_in_the_step_that_starts_the_new_turn(core, old):
    draft = core.state.messages[-1].id
    assert core.send("two").generation == 2
    assert e.MessageRemoved(draft) in core.steps[-1]
    assert [(turn.state, turn.generation) for turn in core.state.turns] == [("spawning", 2)]
    core.claim().finish("new")
    core.restart()
    assert core.transcript == [ONE, TWO, NEW]
    assert ending(core, "one").state == "superseded"


@pytest.mark.parametrize(
    "late",
    [
        w.Delta("stale"),
        ops.FinishTurn(),
        ops.FinishTurn("agent_failed", "stale"),
        ops.SealRound((ToolCall("tool", {}),)),
        ops.Ask("stale?"),
        ops.SetTitle("stale"),
    ],
    ids=["write", "finish", "raise", "call", "ask", "title"],
)
@pytest.mark.parametrize(
    "replacement",
    [
        c.SendMessage("run", "two", "two"),
        c.SendMessage("run", "two", "two", "interrupt"),
        c.SendMessage("run", "two", "two", replaces="one"),
        c.Regenerate("run"),
        c.Stop("run"),
    ],
    ids=["supersede", "interrupt", "edit", "regenerate", "stop"],
)
def test_whatever_replaced_work_goes_on_to_do_is_refused_and_counted(core, old, replacement, late):
    core.do(replacement)
    before = core.state
    with pytest.raises(TurnEnded):
        old.do(late)
    assert (core.state, core.run.refused_writes) == (before, 1)


@pytest.mark.parametrize("mode", ["supersede", "interrupt", "queue", "steer", "reject"])
def test_on_a_run_that_is_not_busy_every_mode_starts_an_exchange(core, mode):
    assert core.send("one", mode=mode).generation == 1
    assert (core.transcript, core.state.activity, core.state.pending) == ([ONE], "working", ())


def test_interrupt_keeps_the_text_so_far_as_partial(core, old):
    core.send("two", mode="interrupt")
    core.claim().finish("new")
    assert core.transcript == [ONE, OLD, TWO, NEW]
    assert core.state.messages[1].status == "partial"


def test_reject_refuses_and_the_same_id_can_be_sent_later(core, old):
    assert refusal(core.send, "two", id="two", mode="reject") == "run_busy"
    old.finish()
    core.send("two", id="two", mode="reject")
    assert core.transcript == [ONE, OLD, TWO]


def test_a_send_without_a_mode_takes_the_runs():
    core = Core(mode="reject")
    core.send()
    assert refusal(core.send) == "run_busy"
    assert core.send(mode="supersede").generation == 2


@pytest.mark.parametrize("mode", ["queue", "steer"])
def test_waiting_messages_are_answered_together_with_no_idle_moment_between(core, old, mode):
    sends = [core.send(text, mode=mode) for text in ("two", "three")]
    assert [(sent.generation, core.result(sent)) for sent in sends] == [(None, None)] * 2
    old.finish()
    assert {state.activity for state in core.states[1:]} == {"working"}
    core.claim().finish("new")
    assert core.transcript == [ONE, OLD, TWO, THREE, NEW]
    assert {core.result(sent).message_ids for sent in sends} == {(core.state.messages[-1].id,)}


def test_taking_steering_promotes_only_steer_messages_within_the_same_exchange(core, old):
    core.send("three", mode="queue")
    steer = core.send("two", mode="steer")
    assert old.do(ops.TakeSteering()) == (steer.id,)
    old.write("new")
    assert (core.transcript, core.state.generation) == ([ONE, OLD, TWO, NEW], 1)
    assert [entry.text for entry in core.state.pending] == ["three"]
    old.finish()
    assert core.result(steer).ending.state == "completed"


def test_a_queued_message_can_be_edited_or_recalled_until_it_is_promoted(core, old):
    file = File("text/plain", b"data")
    kept, recalled = core.send("typo", mode="queue", files=(file,)), core.send("no", mode="queue")
    core.do(c.EditPending("run", kept.id, "two"))
    core.do(c.Recall("run", recalled.id))
    old.finish()
    assert core.transcript == [ONE, OLD, TWO]
    assert core.state.messages[-1].parts[-1] == file
    assert core.result(recalled).ending.reason == "recalled"
    assert refusal(core.do, c.Recall("run", kept.id)) == "not_found"


@pytest.mark.parametrize("state", ["stopped", "failed"])
def test_after_a_stop_or_a_failure_the_queue_is_held_until_the_next_send(core, old, state):
    queued = core.send("two", mode="queue")
    if state == "stopped":
        core.do(c.Stop("run"))
    else:
        old.do(ops.FinishTurn("agent_error"))
    core.restart()
    assert (core.state.held, core.state.activity, core.state.messages[1].status) == (True, "idle", "partial")
    assert core.result(queued).ending == Ending(state, "held")
    core.send("three", mode="queue")
    assert (core.transcript, core.state.held) == ([ONE, OLD, TWO, THREE], False)


def test_a_stop_for_an_earlier_generation_lets_the_next_turn_go_on(core):
    for _ in range(3):
        core.send()
        core.claim().finish("old")
    core.send()
    turn = core.claim()
    assert core.do(c.Stop("run", 3)) is False
    turn.write("new")
    assert core.do(c.Stop("run", 4)) is True
    assert core.do(c.Stop("run")) is False
    assert (core.transcript[-1], core.state.generation) == (NEW, 5)


def test_two_sends_at_once_are_both_stored_and_get_one_answer(core):
    core.send("one")
    core.send("two")
    core.claim().finish("new")
    assert (core.transcript, core.state.activity) == ([ONE, TWO, NEW], "idle")


def test_a_retried_send_gets_its_first_reply_and_other_content_is_a_conflict(core, old):
    core.restart()
    before = core.state
    assert core.send("one", id="one") == c.Accepted("run", "one", 1)
    assert refusal(core.send, "other", id="one") == "id_conflict"
    assert core.state == before


def test_creating_a_run_again_is_a_conflict_only_with_other_arguments(core, old):
    core.do(c.CreateRun("run", ("helper",)))
    assert refusal(core.do, c.CreateRun("run", ("other",))) == "id_conflict"
    assert core.transcript == [ONE, OLD]


@pytest.mark.parametrize("when", ["mid-answer", "mid-round", "later"])
@pytest.mark.parametrize("edit", [True, False], ids=["edit", "regenerate"])
def test_one_answer_follows_an_edit_or_a_regenerate(core, old, edit, when):
    old.finish()
    core.send("two", id="two")
    turn = core.claim()
    turn.write("stale")
    if when == "mid-round":
        turn.do(ops.SealRound((ToolCall("tool", {}),)))
    elif when == "later":
        turn.finish()
    core.do(c.SendMessage("run", "three", "three", replaces="two") if edit else c.Regenerate("run"))
    turn = core.claim()
    assert turn.assignment.message.text == ("three" if edit else "two")
    turn.finish("new")
    core.restart()
    assert core.transcript == [ONE, OLD, THREE if edit else TWO, NEW]
    assert core.query(c.GetHistory("run")).messages == core.state.messages
    assert core.state.pending == core.state.calls == ()


def test_an_edit_rolls_the_checkpoint_back(core, old):
    old.do(ops.SaveCheckpoint("after one"), ops.FinishTurn())
    core.send("two", id="two")
    core.claim().do(ops.SaveCheckpoint("after two"), ops.FinishTurn())
    core.send("three", replaces="two")
    assert core.claim().assignment.checkpoint == "after one"


def test_an_edit_goes_to_the_agent_that_it_mentions():
    core = Core(agents=("ann", "bob"), mentions=True)
    core.send("@bob hi", id="one")
    core.send("@bob hello", replaces="one")
    assert [turn.agent for turn in core.state.turns] == ["bob"]


def test_an_edit_of_anything_but_a_users_message_is_refused_and_ends_nothing(core, old):
    assert refusal(core.send, replaces="unknown") == "not_found"
    assert refusal(core.send, replaces=core.state.messages[1].id) == "invalid"
    assert refusal(Core().do, c.Regenerate("run")) == "not_found"
    old.finish()
    assert core.transcript == [ONE, OLD]


def test_a_silent_turn_is_unseen_and_neither_supersedes_nor_is_superseded(core, old):
    steps = len(core.steps)
    sent = core.send("A title?", silent=True)
    silent = core.claim()
    silent.write("A ")
    assert len(core.steps) == steps
    old.write("er")
    core.send("two")
    core.restart()
    silent.finish("title")
    (answer,) = core.result(sent).message_ids
    assert core.query(c.GetMessage("run", answer)).text == "A title"
    assert core.transcript == [ONE, TWO]


def test_a_silent_turn_goes_to_one_agent_uses_no_tools_and_leaves_the_run_free():
    core = Core(agents=("ann", "bob"))
    core.send(silent=True)
    assert (len(core.run.turns), core.state.activity) == (1, "idle")
    assert refusal(core.claim().do, ops.SealRound((ToolCall("tool", {}),))) == "invalid"
    assert core.send(mode="reject").generation == 1


def test_a_context_entry_wakes_nothing_and_enters_with_the_next_exchange(core, old):
    id = core.do(c.AddContext("run", "note"))
    old.finish()
    assert (core.state.activity, [entry.id for entry in core.state.pending]) == ("idle", [id])
    core.send("two")
    assert core.transcript == [ONE, OLD, ("context", "note"), TWO]
    assert (core.state.messages[2].id, core.state.pending) == (id, ())
