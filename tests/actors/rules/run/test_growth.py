"""One more of anything costs a run the same, however many it has."""

import pytest

from runwire import Data, Text, ToolCall
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from tests.support.core import Core
from tests.support.work import counting

CALL = ToolCall("tool", {})


def spawn(turn, count):
    turn.do(*[ops.Spawn("helper", "Go")] * count)


def a_result_in_a_round(core, turn, size):
    turn.do(ops.SealRound((CALL,) * size))
    return lambda: core.claim("tool").give("Done")


def a_result_beside_children(core, turn, size):
    spawn(turn, size)
    return a_result_in_a_round(core, turn, 1)


def a_reported_call(core, turn, size):
    turn.do(*[ops.ReportCall(CALL)] * size)
    return lambda: turn.do(ops.ReportCall(CALL))


def a_question_beside_anothers_calls(core, turn, size):
    core.claim("other", tools=("tool",)).do(ops.SealRound((CALL,) * size))
    return lambda: turn.do(ops.Ask("Go on?"))


def a_turns_end_beside_anothers_work(core, turn, size):
    other = core.claim("other", tools=("tool",))
    spawn(other, size)
    other.do(*[ops.Ask("Go on?", key=str(key)) for key in range(size)], ops.SealRound((CALL,) * size))
    turn.do(ops.Ask("Go on?", key="own"))
    return turn.finish


def a_queued_message(core, turn, size):
    for _ in range(size):
        core.send(mode="queue")
    return lambda: (core.send(mode="queue"), turn.do(ops.TakeSteering()))


def a_send_beside_silent_turns(core, turn, size):
    for _ in range(size):
        core.send(silent=True)
    return lambda: (core.send(silent=True), core.send())


def started():
    core = Core(agents=("helper", "other"))
    sent = core.send()
    return core, core.claim("helper", tools=("tool",)), sent


@pytest.mark.parametrize(
    "prepare",
    [
        a_result_in_a_round,
        a_result_beside_children,
        a_reported_call,
        a_question_beside_anothers_calls,
        a_turns_end_beside_anothers_work,
        a_queued_message,
        a_send_beside_silent_turns,
    ],
)
def test_the_rules_run_as_many_lines_at_ten_times_the_size(prepare):
    def lines(size):
        core, turn, _ = started()
        act = prepare(core, turn, size)
        with counting("runwire_actors/rules/") as work:
            act()
        return work.lines

    assert lines(200) < 1.1 * lines(20)


def test_adding_parts_to_an_answer_does_not_go_through_the_earlier_ones():
    def lines(size):
        _, turn, _ = started()
        with counting("runwire_protocol/replicas/tail.py") as work:
            turn.do(*(ops.AddPart(Text("word")), ops.AddPart(Data("note", 1))) * size)
        return work.lines

    assert lines(200) < 11 * lines(20)


def test_a_long_exchange_does_not_store_its_earlier_answers_again_and_still_gives_them_all():
    core, turn, sent = started()
    for _ in range(10):
        turn.do(*(w.Delta("word"), ops.Ask("Go on?")) * 30)
    core.restart()
    assert len(core.run.exchange.answers) < 50
    turn.finish()
    core.claim("other").finish()
    answers = [message.id for message in core.query(c.GetHistory("run", limit=500)).messages[1:]]
    assert (len(answers), list(core.result(sent).message_ids)) == (300, answers)
    assert not core.run.earlier_answers
