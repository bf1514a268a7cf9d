"""The lists of a space's runs and workspaces. They are read from the store, with no actor."""

import asyncio
from typing import Any

from msgspec.structs import replace

from runwire_actors.records.store import END, LISTING, WORKSPACES, Reads
from runwire_actors.rules.run.lifecycle import listing_key
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.long_reads import LongReads, failure_of
from runwire_protocol.commands import ListRuns, ListWorkspaces
from runwire_protocol.state import RunSummary
from runwire_protocol.wire import decoder

ROWS_AT_ONCE = 256


async def serve(long_reads: LongReads, space: str, mail: Envelope) -> None:
    assert mail.reply
    try:
        async with long_reads.turn(space) as store:
            mail.reply(await _answer(store, space, mail.message))
    except Exception as error:
        mail.reply(failure_of(error))


async def _answer(store: Reads, space: str, query: ListRuns | ListWorkspaces) -> Any:
    if isinstance(query, ListWorkspaces):
        return tuple(name for name, _ in await store.scan(space, WORKSPACES, "", END, limit=query.limit))
    # One scan sees one moment, so a run that changes meanwhile is in the page once.
    rows = await store.scan(space, LISTING, "", query.cursor or END, limit=query.limit + 1, backwards=True)
    values = [value for key, value in rows if key != query.cursor][: query.limit]
    runs: list[RunSummary] = []
    for start in range(0, len(values), ROWS_AT_ONCE):
        await asyncio.sleep(0)
        runs += map(with_cursor, map(decoder(RunSummary).decode, values[start : start + ROWS_AT_ONCE]))
    return tuple(runs)


def with_cursor(row: RunSummary) -> RunSummary:
    """A row's key, which only ever rises. So a run that changes leaves the pages that are still to come."""
    return replace(row, cursor=listing_key(row))
