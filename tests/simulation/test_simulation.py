import os
import subprocess
import sys
from collections import Counter
from functools import cache

import pytest

from tests.simulation.planted_faults import FAULTS, planted
from tests.simulation.simulation import Simulation
from tests.support.processes import ROOT

SEEDS_PER_TEST = 20
BATCHES = range(0, 120, SEEDS_PER_TEST)
MUST_BE_MET = {
    *("version selected", "version selected in a race", "version dropped", "versions_counted"),
    *("message deleted", "message deleted in a race", "message of a version deleted"),
    *("fork", "fork in a race", "import", "import in a race", "message_annotated", "summary read"),
    *("checkpoint read", "data_replaced", "arguments_appended", "draft_ended", "turn length"),
    *("gap", "change repeated", "usage after a delete", "pause taken over", "screen's result"),
}


@cache
def play(first):
    """Play a batch of seeds, and count what they meet."""
    seen = Counter()
    for seed in range(first, first + SEEDS_PER_TEST):
        simulation = Simulation(seed)
        assert not simulation.run(), f"replay it: make simulate SEED={seed}"
        seen += simulation.checker.seen
    return seen


@pytest.mark.parametrize("first", BATCHES)
def test_the_seven_promises_hold_through_a_storm(first):
    play(first)


@pytest.mark.timeout(300)  # in a process of its own, it may have to play every batch
def test_the_storms_meet_each_way_to_change_a_conversation():
    missing = set(MUST_BE_MET)
    for first in BATCHES:
        missing -= play(first).keys() if missing else set()
    assert not missing


@pytest.mark.parametrize("name", FAULTS)
def test_each_planted_fault_still_fits_the_source(name):
    for path, text in planted(FAULTS[name]).items():
        assert text != (ROOT / path).read_text()
        compile(text, path, "exec")


@pytest.mark.parametrize("seed", [5, 7], ids=["racing users", "the author"])
def test_a_seed_replays_exactly_in_any_process(seed):
    def replay(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--replay", str(seed)]
        return subprocess.check_output(
            command, cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": hash_seed}, text=True
        )

    simulation = Simulation(seed)
    simulation.run()
    assert "the storm is over" in simulation.world.transcript()
    assert replay("1") == replay("2") == simulation.world.transcript() + "\n"
