from runwire_cli.stress.options import OVERLOADS
from runwire_cli.stress.programs.greedy import GreedyUser


def test_the_greedy_space_knows_every_overload():
    assert [kind for kind in OVERLOADS if not hasattr(GreedyUser, kind.replace("-", "_"))] == [
        "restart-often"
    ]
