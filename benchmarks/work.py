"""The work that every system is given, and the screen that checks what arrives."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Iterable
from itertools import pairwise

from msgspec import Struct

from benchmarks import prose

DELTA_CHARS = 8
_WRAP_US = 16**DELTA_CHARS
_WORD_CHARS = prose.LONGEST_WORD + 1
_DIGITS, _MARKS = "0123456789abcdef", "!#$%&()*+,-./:;?"
_AS_MARKS, _AS_DIGITS = str.maketrans(_DIGITS, _MARKS), str.maketrans(_MARKS, _DIGITS)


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
    answer_words: int = 0
    """If set, each delta has a word, and runwire's answers end after this many. Else a run has one answer."""

    @property
    def delta_chars(self) -> int:
        return DELTA_CHARS + (_WORD_CHARS if self.answer_words else 0)

    def answer_lengths(self, run: int) -> list[int]:
        """The deltas in each of a run's answers. The first is cut short, to spread the runs' ends."""
        first = 1 + run * self.answer_words // self.runs
        ends = [0, *range(first, self.deltas, self.answer_words), self.deltas]
        return [end - start for start, end in pairwise(ends)]


def now_us() -> int:
    return time.monotonic_ns() // 1000 % _WRAP_US


def fingerprint(texts: Iterable[Iterable[str]]) -> str:
    return hashlib.sha256("\n".join(map("".join, texts)).encode()).hexdigest()


def latencies_ms(arrivals: Iterable[tuple[int, str]], delta_chars: int = DELTA_CHARS) -> list[float]:
    """From write to view, for every delta of the texts that arrived at those times, in order of size."""
    return sorted(
        (arrived - int(text[at : at + DELTA_CHARS].translate(_AS_DIGITS), 16)) % _WRAP_US / 1000
        for arrived, text in arrivals
        for at in range(0, len(text), delta_chars)
    )


def _with_words(times: list[str]) -> list[str]:
    """Put a word after each time, and spell the time in punctuation, which search ignores."""
    pairs = zip(times, prose.words(len(times)), strict=True)
    return [digits.translate(_AS_MARKS) + word.ljust(_WORD_CHARS) for digits, word in pairs]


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
            if work.answer_words:
                burst = _with_words(burst)
            written += burst
            for delta in burst:
                yield delta


class Screen:
    def __init__(self, work: Work) -> None:
        self.texts: list[list[str]] = [[] for _ in range(work.runs)]
        self.arrivals: list[tuple[int, str]] = []
        self._missing = work.runs * work.deltas * work.delta_chars
        self.full = asyncio.Event()

    def show(self, run: int, text: str) -> None:
        self.texts[run].append(text)
        self.arrivals.append((now_us(), text))
        self._missing -= len(text)
        if self._missing <= 0:
            self.full.set()
