"""Reading the lists of a space's runs and workspaces.

Each run stores a row that sums it up, and each workspace its name. So a list wakes no actor.
"""

import asyncio
from collections.abc import AsyncIterator

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.store import Reads
from runwire_protocol.commands import ListRuns, ListWorkspaces
from runwire_protocol.state import RunSummary
from runwire_protocol.wire import decoder

ROWS_AT_ONCE = 256
"""How many rows are decoded before the event loop gets to do other work."""


async def list_workspaces(store: Reads, space: str, query: ListWorkspaces) -> tuple[str, ...]:
    rows = await store.scan(space, keys.WORKSPACES, "", keys.END, limit=query.limit)
    return tuple(name for name, _ in rows)


async def list_runs(store: Reads, space: str, query: ListRuns) -> tuple[RunSummary, ...]:
    """One page of runs, the last changed first. It is read in one scan, so no run can be in it twice."""
    rows = await store.scan(
        space, keys.LISTING, "", query.cursor or keys.END, limit=query.limit + 1, backwards=True
    )
    values = [value for key, value in rows if key != query.cursor][: query.limit]
    decode = decoder(RunSummary).decode
    runs: list[RunSummary] = []
    for start in range(0, len(values), ROWS_AT_ONCE):
        await asyncio.sleep(0)
        runs += [with_cursor(decode(value)) for value in values[start : start + ROWS_AT_ONCE]]
    return tuple(runs)


async def rows_before(store: Reads, space: str, owner: str, before: str) -> AsyncIterator[RunSummary]:
    """All the rows of runs that `owner` has under keys lower than `before`, the highest key first."""
    while True:
        page = await store.scan(space, owner, "", before, limit=ROWS_AT_ONCE, backwards=True)
        for key, value in page:
            if key != before:
                yield decoder(RunSummary).decode(value)
        if len(page) < ROWS_AT_ONCE:
            return
        before = page[-1][0]
        await asyncio.sleep(0)


def with_cursor(row: RunSummary) -> RunSummary:
    """The row with its `cursor` filled in, which is the row's key in the store.

    That key only ever rises, and pages go downward. So a run that changes cannot come again on a later page.
    """
    return replace(row, cursor=keys.listing(row))
