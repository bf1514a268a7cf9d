"""Which of several agents answer, and in what order."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runwire_protocol import commands as c
from tests.support.core import Core

NAMES = ("a", "a.b", "a-b", "ab")


def answering(core):
    return [turn.agent for turn in core.run.turns.values() if turn.live]


def play_out(core):
    order = []
    while agents := answering(core):
        order.append("".join(agents))
        for agent in agents:
            core.claim(agent).finish(agent)
        core.restart()
    return order


@pytest.mark.parametrize(
    ("options", "to", "order"),
    [
        ({}, None, ["ac"]),
        ({"order": "sequential"}, None, ["a", "c"]),
        ({"auto_turns": 3}, None, ["ac", "a", "c", "a"]),
        ({"auto_turns": 3}, "b", ["b"]),
    ],
)
def test_who_answers_while_one_is_muted(options, to, order):
    core = Core("abc", **options)
    core.do(c.Mute("run", "b", True))
    core.send(to=to)
    assert play_out(core) == order
    assert core.state.generation == 1


def test_an_agent_muted_before_its_turn_is_skipped():
    core = Core("abc", order="sequential")
    core.send()
    core.do(c.Mute("run", "b", True))
    assert play_out(core) == ["a", "c"]


def test_after_a_stop_the_agents_still_to_come_never_start():
    core = Core("abc", order="sequential", auto_turns=2)
    core.send()
    core.do(c.Stop("run"))
    assert [(turn.agent, turn.state) for turn in core.state.turns] == [("a", "stopped")]


def test_each_agent_answers_the_latest_queued_message_that_was_meant_for_it():
    core = Core("abc", mode="queue")
    core.send(to="a")
    for text, to in [("old", "a"), ("all", None), ("for a", "a"), ("for b", "b")]:
        core.send(text, to=to, author=text)
    core.claim().finish()
    core.restart()
    given = [core.claim(agent).assignment for agent in "abc"]
    assert [(each.message.text, each.origin.author) for each in given] == [
        (text, text) for text in ("for a", "for b", "all")
    ]


@given(
    st.sampled_from(["", " ", "\n"]),
    st.sampled_from(NAMES),
    st.sampled_from(["", ":", ".", "...", ",", "?"]),
    st.just("") | st.text().map(" ".__add__),
    st.booleans(),
)
def test_a_leading_mention_addresses_that_agent_where_mentions_are_on(lead, name, mark, rest, on):
    core = Core(NAMES, mentions=on)
    core.send(f"{lead}@{name}{mark}{rest}")
    assert answering(core) == ([name] if on else list(NAMES))


@given(st.sampled_from(NAMES), st.sampled_from(["x@{}", "hi @{}", "@{}x", "@{}é", "@{}.x", "@{}/x", "@ {}"]))
def test_anything_but_a_whole_leading_name_goes_to_all(name, form):
    core = Core(NAMES, mentions=True)
    core.send(form.format(name))
    assert answering(core) == list(NAMES)


def test_the_state_lists_the_muted_agents_in_the_runs_order():
    core = Core(agents=("a", "b", "c"))
    for agent, muted in [("c", True), ("b", True), ("a", True), ("b", False)]:
        core.do(c.Mute("run", agent, muted))
    assert core.state.muted == ("a", "c")
