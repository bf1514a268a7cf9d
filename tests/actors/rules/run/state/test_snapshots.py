"""What a snapshot holds for someone who was away, and how large it may be."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from runwire import Data, File, RunwireError, ToolCall, visible_text
from runwire_protocol import commands as c
from runwire_protocol import events as e
from runwire_protocol import operations as ops
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.replicas.apply import RunReplica
from runwire_protocol.wire import pack
from tests.support.core import Core

SMALL = Limits(snapshot_bytes=32 * KIB, inline_bytes=4 * KIB, snapshot_messages=8)


def test_a_snapshot_mid_answer_has_the_text_from_the_first_word_and_the_time_of_the_send():
    core = Core()
    sent_at = core.now.wall
    core.send()
    core.wait(5)
    turn = core.claim()
    turn.write("From the ")
    turn.write("first word")
    core.restart()
    assert (core.transcript[-1][1], core.state.activity) == ("From the first word", "working")
    assert core.state.turns[0].started_at == core.run.head.summary.started_at == sent_at


@pytest.mark.parametrize("state", ["spawning", "running", "waiting"])
def test_any_state_that_is_not_an_end_looks_working(state):
    core = Core()
    core.send()
    view = RunReplica(core.state)
    view.apply(e.TurnChanged(replace(core.state.turns[0], state=state)))
    assert view.freeze(core.state.position).activity == "working"


def test_the_agents_cannot_be_changed_while_a_turn_is_spawning():
    core = Core()
    core.send()
    with pytest.raises(RunwireError) as raised:
        core.do(c.SetAgents("run", ("other",)))
    assert (raised.value.code, core.state.agents) == ("run_busy", ("helper",))


ROUTES = {
    "done": lambda core, turn: turn.finish(),
    "failed": lambda core, turn: turn.do(ops.FinishTurn("agent_error")),
    "stopped": lambda core, turn: core.do(c.Stop("run")),
    "superseded": lambda core, turn: core.send(),
    "watchdog": lambda core, turn: core.wait(core.limits.silence_s + 1),
    "worker lost": lambda core, turn: turn.lose(),
}


@pytest.mark.parametrize(
    ("route", "silent"),
    [(route, False) for route in ROUTES] + [(r, True) for r in ("done", "failed", "watchdog", "worker lost")],
)
def test_however_a_turn_ended_the_next_one_starts_afresh(route, silent):
    core = Core(limits=Limits(max_attempts=1))
    first = core.send(silent=silent)
    old = core.claim()
    old.write("old")
    ROUTES[route](core, old)
    assert core.result(first)
    assert not core.run.buffers
    core.wait(7)
    core.send()
    core.claim().write("new")
    assert [message.text for message in core.state.messages if message.status == "streaming"] == ["new"]
    assert [(turn.state, turn.started_at) for turn in core.state.turns] == [("running", core.now.wall)]


def test_an_answer_that_passes_the_cap_inside_a_scratchpad_shows_none_of_it_and_is_stored_whole():
    core = Core(limits=Limits(buffer_chars=50))
    core.send()
    turn, text = core.claim(), "Intro\n```scratchpad\n" + "secret\n" * 30
    for start in range(0, len(text), 9):
        turn.write(text[start : start + 9])
    core.restart()
    late = core.state.messages[-1]
    assert (late.dropped_chars, late.open_fence, visible_text(late)) == (len(text) - 50, "```scratchpad", "")
    turn.finish("```\nAfter")
    assert visible_text(core.state.messages[-1]) == "After"
    assert core.query(c.GetMessage("run", late.id)).text == text + "```\nAfter"


def test_old_messages_leave_the_window_and_are_paged_from_history():
    core = Core(limits=SMALL)
    for number in range(30):
        core.send(str(number))
    core.restart()
    older = core.query(c.GetHistory("run", before=core.state.messages[0].id)).messages
    assert len(core.state.messages) == 8
    assert [message.text for message in older + core.state.messages] == [str(n) for n in range(30)]


def test_an_edit_of_a_paged_message_brings_back_those_before_it():
    core = Core(limits=SMALL)
    for number in range(30):
        core.send(str(number), id=f"m{number}")
    core.send("edited", replaces="m10")
    core.restart()
    assert [text for _, text in core.transcript] == [*"3456789", "edited"]


def until_refused(act):
    with pytest.raises(RunwireError, match="snapshot_bytes"):
        for _ in range(1000):
            act()


@pytest.mark.parametrize("agents", [("ann",), ("ann", "bob")])
def test_a_full_answer_and_a_full_queue_still_fit_one_snapshot(agents):
    core = Core(agents, SMALL)
    core.send()
    turns = [core.claim() for _ in agents]
    for turn in turns:
        turn.write("😀" * 9000)
    until_refused(lambda: turns[-1].do(ops.AddPart(Data("chart", "x" * 9000))))
    turns[-1].finish()
    until_refused(lambda: core.do(c.AddContext("run", "x" * 9000)))
    assert max(len(pack(state)) for state in core.states) <= SMALL.snapshot_bytes


ACTS = {
    "send": lambda core, turn, text: core.send(text, mode="interrupt", files=(File("a/b", text.encode()),)),
    "queue": lambda core, turn, text: core.send(text, mode="queue"),
    "regenerate": lambda core, turn, text: core.do(c.Regenerate("run")),
    "write": lambda core, turn, text: turn.write(text),
    "part": lambda core, turn, text: turn.do(ops.AddPart(Data("chart", text))),
    "report": lambda core, turn, text: turn.do(
        ops.FinishCall(*turn.do(ops.ReportCall(ToolCall("tool", {"text": text}))), text)
    ),
    "finish": lambda core, turn, text: turn.finish(text),
}


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(list(ACTS)), st.sampled_from(["x", "😀" * 9000])), min_size=20))
def test_every_state_stays_within_the_window(acts):
    core = Core(limits=SMALL)
    core.send()
    turn = core.claim()
    for name, text in acts:
        with suppress(RunwireError):
            ACTS[name](core, turn, text)
        if core.state.activity == "idle":
            core.send()
        if core.state.turns[0].state == "spawning":
            turn = core.claim()
    assert max(len(pack(state)) for state in core.states) <= SMALL.snapshot_bytes
    assert max(len(state.messages) for state in core.states) <= SMALL.snapshot_messages


@pytest.mark.parametrize("restart", [False, True])
def test_a_message_that_outstays_later_ones_leaves_when_it_ends_and_so_leaves_no_hole(restart):
    core = Core(agents=("slow", "busy"), limits=Limits(snapshot_messages=3))
    core.send()
    slow, busy = core.claim("slow"), core.claim("busy")
    slow.write("Slowly")
    for _ in range(3):
        busy.do(ops.ReportCall(ToolCall("look", {})))
    if restart:
        core.restart()
    assert core.state.messages[0].text == "Slowly"
    slow.finish()
    stored = core.query(c.GetHistory(core.run.id)).messages
    assert core.state.messages == stored[-len(core.state.messages) :]
