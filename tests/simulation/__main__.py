"""Run the simulation: `python -m tests.simulation --seeds 1000`, or `--replay SEED` for one transcript."""

import argparse
import sys
from collections import Counter
from multiprocessing import Pool

from rich.progress import track

from tests.simulation.simulation import Simulation


def play(seed):
    simulation = Simulation(seed)
    return seed, simulation.run(), simulation.checker.seen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--jobs", type=int, help="how many processes; by default one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print one seed's transcript")
    options = parser.parse_args()
    if options.replay is not None:
        simulation = Simulation(options.replay)
        violation = simulation.run()
        print(simulation.world.transcript())
        return violation
    failed, seen = 0, Counter()
    # A `Change` hides a reference from the collector, so old worlds stay, and would slow a process down.
    with Pool(options.jobs, maxtasksperchild=8) as pool:
        results = pool.imap(play, range(options.first, options.first + options.seeds), chunksize=5)
        for seed, violation, events in track(results, "Simulating", total=options.seeds):
            seen += events
            if violation:
                failed += 1
                print(f"seed {seed}: {violation[:400]}\n  replay it: make simulate SEED={seed}", flush=True)
    print("Published:", ", ".join(f"{count:,} {kind}" for kind, count in sorted(seen.items())))
    print(f"{options.seeds - failed} passed, {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
