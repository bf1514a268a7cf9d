"""A run goes on from what is stored."""

from tests.support.core import Core


def test_a_streaming_answer_goes_on_from_its_stored_deltas():
    core = Core()
    core.send("Hello")
    turn = core.claim()
    turn.write("One, ")
    turn.write("two, ")
    core.restart()
    turn.finish("three.")
    core.restart()
    assert core.transcript == [("user", "Hello"), ("assistant", "One, two, three.")]
