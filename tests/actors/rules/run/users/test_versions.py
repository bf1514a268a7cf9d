"""Versions where the test of any sequence does not reach: mid-answer, in a tree, and in long runs."""

import pytest

from runwire import Ending, File, RunwireError, ToolCall, TurnEnded
from runwire_actors.records.notices import AsideAccepted, AsideRemoved, ChildAnswered, ChildHalted
from runwire_actors.rules.run.state import stored_path
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import Text
from runwire_protocol.limits import Limits
from runwire_protocol.state import Message
from runwire_protocol.wire import pack
from tests.support.core import Core
from tests.support.leftovers import leftovers


def answered(core, text, *before):
    core.claim().do(*before, w.Delta(text), ops.FinishTurn())
    return core.state.messages[-1].id


def numbers(core):
    core.restart()
    return [(message.text, message.version, message.version_count) for message in core.state.messages]


def is_tidy(core):
    return leftovers({key: value for key, (value, _) in core.store.rows.items()}) == []


@pytest.fixture
def core():
    core = Core()
    core.send("Hi", id="hi")
    core.first = answered(core, "One")
    return core


@pytest.mark.parametrize("has_round", [False, True])
def test_an_answer_that_never_finished_is_no_version(core, has_round):
    core.do(c.Regenerate("run"))
    turn = core.claim()
    if has_round:
        turn.do(ops.SaveCheckpoint("unfinished"), ops.ReportCall(ToolCall("look", {})))
    turn.write("Half")
    core.do(c.Regenerate("run"))
    answered(core, "Two")
    assert numbers(core) == [("Hi", 1, 1), ("Two", 2, 2)]
    assert is_tidy(core)


def test_a_stopped_answer_is_a_version_and_so_is_one_members_finished_answer():
    core = Core("ab")
    core.send("Hi")
    core.claim("a").finish("Finished")
    core.do(c.Regenerate("run"))
    core.claim("a").write("Stopped")
    core.do(c.Stop("run"))
    core.do(c.Regenerate("run"))
    core.claim("b").write("Third")
    assert [m.text for m in core.query(cc.GetVersions("run", core.state.messages[1].id))] == [
        "Finished",
        "Stopped",
        "Third",
    ]


def test_an_edit_keeps_the_question_and_its_open_round_with_a_result(core):
    core.send("Look", id="look")
    core.claim().do(ops.ReportCall(ToolCall("look", {})))
    core.send("Other", replaces="look")
    core.do(cc.SelectVersion("run", "look"))
    assert [message.role for message in core.state.messages[2:]] == ["user", "assistant", "tool"]
    assert core.state.messages[2].ending == Ending("superseded", "superseded")
    assert is_tidy(core)


def test_selecting_supersedes_and_selecting_what_stands_does_not(core):
    core.do(c.Regenerate("run"))
    turn = core.claim()
    turn.write("Half")
    core.do(cc.SelectVersion("run", core.state.messages[1].id))
    turn.write(" more")
    core.do(cc.SelectVersion("run", core.first))
    with pytest.raises(TurnEnded):
        turn.write(" late")
    assert (numbers(core), core.state.activity) == ([("Hi", 1, 1), ("One", 1, 1)], "idle")


@pytest.mark.parametrize("is_last", [False, True])
def test_the_number_passes_to_the_next_message_when_the_first_is_taken_back(is_last):
    core = Core("ab")
    core.send("Hi")
    core.claim("a").finish("One")
    core.claim("b").finish()
    core.do(c.Regenerate("run"))
    first, second = core.claim("a"), core.claim("b")
    first.write("Taken back")
    if not is_last:
        second.write("Two")
    first.do(ops.Retract())
    if is_last:
        second.write("Two")
    assert numbers(core) == [("Hi", 1, 1), ("Two", 2, 2)]


def test_a_checkpoint_from_before_the_first_word_goes_with_its_answer(core):
    core.do(c.Regenerate("run"))
    second = answered(core, "Two", ops.SaveCheckpoint("of two"))
    for id, checkpoint in ((core.first, None), (second, "of two")):
        core.do(cc.SelectVersion("run", id))
        core.send()
        assert core.claim().assignment.checkpoint == checkpoint


def test_going_back_and_forth_stores_no_more(core):
    core.do(c.Regenerate("run"))
    second, sizes = answered(core, "Two"), []
    for id in [core.first, second] * 10:
        core.do(cc.SelectVersion("run", id))
        sizes.append(sum(len(key[2]) + len(value) for key, (value, _) in core.store.rows.items()))
    assert sizes[-1] == sizes[1]


def test_a_message_deep_in_an_earlier_version_is_refused_with_the_way_to_it(core):
    core.send("Edited", replaces="hi")
    for command in (cc.SelectVersion("run", core.first), cc.GetVersions("run", core.first)):
        with pytest.raises(RunwireError, match="Select that version first"):
            core.do(command)
    with pytest.raises(RunwireError, match="has no message 'elsewhere'"):
        core.do(cc.SelectVersion("run", "elsewhere"))
    assert core.state.activity == "working"


def test_selecting_halts_the_children_of_what_it_cuts_and_brings_no_report_twice():
    core = Core()
    core.send("Start")
    early, _ = (turn := core.claim()).do(ops.Spawn("helper", "Early", background=True))
    turn.finish("Started")
    core.send("Next", id="next")
    answered(core, "Sure")
    core.do(ChildAnswered(early, Ending("completed"), "Report"))
    answered(core, "Noted")
    core.send("Edited", replaces="next")
    late, _ = (turn := core.claim()).do(ops.Spawn("helper", "Late", background=True))
    turn.finish("Sure again")
    answered(core, "Noted again")
    core.notices.clear()
    core.do(cc.SelectVersion("run", "next"))
    assert [text for _, text in core.transcript] == ["Start", "Started", "Next", "Sure", "Report", "Noted"]
    assert (core.state.pending, core.notices) == ((), [(f"run/{late}", ChildHalted())])


def test_an_aside_that_its_child_removes_leaves_an_earlier_version_too():
    core = Core()
    core.send("Hi")
    child, _ = (turn := core.claim()).do(ops.Spawn("helper", "Look", background=True))
    core.do(
        AsideAccepted(Message("aside", "user", (Text("Also"), File("a/b", bytes(99_999))), to_run_id=child))
    )
    turn.finish("One")
    core.do(c.Regenerate("run"))
    core.do(AsideRemoved(child, "aside"))
    second = answered(core, "Two")
    assert [message.text for message in core.query(cc.GetVersions("run", second))] == ["One", "Two"]
    assert is_tidy(core)


def records_read(exchanges, act):
    core, read = Core(limits=Limits(snapshot_messages=6)), []
    for number in range(exchanges):
        core.send(id=f"q{number}")
        core.first = answered(core, "One", ops.SaveCheckpoint(number))
        core.do(c.Regenerate("run"))
        answered(core, "Two")
    scan = core.store.scan

    async def counted(*bounds, **options):
        read.extend(found := await scan(*bounds, **options))
        return found

    core.store.scan = counted
    act(core)
    return len(read)


@pytest.mark.parametrize(
    "act",
    [
        lambda core: core.do(cc.SelectVersion("run", core.first)),
        lambda core: core.query(c.GetHistory("run", limit=6, agent="helper")),
        Core.restart,
    ],
    ids=["select", "history", "wake"],
)
def test_the_end_of_a_run_full_of_versions_costs_the_same_however_long_the_run(act, monkeypatch):
    monkeypatch.setattr(stored_path, "SPANS_PER_SCAN", 4)
    assert records_read(90, act) == records_read(30, act)


def test_the_earlier_answers_are_found_after_a_regenerate_that_wrote_nothing(core):
    assert core.query(cc.GetVersions("run")) == ()
    core.do(c.Regenerate("run"))
    core.claim().do(ops.FinishTurn("agent_failed", "Rate limit"))
    core.restart()
    assert [message.id for message in core.query(cc.GetVersions("run"))] == [core.first]


def test_the_versions_of_a_place_together_fit_in_a_snapshot():
    core = Core(limits=Limits(snapshot_bytes=200_000, inline_bytes=20_000))
    core.send()
    for _ in range(20):
        core.do(c.Regenerate("run"))
        last = answered(core, "x" * 15_000, ops.AddPart(File("a/b", bytes(15_000))))
    found = core.query(cc.GetVersions("run", last))
    assert len(found) == 20 and len(pack(found)) < 200_000
    assert {message.dropped_chars + len(message.text) for message in found} == {30_000}


def test_a_report_that_an_edit_queued_again_is_dropped_when_its_version_comes_back():
    core = Core()
    core.send("Start")
    child, _ = (turn := core.claim()).do(ops.Spawn("helper", "Early", background=True))
    turn.finish()
    core.send("Next", id="next")
    core.claim().finish()
    core.do(ChildAnswered(child, Ending("completed"), "Report"))
    answered(core, "Noted")
    core.send("Edited", replaces="next")
    core.restart()
    core.do(cc.SelectVersion("run", "next"))
    assert [text for _, text in core.transcript] == ["Start", "Next", "Report", "Noted"]
    assert (core.state.pending, core.state.activity) == ((), "idle")


def test_a_steer_that_another_agent_took_never_comes_between_a_call_and_its_result():
    core = Core("ab")
    core.send("Asked")
    steered, calling = core.claim("a"), core.claim("b")
    calling.write("Looking")
    core.send("Steer", mode="steer")
    steered.do(ops.TakeSteering())
    calling.do(ops.FinishCall(*calling.do(ops.ReportCall(ToolCall("look", {}))), "Seen"))
    core.do(c.Regenerate("run"))
    assert [[part.type for part in message.parts] for message in core.state.messages] == [["text"]] * 3
