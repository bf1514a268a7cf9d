"""A worker's memory: bounds on its turns' histories and checkpoints, and signs that it has run out."""

import asyncio
import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from runwire_protocol import wire
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import MIB
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Offered

READERS_PER_SPACE = 4
SURE_BYTES = 4 * MIB
"""A space may always hold this much, so that short histories never wait for other spaces."""

SILENT_CHECKPOINT_BYTES = 64 * MIB
"""A run's next turn waits while its silent turns hold this much in checkpoints."""

ITEM_BYTES = 64
"""About what Python needs for one item of a JSON value, beyond its encoded size."""

HEADROOM_BYTES = 32 * MIB
SHORT_BEATS = 5
"""A worker that cannot allocate `HEADROOM_BYTES` at this many heartbeats in a row is broken."""


def size_of_value(value: Any) -> int:
    """About how much memory a JSON value takes. For small rows that is ten times their encoded size."""
    return len(wire.pack(value)) + ITEM_BYTES * _count_items([value])


def size_of_messages(messages: Sequence[Message]) -> int:
    parts = [part for message in messages for part in message.parts]
    values = [getattr(part, field, None) for field in ("arguments", "output", "value") for part in parts]
    return len(wire.pack(messages)) + ITEM_BYTES * _count_items(values)


def _count_items(values: list[Any]) -> int:
    """The items in `values`, at any depth. It goes a level at a time, to make no call for each item."""
    count = 0
    while values := gc.get_referents(*values):
        count += len(values)
    return count


class HistoryBudget:
    """Counts the bytes of history that running turns have read, and makes the next page wait for room.

    A space may hold only as much as is left, so one space gets half of the budget, and the next a quarter.
    One turn at a time may go over, at no cost to other spaces, and a turn that waits for others is not
    counted, so some turn can always go on. No history may be larger than the whole budget.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._total = max_bytes, 0
        self._by_turn: Counter[Offered] = Counter()
        self._by_space: Counter[str] = Counter()
        self._overdrawn: Offered | None = None
        self._released = asyncio.Event()
        self._readers: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def reading(self, space: str) -> asyncio.Semaphore:
        """To be held for a whole history, or the budget would fill up with parts of them."""
        return self._readers.setdefault(space, asyncio.Semaphore(READERS_PER_SPACE))

    async def wait_for_room(self, turn: Offered) -> None:
        while self._by_space[turn.space] >= max(SURE_BYTES, self._left()):
            if self._overdrawn in (None, turn):
                self._overdrawn = turn
                return
            self._released.clear()
            await self._released.wait()

    def _left(self) -> int:
        return self._max_bytes - self._total + (self._by_turn[self._overdrawn] if self._overdrawn else 0)

    def add(self, turn: Offered, size: int) -> None:
        self._by_turn[turn] += size
        self._by_space[turn.space] += size
        self._total += size
        if self._by_turn[turn] > self._max_bytes:
            self.release(turn)
            raise RunwireError(
                "too_large", f"The history is over its worker's max_history_bytes, {self._max_bytes:,}."
            )

    def release(self, turn: Offered) -> None:
        size = self._by_turn.pop(turn, 0)
        self._total -= size
        self._by_space[turn.space] -= size
        if not self._by_space[turn.space]:
            del self._by_space[turn.space]
        if self._overdrawn == turn:
            self._overdrawn = None
        self._released.set()


class Checkpoints:
    """Counts the checkpoints that one run's silent turns hold. Each gets a copy, however little was sent."""

    def __init__(self) -> None:
        self.claiming = asyncio.Lock()
        """To be held from `wait_for_room` until `hold`, as nobody knows the size before."""
        self._held_bytes = 0
        self._released = asyncio.Event()

    async def wait_for_room(self) -> None:
        while self._held_bytes >= SILENT_CHECKPOINT_BYTES:
            self._released.clear()
            await self._released.wait()

    def hold(self, checkpoint: Any) -> Callable[[], None]:
        """Count a checkpoint until the function that this returns is called."""
        size = size_of_value(checkpoint)
        self._held_bytes += size

        def release() -> None:
            self._held_bytes -= size
            self._released.set()

        return release


class Headroom:
    """An agent's own `MemoryError` fails only its turn. This tells when memory does not come back."""

    def __init__(self) -> None:
        self._short_beats = 0

    def check(self) -> None:
        try:
            bytes(HEADROOM_BYTES)  # its pages are never touched, so it costs only an address range
            self._short_beats = 0
        except MemoryError:
            self._short_beats += 1
            if self._short_beats >= SHORT_BEATS:
                raise


@contextmanager
def noticing_memory_errors(on_error: Callable[[MemoryError], object]) -> Iterator[None]:
    """Report a `MemoryError` in a callback of the loop. asyncio only logs it, and that work is never done."""
    loop = asyncio.get_running_loop()
    earlier = loop.get_exception_handler()

    def handle(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if "handle" in context and isinstance(error := context.get("exception"), MemoryError):
            on_error(error)
        if earlier:
            earlier(loop, context)
        else:
            loop.default_exception_handler(context)

    loop.set_exception_handler(handle)
    try:
        yield
    finally:
        if loop.get_exception_handler() is handle:
            loop.set_exception_handler(earlier)
