"""The work that every system is given, and the screen that checks what arrives."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Iterable

from msgspec import Struct

DELTA_CHARS = 8
_WRAP_US = 16**DELTA_CHARS


class Work(Struct, frozen=True):
    runs: int
    deltas: int
    rate: float = 0
    """Deltas a second in each run. Zero is flat out."""
    burst: int = 1
    """How many deltas the model hands over each time that it has awaited."""
    late: bool = False
    """Whether the viewers join only when all has been written."""
    spaces: int = 1
    """How many spaces runwire's runs are spread over."""


def now_us() -> int:
    return time.monotonic_ns() // 1000 % _WRAP_US


def fingerprint(texts: Iterable[Iterable[str]]) -> str:
    return hashlib.sha256("\n".join(map("".join, texts)).encode()).hexdigest()


def latencies_ms(arrivals: Iterable[tuple[int, str]]) -> list[float]:
    """From write to view, for every delta of the texts that arrived at those times, in order of size."""
    return sorted(
        (arrived - int(text[at : at + DELTA_CHARS], 16)) % _WRAP_US / 1000
        for arrived, text in arrivals
        for at in range(0, len(text), DELTA_CHARS)
    )


class Model:
    """Stands in for a model. A delta's text is the time at which it was written, in microseconds."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self.written: list[list[str]] = [[] for _ in range(work.runs)]

    async def stream(self, run: int) -> AsyncIterator[str]:
        work, written = self._work, self.written[run]
        start = time.monotonic()
        for number in range(0, work.deltas, work.burst):
            due = start + (number + run / work.runs) / work.rate if work.rate else 0
            await asyncio.sleep(due and due - time.monotonic())
            written_us = now_us()
            burst = [f"{(written_us - before) % _WRAP_US:08x}" for before in range(work.burst)]
            written += burst
            for delta in burst:
                yield delta


class Screen:
    def __init__(self, work: Work) -> None:
        self.texts: list[list[str]] = [[] for _ in range(work.runs)]
        self.arrivals: list[tuple[int, str]] = []
        self._missing = work.runs * work.deltas * DELTA_CHARS
        self.full = asyncio.Event()

    def show(self, run: int, text: str) -> None:
        self.texts[run].append(text)
        self.arrivals.append((now_us(), text))
        self._missing -= len(text)
        if self._missing <= 0:
            self.full.set()
