import pytest

from runwire_cli.stress.judging.timeline import FaultPeriod, Timeline
from runwire_cli.stress.options import CLUSTER_FAULTS, OVERLOADS, SINGLE_BROKER_FAULTS, StressOptions


def timeline_of(kind, workers=2):
    timeline = Timeline(StressOptions(1, 0, workers, 1, 600, 7, (kind,), None))
    timeline.periods.append(FaultPeriod(kind, 100, 115))
    return timeline


@pytest.mark.parametrize("kind", sorted({*SINGLE_BROKER_FAULTS, *CLUSTER_FAULTS, *OVERLOADS}))
def test_only_an_outage_that_the_quiet_space_can_feel_excuses_it_and_only_for_a_while(kind):
    timeline = timeline_of(kind)
    felt = kind == "restart-often" or not (kind in OVERLOADS or kind.endswith(("-viewer", "-consumer")))
    excused = [timeline.has_outage(at, at + 1) for at in (98, 99.5, 110, 127, 129)]
    assert excused == [False, felt, felt, felt, False]
    assert [timeline.faults(at, at + 1) for at in (98, 110, 116)] == ["no fault", kind, "no fault"]


@pytest.mark.parametrize(("workers", "late"), [(1, True), (2, False)])
def test_a_blocked_worker_excuses_later_turns_only_if_there_is_no_other(workers, late):
    timeline = timeline_of("block-loop", workers)
    assert [timeline.may_be_blocked(at, at + 1) for at in (98, 101, 105, 116)] == [False, True, late, False]
