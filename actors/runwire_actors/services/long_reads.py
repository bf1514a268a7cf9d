"""Reads that grow with a run or a space, or that bring much. They take turns, apart from the actors' own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from runwire_actors.records.store import Reads, StoreError
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.logs import log

AT_ONCE = 32
AT_ONCE_IN_A_SPACE = 4


class LongReads:
    def __init__(self, store: Reads) -> None:
        self._store = store
        self._places = asyncio.Semaphore(AT_ONCE)
        self._places_in: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, space: str) -> AsyncIterator[Reads]:
        """Wait until `space` may read. It has only a few places in the line, so no other waits for long."""
        async with self._places_in.setdefault(space, asyncio.Semaphore(AT_ONCE_IN_A_SPACE)), self._places:
            yield self._store


def failure_of(error: BaseException) -> Failure:
    """What the one caller whose read has raised is told. Nothing has changed, so nobody else is affected."""
    if isinstance(error, RunwireError):
        return Failure.of(error)
    if isinstance(error, StoreError):
        log.error("read_failed", cause=str(error))
        return Failure("store_unavailable", "The broker cannot read from its store; its log says why.")
    log.error("read_failed", exc_info=error)
    return Failure("internal", "The broker failed at this. Its log says why.")
