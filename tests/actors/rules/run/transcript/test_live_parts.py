"""Parts that change while a turn runs: data with an id, drafts of calls, and an answer that is cut short."""

import pytest

from runwire import Data, Ending, RunwireError, Text, ToolCall
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.limits import Limits
from runwire_protocol.wire import pack
from tests.support.core import Core


def started(**limits):
    core = Core(limits=Limits(**limits))
    core.sent = core.send()
    return core, core.claim(tools=("look",))


def plan(value, id="plan"):
    return ops.AddPart(Data("plan", value, id))


def one_round(turn):
    (call,) = turn.do(ops.ReportCall(ToolCall("look", {})))
    turn.do(ops.FinishCall(call, "Seen"))


def stored(core):
    return b"".join(value for value, _ in core.store.rows.values()) + pack(core.store.append_log)


@pytest.mark.parametrize("across_rounds", [False, True])
@pytest.mark.parametrize("size", [1, 200])
def test_fifty_updates_of_one_part_store_one_and_keep_its_place(across_rounds, size):
    core, turn = started(inline_bytes=1024)
    turn.do(w.Delta("Before"), plan("step-0;" * size), w.Delta("After"))
    for number in range(1, 50):
        if across_rounds and number % 10 == 1:
            one_round(turn)
        turn.do(plan(f"step-{number};" * size))
        core.restart()
    assert [number for number in range(50) if f"step-{number};".encode() in stored(core)] == [49]
    turn.finish()
    answer = core.state.messages[1]
    assert core.query(c.GetMessage("run", answer.id)).parts[:3] == (
        Text("Before"),
        Data("plan", "step-49;" * size, "plan"),
        Text("After"),
    )
    assert answer.dropped_chars == max(0, 8 * size - 1024)
    assert sum(isinstance(part, Data) for message in core.state.messages for part in message.parts) == 1


def test_a_part_is_replaced_only_by_its_own_turn_and_only_under_its_id():
    core, turn = started()
    turn.do(plan(1), plan(2, "other"), plan(3, None), plan(4, None), ops.FinishTurn())
    core.send()
    core.claim().do(plan(5), ops.FinishTurn())
    values = [[part.value for part in message.parts] for message in core.state.messages[1::2]]
    assert values == [[1, 2, 3, 4], [5]]


def test_a_part_whose_message_was_taken_back_starts_anew():
    core, turn = started()
    turn.do(plan(1), ops.Retract(), plan(2), ops.FinishTurn())
    assert core.state.messages[1].parts == (Data("plan", 2, "plan"),)


@pytest.mark.parametrize("is_finished", [False, True])
def test_updates_do_not_add_up_towards_the_limit_and_one_that_is_too_large_changes_nothing(is_finished):
    core, turn = started(max_message_bytes=2000)
    turn.do(plan(""))
    if is_finished:
        one_round(turn)
    for letter in "abcdef":
        turn.do(plan(letter * 1000))
    with pytest.raises(RunwireError, match="max_message_bytes"):
        turn.do(plan("z" * 3000))
    assert core.state.messages[1].parts[0].value == "f" * 1000


def drafts(core):
    return [(draft.provider_id, draft.name, draft.text) for draft in core.state.call_drafts]


def test_arguments_show_as_they_are_written_and_survive_a_restart():
    core, turn = started()
    for number in range(300):
        turn.do(ops.WriteArguments("a", "look", f"{number:>10}"), ops.WriteArguments("b", "fetch", "é"))
    core.restart()
    turn.do(ops.WriteArguments("a", "look", "}"))
    text = "".join(f"{number:>10}" for number in range(300))
    assert drafts(core) == [("a", "look", text + "}"), ("b", "fetch", "é" * 300)]


def test_a_reported_call_takes_the_place_of_its_own_draft_in_one_step():
    core, turn = started()
    turn.do(ops.WriteArguments("a", "look", "{"), ops.WriteArguments("b", "look", "{"))
    turn.do(ops.ReportCall(ToolCall("look", {}, "a")))
    assert drafts(core) == [("b", "look", "{")]
    assert {"draft_ended", "call_changed"} <= {event.type for event in core.steps[-1]}


@pytest.mark.parametrize("how", ["round", "retract", "finish", "stop", "lose"])
def test_no_draft_is_left(how):
    core, turn = started()
    turn.do(ops.WriteArguments("a", "look", "unfinished"))
    {
        "round": lambda: turn.do(ops.SealRound((ToolCall("look", {}, "other"),))),
        "retract": lambda: turn.do(ops.Retract()),
        "finish": turn.finish,
        "stop": lambda: core.do(c.Stop("run")),
        "lose": turn.lose,
    }[how]()
    assert drafts(core) == []
    assert not [
        value
        for (_, owner, _), (value, _) in core.store.rows.items()
        if "run/" in owner and b"unfinished" in value
    ]


def test_a_long_draft_keeps_its_start_and_counts_the_rest():
    core, turn = started(inline_bytes=1024)
    for _ in range(100):
        turn.do(ops.WriteArguments("a", "look", "x" * 100))
    core.restart()
    (draft,) = core.state.call_drafts
    assert (draft.text, draft.dropped_chars) == ("x" * 1024, 10_000 - 1024)


def test_an_answer_that_is_cut_short_is_partial_and_its_exchange_says_why():
    core, turn = started()
    turn.do(w.Delta("Half a sen"), ops.CutShort(), ops.SaveCheckpoint("still allowed"), ops.FinishTurn())
    asked, answer = core.state.messages
    assert (answer.text, answer.status) == ("Half a sen", "partial")
    assert (core.state.turns[0].state, core.state.turns[0].reason) == ("completed", "length")
    assert (
        asked.ending == core.result(core.sent).ending == core.run.head.ending == Ending("completed", "length")
    )


@pytest.mark.parametrize("written", [(), (w.Delta("Hmm", "reasoning"),), (w.Delta(" \n"),)])
def test_an_answer_that_is_cut_before_any_text_fails(written):
    core, turn = started()
    turn.do(*written, ops.CutShort(), ops.FinishTurn())
    ending = core.result(core.sent).ending
    assert (ending.state, ending.reason) == ("failed", "length")
    assert "limit on tokens" in ending.error


@pytest.mark.parametrize("then", [one_round, lambda turn: turn.do(ops.Retract())])
def test_a_turn_that_goes_on_with_another_message_is_not_cut_short(then):
    core, turn = started()
    turn.do(w.Delta("Half"), ops.CutShort())
    then(turn)
    turn.finish("Whole")
    assert (core.state.messages[-1].status, core.result(core.sent).ending) == (
        "complete",
        Ending("completed"),
    )


def test_replaced_values_do_not_make_a_finished_message_outgrow_a_snapshot():
    core, turn = started(snapshot_bytes=100_000, inline_bytes=10_000)
    turn.do(*(plan(0, str(number)) for number in range(30)))
    one_round(turn)
    for number in range(30):
        turn.do(plan("x" * 9000, str(number)))
    assert len(pack(core.query(c.GetHistory("run")).messages)) < 60_000
    assert len(core.query(c.GetHistory("run")).messages) == 3
