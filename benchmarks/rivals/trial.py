"""One trial: new servers, and on them each number of conversations in turn.

`python -m benchmarks.rivals.trial SYSTEM [CONVERSATIONS ...]` runs one, and prints each process's share.
"""

import asyncio
import random
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from msgspec import Struct

from benchmarks.processes import family_cpu_s
from benchmarks.rivals.conversations import Ask, Open
from benchmarks.rivals.served.model import checksum
from benchmarks.rivals.servers import SETUPS, Running
from benchmarks.versus import alternate

LOADS = (1, 20, 100)
TOKENS = 100
FEWEST_ANSWERS = 2
"""A load with fewer conversations is repeated."""
LONGEST_S = 120


class Answer(Struct):
    first_s: float
    last_s: float
    latencies_s: list[float]


class Figures(Struct):
    servers_us: float
    """CPU time for each token."""
    first_ms: float
    p50_ms: float
    p99_ms: float
    last_s: float
    """From the send to the last token. It shows a model that is slowed by its server, as latency cannot."""


async def measure() -> dict[str, list[Figures]]:
    """For each system, its figures at each of `LOADS`."""
    return await alternate(list(SETUPS), trial)


async def trial(name: str, loads: Sequence[int] = LOADS) -> list[Figures]:
    """It raises unless each viewer got the text as it was written."""
    setup = SETUPS[name]
    with tempfile.TemporaryDirectory() as folder:
        async with setup.serve(Path(folder)) as running, asyncio.timeout(LONGEST_S):
            await asyncio.gather(*[_follow(await setup.open(running.port), 10, 0) for _ in range(5)])  # warm
            return [await _at_load(setup.open, running, load) for load in loads]


async def _at_load(open: Open, running: Running, load: int) -> Figures:
    answers: list[Answer] = []
    spent_s = dict.fromkeys(running.pids, 0.0)
    moments = random.Random(0)  # the same for every system
    while len(answers) < FEWEST_ANSWERS:
        conversations = [await open(running.port) for _ in range(load)]
        before = {name: family_cpu_s(pid) for name, pid in running.pids.items()}
        answers += await asyncio.gather(*(_follow(ask, TOKENS, moments.random()) for ask in conversations))
        for name, pid in running.pids.items():
            spent_s[name] += family_cpu_s(pid) - before[name]
    costs_us = {name: round(1e6 * seconds / TOKENS / len(answers), 1) for name, seconds in spent_s.items()}
    print(f"At {load}, µs for a token: {costs_us}", flush=True)
    latencies_s = sorted(latency for answer in answers for latency in answer.latencies_s)
    return Figures(
        sum(costs_us.values()),
        1000 * median(answer.first_s for answer in answers),
        *(1000 * latencies_s[len(latencies_s) * percent // 100] for percent in (50, 99)),
        median(answer.last_s for answer in answers),
    )


async def _follow(ask: Ask, tokens: int, after_s: float) -> Answer:
    await asyncio.sleep(after_s)
    sent = time.monotonic()
    arrivals = [(time.monotonic(), text) async for text in ask(str(tokens)) if text]
    stamps, space, ending = "".join(text for _, text in arrivals).rpartition(" ")
    if len(stamps.split()) != tokens - 1 or checksum(stamps + space) != ending:
        raise AssertionError("A viewer did not get exactly what was written")
    latencies_s = [arrived - float(stamp) for arrived, text in arrivals for stamp in text.split(" ")[:-1]]
    return Answer(arrivals[0][0] - sent, arrivals[-1][0] - sent, latencies_s)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in SETUPS:
        sys.exit(f"Name a system: {', '.join(map(repr, SETUPS))}.")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # which ends the servers
    print(*asyncio.run(trial(sys.argv[1], [int(load) for load in sys.argv[2:]] or LOADS)), sep="\n")
