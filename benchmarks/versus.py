"""The same work on every system, in alternating rounds."""

from statistics import median

from benchmarks.trial import SYSTEMS, Figures, trial
from benchmarks.work import Work

ROUNDS = 3
WORKS = {
    "firehose": Work(runs=100, deltas=2000, burst=10),
    "trickle": Work(runs=100, deltas=2000),
    "few": Work(runs=50, deltas=150, rate=50),
    "steady": Work(runs=200, deltas=200, rate=50),
    "crowd": Work(runs=1000, deltas=200, rate=50),
    "join": Work(runs=1, deltas=20_000, burst=10, late=True),
}

Medians = dict[str, dict[str, Figures]]


async def measure() -> Medians:
    medians: Medians = {}
    for title, work in WORKS.items():
        rounds: dict[str, list[Figures]] = {name: [] for name in SYSTEMS}
        for number in range(ROUNDS):
            for name in list(SYSTEMS)[:: -1 if number % 2 else 1]:
                rounds[name].append(await trial(name, work))
                print(title, name, rounds[name][-1], flush=True)
        medians[title] = {
            name: Figures(
                *(median(getattr(one, field) for one in figures) for field in Figures.__struct_fields__)
            )
            for name, figures in rounds.items()
        }
    return medians
