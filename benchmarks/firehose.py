"""100 runs of 2,000 deltas, flat out, beside plain Redis streams: `python -m benchmarks.firehose`."""

import asyncio
from statistics import median

from benchmarks.trial import trial
from benchmarks.work import Work

ROUNDS = 5


async def main() -> None:
    rates: dict[str, list[float]] = {"runwire": [], "Redis, plain": []}
    for _ in range(ROUNDS):
        for name, measured in rates.items():
            measured.append((await trial(name, Work(runs=100, deltas=2000, burst=10))).deltas_per_s)
    for name, measured in rates.items():
        print(
            f"{name}: {median(measured):,.0f} deltas a second ({min(measured):,.0f} to {max(measured):,.0f})"
        )
    ours, theirs = map(median, rates.values())
    print(f"ratio: {ours / theirs:.1f}")


if __name__ == "__main__":
    asyncio.run(main())
