"""The follower without I/O, against the steps of a real conversation."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw
from msgspec.structs import replace

from runwire.sync.follower import Follower
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import wire
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import Step
from runwire_protocol.state import Position
from tests.support.core import Core


def converse():
    core = Core()
    core.send("First")
    core.claim().write("To be superseded")
    core.send("Second")
    turn = core.claim(tools=("look",))
    turn.write("Looking. ")
    core.do(c.Recall("run", core.send("Recalled", mode="queue").id))
    core.send("Queued", mode="queue")
    turn.do(ops.SealRound((ToolCall("look", {}), ToolCall("missing", {}))))
    core.claim("look").give("seen")
    turn.write("Do")
    turn.finish("ne.")
    core.claim().finish("And the queued one.")
    return core


CORE = converse()
LAST = len(CORE.steps)


class Topic:
    """Plays the broker for one follower, and checks every state that it shows against the true one."""

    def __init__(self, *, replays=True):
        self.epoch, self.seq, self.replays, self.asked = "first", 1, replays, []
        self.follower = Follower("run/run", self.asked.append)
        self.shown = []
        self.follower.listeners.append(lambda step, size: step and self.shown.append(self.follower.state))
        self.follower.start()
        self.answer()

    def state(self, seq, epoch=None):
        return replace(CORE.states[seq - 1], position=Position(epoch or self.epoch, seq))

    def step(self, seq):
        return wire.pack(Step(self.epoch, seq, CORE.steps[seq - 1]))

    def reply(self):
        since = self.asked.pop().since
        if self.replays and since and since.epoch == self.epoch:
            return c.Synced(tuple(Raw(self.step(seq + 1)) for seq in range(since.seq, self.seq)))
        return c.Synced(snapshot=Raw(wire.pack(self.state(self.seq))))

    def answer(self):
        while self.asked:
            self.follower.on_sync_reply(self.reply())

    def publish(self, seq):
        self.seq = max(self.seq, seq)
        self.follower.receive(self.step(seq))

    def check(self):
        self.follower.check_head(Position(self.epoch, self.seq))
        self.answer()
        assert self.follower.is_up_to_date and self.follower.state == self.state(self.seq)
        assert self.shown == [self.state(state.position.seq, state.position.epoch) for state in self.shown]
        numbers = [state.position.seq for state in self.shown if state.position.epoch == self.epoch]
        assert numbers == sorted(set(numbers))


@pytest.mark.parametrize("fault", ["dropped", "doubled", "delayed", "last of all"])
def test_a_follower_converges_whichever_step_goes_wrong(fault):
    for victim, replays, prompt in product(range(2, LAST + 1), (True, False), (True, False)):
        before, after = list(range(2, victim)), list(range(victim + 1, LAST + 1))
        rest = {
            "dropped": after,
            "doubled": [victim, victim, *after],
            "delayed": [*after[:1], victim, *after[1:]],
            "last of all": [*after, victim],
        }[fault]
        topic = Topic(replays=replays)
        for seq in before + rest:
            topic.publish(seq)
            if prompt:
                topic.answer()
        topic.seq = LAST
        topic.check()
        if replays:
            assert (len(topic.shown), topic.follower.stats.resyncs) == (LAST, 0)
        if fault in ("dropped", "doubled"):
            assert topic.follower.stats.gaps == (fault == "dropped")


@given(
    st.lists(st.integers(2, LAST) | st.sampled_from(["reply", "deliver", "restart", "request sync"])),
    st.booleans(),
)
def test_a_follower_converges_through_any_disorder_with_late_replies_and_restarts(script, replays):
    topic, replies = Topic(replays=replays), []
    for move in [*script, "deliver"]:
        if move == "reply" and topic.asked:
            replies.append(topic.reply())
        elif move == "deliver" and replies:
            topic.follower.on_sync_reply(replies.pop())
        elif move == "restart":
            topic.epoch += "'"
        elif move == "request sync":
            topic.follower.request_sync()
        elif isinstance(move, int):
            topic.publish(move)
    topic.answer()
    topic.check()


@pytest.mark.parametrize(("code", "ends"), [("internal", False), ("not_found", True)])
def test_a_refused_repair_ends_the_follower_only_if_the_run_is_gone(code, ends):
    topic = Topic()
    topic.publish(3)
    topic.asked.clear()
    topic.follower.on_sync_reply(RunwireError(code, "No."))
    topic.follower.check_head(Position("first", 3))
    assert (bool(topic.follower.error), bool(topic.asked)) == (ends, not ends)


def test_a_repeated_step_does_not_put_off_the_head_check():
    follower = Follower("run/run", lambda sync: None)
    follower.start()
    follower.on_sync_reply(
        c.Synced(snapshot=Raw(wire.pack(replace(CORE.states[0], position=Position("e", 1)))))
    )
    follower.receive(wire.pack(Step("e", 1, CORE.steps[0])))
    assert follower.quiet
    follower.receive(wire.pack(Step("e", 2, CORE.steps[1])))
    assert not follower.quiet
