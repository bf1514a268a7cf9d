"""Deltas that say where they came from, so that any text can be judged alone."""

import re
import time
from typing import NamedTuple

PARAGRAPH = 10
"""Agents write this many deltas at a stretch, so a message starts, and completes, at a multiple of it."""
LASTING = 10**9
"""The generation of work that a re-send does not end: in the background, or for a person in a sub-agent."""

_MARK = re.compile(r"(\d+):(\w+):(\d+):(\d+) ")


class Mark(NamedTuple):
    generation: int
    """That of the root run's exchange, also in a sub-agent or a tool."""
    work: str
    """One attempt at one turn: the seed of its plan, `_`, and a token."""
    number: int
    written_us: int

    def __str__(self) -> str:
        return f"{self.generation}:{self.work}:{self.number}:{self.written_us} "


def now_us() -> int:
    """A clock that all processes of a machine share."""
    return time.monotonic_ns() // 1000


def marks_in(text: str) -> list[Mark]:
    return [Mark(int(g), work, int(n), int(at)) for g, work, n, at in _MARK.findall(text)]
