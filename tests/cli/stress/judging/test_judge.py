from functools import partial

import pytest
from msgspec.structs import replace

from runwire import (
    Message,
    Pending,
    Position,
    Resolution,
    RunState,
    RunSummary,
    Text,
    ToolCall,
    ToolResult,
    TurnState,
)
from runwire_cli.stress.judging import measurements
from runwire_cli.stress.judging.judge import APPROVED, UNKNOWN_TOOL, Evidence, Judge
from runwire_cli.stress.judging.plan import BACKGROUND_NAME, EDIT_ID, Plan
from runwire_cli.stress.judging.stamps import Stamp


def answer(numbers=range(10), status="complete", attempt="a"):
    text = "".join(str(Stamp(1, attempt, number, 100)) for number in numbers)
    return Message("m", "assistant", (Text(text),), status)


def logs(**sides):
    return Evidence(
        "r", logs={side: [("e", change) for change in log.split()] for side, log in sides.items()}
    )


def memory(second_half_mib):
    return measurements.memory_summary(
        [measurements.MemorySample(second, 100 if second < 150 else second_half_mib) for second in range(300)]
    )


IDLE = RunState("r", Position("e", 1), "idle", 1000, messages=(answer(),))
WORKING = replace(IDLE, activity="working", turns=(TurnState("t", "a", "spawning", 1, 5.0),))
CALL = Message("c", "assistant", (ToolCall(UNKNOWN_TOOL, {}, id="1"),))
RESULT = Message("e", "tool", (ToolResult(UNKNOWN_TOOL, None, "", True, "1"),))
SUCCESS = replace(RESULT, parts=(replace(RESULT.parts[0], is_error=False),))
MIXED = replace(answer(), parts=answer(range(5)).parts + answer(range(5, 10), attempt="b").parts)
NOTHING, BOTH = Evidence("r"), "created removed"
TASK, ASIDE = Message("t", "user"), Message("a", "user", to_run_id="r~1")
REPORT = Message("x", "context", answer().parts, author=BACKGROUND_NAME)
FINAL = answer(range(10, 20), attempt="7_a").text
reports, excused_reports = (partial(Judge.check_reports, excused=excused) for excused in (False, True))


def holding(*messages, id="r"):
    return replace(IDLE, id=id, messages=messages)


SCOUT, ASKED = holding(TASK, answer()), holding(ASIDE, id="r~1")
REPORTED = holding(REPORT), BACKGROUND_NAME, SCOUT
HELD = replace(holding(), pending=(Pending("x", "subagent", REPORT.text, BACKGROUND_NAME),))

accepted = partial(Judge.check_quiet_request, faults="", excused=False)
answered, in_outage = (
    partial(Judge.check_quiet_turn, faults="", excused=excused) for excused in (False, True)
)
RUNNING = replace(WORKING, turns=(TurnState("t", "a", "running", 1, 5.0, attempt=1),))
SERVED = replace(
    holding(Message("m", "assistant", (Text(APPROVED),))),
    turns=(replace(RUNNING.turns[0], state="completed"),),
)
FAILED, RETRIED = (
    replace(SERVED, turns=(replace(SERVED.turns[0], **change),))
    for change in ({"state": "failed"}, {"attempt": 2})
)

# The promise, the check, evidence that keeps it, and evidence that breaks it.
CASES = [
    (1, Judge.check_arrived_text, ("r", 1, answer().text), ("r", 2, answer().text)),
    (1, Judge.check_answer, ("r", answer()), ("r", MIXED)),
    (
        1,
        Judge.check_final_state,
        (Evidence("r", cutoffs=[(2, 101)]), IDLE),
        (Evidence("r", cutoffs=[(2, 99)]), IDLE),
    ),
    (1, Judge.check_task_result, ("r", Plan(7), FINAL), ("r", Plan(8), FINAL)),
    (
        1,
        Judge.check_task_result,
        ("r", Plan(7), FINAL),
        ("r", Plan(7), answer(range(20), attempt="7_a").text),
    ),
    (
        1,
        excused_reports,
        (holding(), BACKGROUND_NAME, SCOUT),
        (holding(REPORT, REPORT), BACKGROUND_NAME, SCOUT),
    ),
    (1, reports, REPORTED, (holding(REPORT), BACKGROUND_NAME, holding(TASK, ASIDE, answer()))),
    (1, reports, REPORTED, (holding(REPORT, replace(REPORT, parts=())), BACKGROUND_NAME, SCOUT)),
    (1, Judge.check_halted_child, (IDLE, 101), (IDLE, 99)),
    (
        1,
        Judge.check_edited_run,
        (holding(Message(EDIT_ID, "user")),),
        (holding(Message(EDIT_ID, "user"), REPORT),),
    ),
    (1, Judge.check_edited_run, (holding(),), (HELD,)),
    (2, Judge.check_answer, ("r", answer([10, 11], "partial")), ("r", answer([10, 12], "partial"))),
    (2, Judge.check_answer, ("r", answer([0, 1], "streaming")), ("r", answer([0, 0], "streaming"))),
    (2, Judge.check_answer, ("r", answer([0], "streaming")), ("r", answer([1], "streaming"))),
    (2, Judge.check_view, (IDLE, IDLE), (IDLE, replace(IDLE, messages=()))),
    (6, Judge.check_same, ("r", "a fork", [TASK], [TASK]), ("r", "a fork", [TASK, TASK], [TASK])),
    (2, Judge.check_entry_logs, (logs(v=BOTH), ["v"], None), (logs(v=BOTH), ["v"], "b")),
    (3, Judge.check_final_state, (NOTHING, IDLE), (NOTHING, replace(IDLE, pending=(Pending("p", "user"),)))),
    (3, Judge.check_transcript, (NOTHING, [CALL, RESULT]), (NOTHING, [CALL])),
    (3, Judge.check_transcript, (NOTHING, [CALL, RESULT]), (NOTHING, [CALL, RESULT, RESULT])),
    (3, Judge.check_transcript, (NOTHING, [CALL, RESULT]), (NOTHING, [CALL, SUCCESS])),
    (3, Judge.check_transcript, (Evidence("r", ran={"1": 1}), []), (Evidence("r", ran={"1": 2}), [])),
    (3, Judge.check_entry_logs, (logs(b="created"), [], None), (logs(b="created"), [], "b")),
    (3, Judge.check_entry_logs, (logs(v="created"), [], None), (logs(v="created"), ["v"], None)),
    (3, Judge.check_entry_logs, (logs(b=BOTH), [], None), (logs(b=f"{BOTH} removed"), [], None)),
    (3, reports, (HELD, BACKGROUND_NAME, SCOUT), (holding(), BACKGROUND_NAME, SCOUT)),
    (3, reports, (holding(), "kid", SCOUT), (holding(), "kid", holding(TASK, REPORT, answer()))),
    (4, Judge.check_idle, (IDLE,), (replace(IDLE, live_below=1),)),
    (4, Judge.check_feed_row, (None, IDLE), (RunSummary("r", "idle", 0), replace(IDLE, live_below=1))),
    (4, Judge.check_state, (WORKING,), (replace(WORKING, activity="idle"),)),
    (4, Judge.check_state, (IDLE,), (replace(IDLE, messages=(answer(status="streaming"),)),)),
    (4, Judge.check_send, ("m", 1, WORKING), ("m", 2, WORKING)),
    (4, Judge.check_turn_start, ("r", 5, 4, 6), ("r", 7, 4, 6)),
    (4, Judge.check_final_state, (NOTHING, IDLE), (NOTHING, WORKING)),
    (5, Judge.check_tab, ("r", "m", Resolution("repaired", IDLE)), ("r", "m", Resolution("unbound"))),
    (5, Judge.check_tab, ("r", "m", Resolution("bound", IDLE)), ("other", "m", Resolution("bound", IDLE))),
    (5, Judge.check_tab, ("r", "m", Resolution("bound", IDLE)), ("r", "newer", Resolution("bound", IDLE))),
    (6, Judge.check_mention, ("r~1", "a", holding(ASIDE), ASKED), ("r~1", "a", holding(), ASKED)),
    (
        6,
        Judge.check_mention,
        ("r~1", "a", holding(ASIDE), ASKED),
        ("r~1", "a", holding(ASIDE), holding(ASIDE)),
    ),
    (6, Judge.check_send, ("m", None, IDLE), ("lost", None, IDLE)),
    (6, Judge.check_answer, ("r", answer(range(9), "partial")), ("r", answer(range(9)))),
    (6, Judge.check_shown_messages, ("r", [answer(status="streaming")], []), ("r", [answer()], [])),
    (
        6,
        Judge.check_shown_messages,
        ("r", [answer([0], "streaming")], [answer()]),
        ("r", [answer()], [answer([0])]),
    ),
    (6, Judge.check_transcript, (Evidence("r", {"c": ""}), [CALL, RESULT]), (Evidence("r", {"c": ""}), [])),
    (6, Judge.check_transcript, (logs(b="promoted"), [CALL, RESULT]), (logs(b="promoted"), [])),
    (3, in_outage, (NOTHING, FAILED), (Evidence("r", ran={"1": 2}), SERVED)),
    (4, Judge.check_dead_worker_turn, (FAILED, 18), (RUNNING, 18)),
    (7, answered, (NOTHING, SERVED), (NOTHING, FAILED)),
    (7, answered, (NOTHING, SERVED), (NOTHING, RETRIED)),
    (7, answered, (NOTHING, SERVED), (NOTHING, replace(SERVED, messages=(answer(),)))),
    (7, accepted, ("send", 200, b""), ("send", 429, b"")),
    (7, accepted, ("send", 204, b""), ("send", 0, b"")),
    (
        7,
        Judge.check_quiet_wait,
        (measurements.QuietWait(3.9, "send", ""), 4),
        (measurements.QuietWait(4.1, "send", ""), 4),
    ),
    (
        7,
        Judge.check_quiet_wait,
        (measurements.QuietWait(99, "send", ""), 0),
        (measurements.QuietWait(99, "send", ""), 4),
    ),
    (7, Judge.check_peak_memory, ("broker", 1024, 1024, ""), ("broker", 1025, 1024, "")),
    (7, Judge.check_store_emptied, ([],), (["space run:chat head"],)),
    (7, Judge.check_memory_growth, (memory(110),), (memory(200),)),
]


@pytest.mark.parametrize(("promise", "check", "keeping", "breaking"), CASES)
def test_the_judge_tells_a_kept_promise_from_a_broken_one(promise, check, keeping, breaking):
    broken = []
    judge = Judge(lambda promise, words: broken.append(promise))
    check(judge, *keeping)
    assert broken == []
    check(judge, *breaking)
    assert broken == [promise]
