"""Bounds the memory that a worker's turns hold in histories and checkpoints."""

import asyncio
import gc
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from runwire_protocol import wire
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import MIB
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Offered

READERS_PER_SPACE = 4
"""How many of one space's turns may be reading their histories at once."""

GUARANTEED_BYTES = 4 * MIB
"""How much history a space may always hold, so that short histories never wait for other spaces."""

SILENT_CHECKPOINT_BYTES = 64 * MIB
"""How much a run's silent turns may hold in checkpoints, before the run's next turn has to wait."""

ITEM_BYTES = 64
"""About how much memory Python needs for one item of a JSON value, beyond its encoded size."""


def size_of_value(value: Any) -> int:
    """Estimate the bytes of memory that a JSON value takes. Small rows take ten times their encoded size."""
    return len(wire.pack(value)) + ITEM_BYTES * _count_items([value])


def size_of_messages(messages: Sequence[Message]) -> int:
    """Estimate the bytes of memory that messages take, with the JSON values in their parts."""
    parts = [part for message in messages for part in message.parts]
    values = [getattr(part, field, None) for field in ("arguments", "output", "value") for part in parts]
    return len(wire.pack(messages)) + ITEM_BYTES * _count_items(values)


def _count_items(values: list[Any]) -> int:
    """Count the items inside `values`, at any depth. One call for each level is faster than recursion."""
    count = 0
    while values := gc.get_referents(*values):
        count += len(values)
    return count


class HistoryBudget:
    """Counts the bytes of history that running turns have read, and makes the next page wait for room.

    A space may hold only as much as it leaves free, so one space gets half of the budget, and the next a
    quarter. Two rules prevent a deadlock. One turn at a time may *overdraw*, that is, read past its space's
    share, and its bytes do not reduce what is free for other spaces. And a turn that waits for tools, a
    person or a child is not counted. No history may be larger than the whole budget. A turn is identified by
    the broker's offer of it.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._total_bytes = 0
        self._bytes_by_turn: Counter[Offered] = Counter()
        self._bytes_by_space: Counter[str] = Counter()
        self._overdrawing: Offered | None = None
        self._released = asyncio.Event()
        self._readers: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def reader_permit(self, space: str) -> asyncio.Semaphore:
        """Return the semaphore that a turn of `space` holds while it reads all the pages of its history.

        Without it, the budget would fill up with many histories, each only partly read.
        """
        return self._readers.setdefault(space, asyncio.Semaphore(READERS_PER_SPACE))

    async def wait_for_room(self, turn: Offered) -> None:
        """Wait until the turn's space is within its share, or the turn can be the one that overdraws."""
        while self._bytes_by_space[turn.space] >= max(GUARANTEED_BYTES, self._free_bytes()):
            if self._overdrawing in (None, turn):
                self._overdrawing = turn
                return
            self._released.clear()
            await self._released.wait()

    def _free_bytes(self) -> int:
        """Return what is left of the budget, without counting the turn that overdraws it."""
        overdrawn_bytes = self._bytes_by_turn[self._overdrawing] if self._overdrawing else 0
        return self._max_bytes - self._total_bytes + overdrawn_bytes

    def add(self, turn: Offered, page_bytes: int) -> None:
        """Count a page that a turn has read. Raises `too_large` if its history is over the whole budget."""
        self._bytes_by_turn[turn] += page_bytes
        self._bytes_by_space[turn.space] += page_bytes
        self._total_bytes += page_bytes
        if self._bytes_by_turn[turn] > self._max_bytes:
            self.release(turn)
            raise RunwireError(
                "too_large", f"The history is over its worker's max_history_bytes, {self._max_bytes:,}."
            )

    def release(self, turn: Offered) -> None:
        """Stop counting all that a turn has read, and wake the turns that wait for room."""
        held_bytes = self._bytes_by_turn.pop(turn, 0)
        self._total_bytes -= held_bytes
        self._bytes_by_space[turn.space] -= held_bytes
        if not self._bytes_by_space[turn.space]:
            del self._bytes_by_space[turn.space]
        if self._overdrawing == turn:
            self._overdrawing = None
        self._released.set()


class CheckpointBudget:
    """Makes a run's next turn wait while its silent turns hold `SILENT_CHECKPOINT_BYTES` in checkpoints.

    Many silent turns can run at once, and each gets a copy of the checkpoint, however little its sender sent.
    """

    def __init__(self) -> None:
        self.claiming = asyncio.Lock()
        """A turn holds this lock from `wait_for_room` to `hold`, as only its claim's reply shows the size."""
        self._held_bytes = 0
        self._released = asyncio.Event()

    async def wait_for_room(self) -> None:
        while self._held_bytes >= SILENT_CHECKPOINT_BYTES:
            self._released.clear()
            await self._released.wait()

    def hold(self, checkpoint: Any) -> Callable[[], None]:
        """Count a checkpoint's size, and return the function that stops counting it."""
        checkpoint_bytes = size_of_value(checkpoint)
        self._held_bytes += checkpoint_bytes

        def release() -> None:
            self._held_bytes -= checkpoint_bytes
            self._released.set()

        return release
