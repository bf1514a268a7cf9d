import os
import subprocess
import sys

import pytest

from tests.simulation.planted_faults import FAULTS, planted
from tests.simulation.simulation import Simulation
from tests.support.processes import ROOT

SEEDS_PER_TEST = 20


@pytest.mark.parametrize("first", range(0, 120, SEEDS_PER_TEST))
def test_the_seven_promises_hold_through_a_storm(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        violation = Simulation(seed).run()
        assert not violation, f"replay it: make simulate SEED={seed}"


@pytest.mark.parametrize("name", FAULTS)
def test_each_planted_fault_still_fits_the_source(name):
    for path, text in planted(FAULTS[name]).items():
        assert text != (ROOT / path).read_text()
        compile(text, path, "exec")


def test_a_seed_replays_exactly_in_any_process():
    def replay(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--replay", "7"]
        return subprocess.check_output(
            command, cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": hash_seed}, text=True
        )

    simulation = Simulation(7)
    simulation.run()
    assert "the storm is over" in simulation.world.transcript()
    assert replay("1") == replay("2") == simulation.world.transcript() + "\n"
