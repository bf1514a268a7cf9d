"""The fence, lost workers and the watchdog, on the pure core."""

import pytest
from msgspec.structs import replace

from runwire_actors.records.signals import JobExpired
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import Text, ToolCall
from runwire_protocol.errors import RunwireError, TurnEnded
from runwire_protocol.limits import Limits
from tests.support.core import Core, now_or_never

SEAL = ops.SealRound((ToolCall("a", {}),))


@pytest.fixture
def core():
    core = Core(limits=Limits(silence_s=10, slot_wait_s=100, max_message_bytes=1000))
    core.send()
    return core


def standing(core):
    (turn,) = core.state.turns
    return turn.state, turn.reason


@pytest.mark.parametrize(
    "wrong",
    [{"job": "t9~other"}, {"generation": 0}, {"generation": 2}, {"attempt": 0}, {"attempt": 2}],
    ids=str,
)
@pytest.mark.parametrize("item", [w.Delta("stale"), SEAL], ids=["delta", "round"])
def test_a_write_that_names_anything_else_is_refused_and_counted(core, wrong, item):
    write = core.claim().batch(item)
    with pytest.raises(TurnEnded):
        core.do(replace(write, **wrong))
    assert (len(core.transcript), core.run.refused_writes) == (1, 1)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("item", [w.Delta("once"), SEAL], ids=["delta", "round"])
def test_a_repeated_batch_gets_the_first_reply_and_changes_nothing(core, item, restart):
    turn = core.claim(tools=("a",))
    turn.write("Only ")
    write = turn.batch(item)
    reply, before = core.do(write), core.state
    if restart:
        core.restart()
    assert core.do(write) == reply
    core.do(replace(write, number=write.number - 1))
    assert core.state == before


def test_a_turns_next_message_gets_nothing_that_was_appended_to_the_one_it_took_back(core):
    turn = core.claim()
    turn.do(w.Delta("a"), w.Delta("b"), ops.Retract(), w.Delta("c"))
    core.restart()
    turn.write("d")
    turn.write("e")
    core.restart()
    assert core.transcript[1:] == [("assistant", "cde")]


def test_a_merge_that_a_crash_cut_short_loses_no_later_delta(core):
    turn = core.claim()
    turn.do(w.Delta("a"), w.Delta("b"))
    log = core.store.append_log
    now_or_never(core.store.merge_appends(log))
    core.store.append_log = log
    core.restart()
    turn.write("c")
    core.restart()
    assert core.transcript[1:] == [("assistant", "abc")]


def test_a_call_cannot_write(core):
    core.claim(tools=("a",)).do(SEAL)
    with pytest.raises(RunwireError, match="Only a turn"):
        core.claim("a").write("text")


def test_a_batch_that_would_leave_a_hole_is_refused(core):
    turn = core.claim()
    with pytest.raises(RunwireError, match="hole"):
        core.do(replace(turn.batch(w.Delta("third")), number=3))
    turn.write("second")
    assert core.transcript[-1] == ("assistant", "second")


def test_nothing_is_written_after_the_end_of_a_turn_in_the_same_batch(core):
    with pytest.raises(TurnEnded):
        core.claim().do(w.Delta("All"), ops.FinishTurn(), ops.AddPart(Text(" more")), ops.SetTitle("Late"))
    assert (core.transcript[1:], core.state.title) == ([("assistant", "All")], None)


@pytest.mark.parametrize("attempt", [1, 2])
def test_a_job_that_is_held_cannot_be_claimed_by_another_worker(core, attempt):
    (id,) = core.run.turns
    claim = w.Claim("run", id, 1, "worker", w.Traits())
    assignment = core.do(claim)
    with pytest.raises(TurnEnded):
        core.do(w.Claim("run", id, attempt, "other", w.Traits()))
    assert core.do(claim) == assignment


def test_an_attempt_that_has_written_cannot_be_started_afresh_by_its_own_worker(core):
    turn = core.claim()
    turn.write("Half")
    with pytest.raises(TurnEnded, match="worker_lost"):
        core.do(w.Claim("run", turn.id, 1, "worker", w.Traits()))


def test_a_lost_attempt_loses_its_text_and_can_neither_write_nor_expire_the_next(core):
    first = core.claim()
    first.write("From the first")
    first.lose()
    second = core.claim()
    first.number = second.number
    with pytest.raises(TurnEnded, match="worker_lost"):
        first.write("stale")
    first.lose()
    second.finish("From the second")
    assert core.transcript[1:] == [("assistant", "From the second")]


def test_a_turn_fails_once_it_has_lost_max_attempts_workers(core):
    core.claim().lose()
    assert standing(core) == ("spawning", None)
    core.claim().lose()
    assert standing(core) == ("failed", "worker_lost")


def test_a_resumable_turn_that_waits_uses_up_no_attempt(core):
    for _ in range(3):
        turn = core.claim(resumable=True)
        turn.do(ops.SetState("waiting"), ops.Ask("Sure?", key="sure"))
        turn.lose()
    assert (standing(core), len(core.state.questions)) == (("spawning", None), 1)


def test_the_wait_for_a_worker_cannot_expire_a_turn_that_has_found_one(core):
    turn = core.claim()
    core.do(JobExpired(turn.id, turn.attempt, "no_worker"))
    assert standing(core) == ("running", None)


@pytest.mark.parametrize(("own_s", "seconds"), [(None, 10), (3, 3), (50, 50)])
def test_the_watchdog_counts_from_the_last_write_and_keeps_the_text(core, own_s, seconds):
    turn = core.claim(timeout_s=own_s)
    core.wait(seconds - 1)
    turn.write("So far")
    core.wait(seconds - 1)
    assert standing(core) == ("running", None)
    core.wait(1)
    assert (standing(core), core.state.messages[-1].status) == (("failed", "silence"), "partial")


@pytest.mark.parametrize(
    "operation", [SEAL, ops.Ask("Sure?"), ops.Spawn("helper", "Go")], ids=["tool", "person", "child"]
)
def test_the_watchdog_spares_a_turn_that_waits_for_something(core, operation):
    core.claim(tools=("a",)).do(ops.SetState("waiting"), operation)
    core.wait(10_000)
    assert standing(core) == ("waiting", None)


def test_a_turn_that_gets_no_slot_back_after_its_round_fails_as_no_slot(core):
    core.claim(tools=("a",)).do(ops.SetState("waiting"), SEAL)
    core.claim("a").give("done")
    core.wait(99)
    assert standing(core) == ("waiting", None)
    core.wait(1)
    assert standing(core) == ("failed", "no_slot")


def test_an_answer_past_max_message_bytes_fails_its_turn_and_not_the_next(core):
    core.claim().do(w.Delta("x" * 600), w.Delta("y" * 600))
    assert standing(core) == ("failed", "too_large")
    core.send()
    core.claim().finish("Fine")
    assert [message.text for message in core.history()] == ["Hello", "x" * 600, "Hello", "Fine"]


@pytest.mark.parametrize(
    "step", [ops.SealRound((ToolCall("unknown", {}),), "key"), ops.Ask("Sure?", key="key")]
)
def test_what_a_later_attempt_writes_on_its_way_back_to_a_key_is_not_said_twice(step):
    core = Core()
    core.send("Count")
    for _ in range(2):
        (turn := core.claim(resumable=True)).do(w.Delta("Checking shelf 1"), step)
        turn.do(ops.HandBack())
    core.claim(resumable=True).do(
        w.Delta("Checking shelf 1"), step, w.Delta("3 "), step, w.Delta("boxes"), ops.FinishTurn()
    )
    assert [text for role, text in core.transcript if role == "assistant"] == ["Checking shelf 1", "3 boxes"]
