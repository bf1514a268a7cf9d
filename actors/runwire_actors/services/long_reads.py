"""A limit on how many long reads run at once.

A long read is one that grows with a run or a space, or that brings much data: a page of history, a list, a
file. These go through `Store.long_reads`. On PostgreSQL that is a separate connection, so the reads that
actors need for deciding never wait for them.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from runwire_actors.records.store import Reads, StoreError
from runwire_actors.services.envelope import INTERNAL_FAILURE
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.logs import log

AT_ONCE = 32
AT_ONCE_IN_A_SPACE = 4


class LongReads:
    """Gives out permits to use `Store.long_reads`, to a few readers at a time."""

    def __init__(self, store: Reads) -> None:
        self._store = store
        self._permits = asyncio.Semaphore(AT_ONCE)
        self._permits_by_space: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def permit(self, space: str) -> AsyncIterator[Reads]:
        """Wait until `space` may read. Each space gets only a few permits, so it cannot crowd out others."""
        own_permits = self._permits_by_space.setdefault(space, asyncio.Semaphore(AT_ONCE_IN_A_SPACE))
        async with own_permits, self._permits:
            yield self._store


def failure_of(error: BaseException) -> Failure:
    """The reply for a caller whose read has raised `error`. Errors that are not the caller's are logged."""
    if isinstance(error, RunwireError):
        return Failure.of(error)
    if isinstance(error, StoreError):
        log.error("read_failed", cause=str(error))
        return Failure("store_unavailable", "The broker cannot read from its store; its log says why.")
    log.error("read_failed", exc_info=error)
    return INTERNAL_FAILURE
