import pytest

from runwire_cli.stress.judging.plan import branches


@pytest.mark.parametrize("children", [0, 1, 32, 33, 1000, 20_000])
def test_a_tree_has_as_many_sub_agents_as_were_asked_for(children):
    def size(children):
        return sum(1 + size(below) for below in branches(children))

    assert size(children) == children
