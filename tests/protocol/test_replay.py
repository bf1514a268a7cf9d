import pytest

from runwire_protocol.replicas.replay import ReplayBuffer


def filled(steps, **bounds):
    buffer = ReplayBuffer(**bounds)
    for step in steps:
        buffer.append(step, len(step))
    return buffer


@pytest.mark.parametrize(
    ("count", "steps"), [(-1, None), (0, []), (1, ["d"]), (3, ["b", "c", "d"]), (4, None)]
)
def test_a_reader_gets_all_the_steps_that_it_missed_or_none(count, steps):
    assert filled("abcd", max_steps=3, max_bytes=100).latest(count) == steps


def test_the_oldest_steps_make_room_for_the_newest():
    buffer = filled(["aa", "bb", "ccc"], max_steps=10, max_bytes=5)
    assert (buffer.latest(2), buffer.latest(3), buffer.size_bytes) == (["bb", "ccc"], None, 5)


def test_a_step_that_is_too_large_is_kept_only_where_the_newest_does_not_count():
    assert filled(["a", "large"], max_steps=10, max_bytes=2).latest(1) is None
    buffer = filled(["a", "large"], max_steps=10, max_bytes=2, count_newest=False)
    assert buffer.latest(2) == ["a", "large"]
    buffer.append("b", 1)
    assert (buffer.latest(2), buffer.size_bytes) == (None, 1)
