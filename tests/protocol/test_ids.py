from functools import reduce

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runwire_protocol import wire
from runwire_protocol.commands import GetFile, ListRuns
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import ID_RULE, AnyId, child_id, depth_of, is_within, number_of, parent_of, root_of

places = st.tuples(
    st.sampled_from(["a", "a0", "10"]), st.lists(st.integers(1, 11) | st.integers(1, 10**6), max_size=8)
)


def id_at(root, path):
    return reduce(child_id, path, root)


@given(places)
def test_an_id_gives_its_place_in_the_tree(place):
    root, path = place
    id = msgspec.convert(id_at(root, path), AnyId)
    assert (root_of(id), depth_of(id)) == (root, len(path))
    assert parent_of(id) == (id_at(root, path[:-1]) if path else None)
    assert not path or number_of(id) == path[-1]
    assert all(is_within(id, id_at(root, path[:depth])) for depth in range(len(path) + 1))


@given(places, places)
def test_a_run_is_within_only_the_runs_on_its_path(one, other):
    on_path = one[0] == other[0] and one[1][: len(other[1])] == other[1]
    assert is_within(id_at(*one), id_at(*other)) == on_path


def test_siblings_have_their_own_ids_and_none_is_within_another():
    ids = {child_id("a", number) for number in range(1, 1000)}
    assert len(ids) == 999
    assert [id for id in ids if is_within(id, "a~1")] == ["a~1"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (GetFile("a", "x"), "Bad `digest`. It is not well formed."),
        (ListRuns(cursor="x y"), "Bad `cursor`. It is not well formed."),
        (GetFile("a b", "0" * 64), f"Bad `run`. {ID_RULE}"),
    ],
)
def test_the_rule_for_ids_is_given_only_for_an_id(asked, message):
    with pytest.raises(RunwireError) as refusal:
        wire.checked(asked)
    assert refusal.value.message == message
