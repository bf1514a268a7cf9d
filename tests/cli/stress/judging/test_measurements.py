from collections import Counter

from runwire_cli.stress.judging import measurements


def test_percentiles_are_ranks():
    found = measurements.percentiles(Counter(range(1, 101)))
    assert found == {"count": 100, "p50": 50, "p90": 90, "p99": 99, "max": 100}
