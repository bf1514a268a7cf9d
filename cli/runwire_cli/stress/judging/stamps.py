"""The stamps that agents write as their deltas in a stress run.

A stamp says which attempt wrote it, in what order and when. So any text can be checked by itself for a stale
write, a hole or a repeat.
"""

import re
import time
from typing import NamedTuple

PARAGRAPH_DELTAS = 10
"""How many deltas an agent writes at a stretch. A message starts, and completes, at a multiple of this."""
LASTING_GENERATION = 10**9
"""The generation stamped on work that a re-send does not end, which is higher than any real one.

That is the work of a background sub-agent, and a sub-agent's answer to a person.
"""

_STAMP = re.compile(r"(\d+):(\w+):(\d+):(\d+) ")


class Stamp(NamedTuple):
    """The content of one delta. `str` gives the text that is written."""

    generation: int
    """The generation of the root run's exchange, even if a sub-agent or a tool wrote the stamp.

    Work that outlives that exchange has `LASTING_GENERATION` instead.
    """
    attempt: str
    """Identifies the attempt at a turn that wrote the stamp: its plan's seed, `_`, and a random token."""
    number: int
    """The delta's place among those of its attempt."""
    written_us: int

    def __str__(self) -> str:
        return f"{self.generation}:{self.attempt}:{self.number}:{self.written_us} "


def now_us() -> int:
    """Return the time in microseconds, on a monotonic clock that all processes of a machine share."""
    return time.monotonic_ns() // 1000


def stamps_in(text: str) -> list[Stamp]:
    return [
        Stamp(int(generation), attempt, int(number), int(written_us))
        for generation, attempt, number, written_us in _STAMP.findall(text)
    ]
