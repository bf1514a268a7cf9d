"""Group read: one statement answers every read that is ready, because a statement costs ten reads."""

import asyncio
from collections import deque
from typing import NamedTuple

from runwire_actors.records.store import StoreError
from runwire_broker.store.postgres.sessions import Session, array

AT_ONCE = 128

Rows = list[tuple[str, bytes]]

_RANGE = "SELECT key, value FROM runwire.records WHERE space = s AND owner = o AND key BETWEEN a AND z"
_READ = f"""
SELECT number - 1, key, value
FROM unnest(%s::text[], %s::text[], %s::text[], %s::text[], %s::bigint[], %s::boolean[])
    WITH ORDINALITY AS asked(s, o, a, z, most, backwards, number),
LATERAL (
    ({_RANGE} AND NOT backwards ORDER BY key LIMIT most)
    UNION ALL ({_RANGE} AND backwards ORDER BY key DESC LIMIT most)
) AS found"""
_SIZES = """
SELECT key, length(value) FROM runwire.records WHERE space = %s AND owner = %s AND key BETWEEN %s AND %s
ORDER BY key {} LIMIT %s::bigint"""


class Span(NamedTuple):
    space: str
    owner: str
    first: str
    last: str
    limit: int
    backwards: bool


Read = tuple[Span, asyncio.Future[Rows]]


class GroupedReads:
    """Spaces take turns, so one that wakes thousands of runs does not make the others queue behind it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._waiting: dict[str, deque[Read]] = {}
        self._asked: list[Read] = []
        self._task: asyncio.Task[None] | None = None

    async def get(self, space: str, owner: str, key: str) -> bytes | None:
        rows = await self._add(Span(space, owner, key, key, 1, False))
        return rows[0][1] if rows else None

    async def scan(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> Rows:
        return await self._add(Span(space, owner, first, last, limit, backwards))

    async def sizes(
        self, space: str, owner: str, first: str, last: str, *, limit: int, backwards: bool = False
    ) -> list[tuple[str, int]]:
        query = _SIZES.format("DESC" if backwards else "ASC")
        return await self._session.run(query, [space, owner, first, last, limit])

    def close(self) -> None:
        self._abandon(StoreError("its connection was closed"))
        self._session.disconnect()

    def _add(self, span: Span) -> asyncio.Future[Rows]:
        rows: asyncio.Future[Rows] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(span.space, deque()).append((span, rows))
        self._task = self._task or asyncio.create_task(self._run())
        return rows

    def _abandon(self, error: Exception) -> None:
        """Fail every read that has no answer yet."""
        for reads in (self._asked, *self._waiting.values()):
            for _, rows in reads:
                if not rows.done():
                    rows.set_exception(error)
        if self._task:
            self._task.cancel()
        self._waiting, self._asked, self._task = {}, [], None

    async def _run(self) -> None:
        try:
            while self._waiting:
                self._asked = self._take_turns()
                await self._answer(self._asked)
            self._asked, self._task = [], None
        except Exception as error:  # whatever it is, or every later read would wait for this task
            self._abandon(StoreError(str(error)))

    def _take_turns(self) -> list[Read]:
        reads: list[Read] = []
        while self._waiting and len(reads) < AT_ONCE:
            queue = self._waiting.pop(space := next(iter(self._waiting)))
            reads.append(queue.popleft())
            if queue:
                self._waiting[space] = queue
        return reads

    async def _answer(self, reads: list[Read]) -> None:
        found: list[Rows] = [[] for _ in reads]
        columns = zip(*(span for span, _ in reads), strict=True)
        for number, key, value in await self._session.run(_READ, [*map(array, columns)]):
            found[number].append((key, value))
        for (span, rows), answer in zip(reads, found, strict=True):
            if not rows.done():
                rows.set_result(sorted(answer, reverse=span.backwards))
