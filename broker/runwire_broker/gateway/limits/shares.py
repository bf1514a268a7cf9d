"""Sharing out among spaces something that a gateway has only so much of, such as memory or open files."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from runwire import RunwireError

Key = TypeVar("Key")

WAIT_S = 30
"""How long a request waits for its share before it is refused."""
MAX_WAITING = 256
"""The most requests of one space that wait for room."""


class Shares:
    """A total amount, of which each holder, such as a space, may hold no more than it leaves free.

    So one holder gets at most half, and the next half of the rest. While nothing is held, any amount fits.
    `refusal` is the message of the error for an amount that does not fit.
    """

    def __init__(self, total: int, refusal: str) -> None:
        self._total = total
        self._free = total
        self._refusal = refusal
        self._held: Counter[Hashable] = Counter()
        self._waiting: Counter[Hashable] = Counter()
        self._freed = asyncio.Event()

    def fits(self, holder: Hashable, amount: int) -> bool:
        """Return whether the holder may take `amount` more now."""
        return self._free == self._total or self._held[holder] + amount <= self._free - amount

    async def wait(self, holder: Hashable, amount: int) -> None:
        """Wait until `amount` fits. Give up after `WAIT_S` or if too many wait: `hold` then refuses."""
        if self._waiting[holder] < MAX_WAITING:
            with counted(self._waiting, holder, 1), suppress(TimeoutError):
                async with asyncio.timeout(WAIT_S):
                    while not self.fits(holder, amount):
                        await self._freed.wait()

    @contextmanager
    def hold(self, holder: Hashable, amount: int) -> Iterator[None]:
        """Take `amount` for the length of a block, or raise `limit_reached` if it does not fit now."""
        if not self.fits(holder, amount):
            raise RunwireError("limit_reached", self._refusal)
        self._free -= amount
        try:
            with counted(self._held, holder, amount):
                yield
        finally:
            self._free += amount
            self._freed.set()
            self._freed.clear()


@contextmanager
def counted(counts: Counter[Key], key: Key, amount: int) -> Iterator[None]:
    """Add to a count for the length of a block."""
    add_count(counts, key, amount)
    try:
        yield
    finally:
        add_count(counts, key, -amount)


def add_count(counts: Counter[Key], key: Key, amount: int) -> None:
    """Add to a count, and remove its entry if that makes it 0."""
    counts[key] += amount
    if not counts[key]:
        del counts[key]
