"""Something that a gateway has only so much of, such as memory, shared out among spaces."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from runwire import RunwireError

Key = TypeVar("Key")

WAIT_S = 30
MAX_WAITING = 256
"""The most requests of one space that wait for room."""


class Shares:
    """A space may hold no more than it leaves free. So one takes at most half, and the next half of the
    rest. What is asked for while nothing is held always fits.
    """

    def __init__(self, total: int, refusal: str) -> None:
        self._total, self._free, self._refusal = total, total, refusal
        self._held: Counter[str] = Counter()
        self._waiting: Counter[str] = Counter()
        self._freed = asyncio.Event()

    def fits(self, space: str, amount: int) -> bool:
        return self._free == self._total or self._held[space] + amount <= self._free - amount

    async def wait(self, space: str, amount: int) -> None:
        """Wait until `amount` fits, or until it is time to refuse it."""
        if self._waiting[space] < MAX_WAITING:
            with counted(self._waiting, space, 1), suppress(TimeoutError):
                async with asyncio.timeout(WAIT_S):
                    while not self.fits(space, amount):
                        await self._freed.wait()

    @contextmanager
    def hold(self, space: str, amount: int) -> Iterator[None]:
        if not self.fits(space, amount):
            raise RunwireError("limit_reached", self._refusal)
        self._free -= amount
        try:
            with counted(self._held, space, amount):
                yield
        finally:
            self._free += amount
            self._freed.set()
            self._freed.clear()


@contextmanager
def counted(counts: Counter[Key], key: Key, amount: int) -> Iterator[None]:
    """Add to a count for the length of a block."""
    add(counts, key, amount)
    try:
        yield
    finally:
        add(counts, key, -amount)


def add(counts: Counter[Key], key: Key, amount: int) -> None:
    """Add to a count, and keep no key whose count is 0."""
    counts[key] += amount
    if not counts[key]:
        del counts[key]
