"""Listing the spaces, and adding up what one holds. Neither wakes an actor."""

from runwire_actors.records import keys
from runwire_actors.records.store import Store
from runwire_actors.rules.run.state.run_records import read_head
from runwire_actors.services.listings import rows_before
from runwire_actors.services.long_reads import LongReads
from runwire_protocol.admin_commands import ListSpaces, SpaceSummary
from runwire_protocol.state import Usage


async def list_spaces(store: Store, query: ListSpaces) -> list[str]:
    return await store.spaces((keys.LISTING, keys.WORKSPACES), query.cursor or "", limit=query.limit)


async def measure_space(store: Store, long_reads: LongReads, space: str) -> SpaceSummary:
    """Sum up a space. A root's usage includes that of the runs below it."""
    async with long_reads.permit(space) as reads:
        rows = [row async for row in rows_before(reads, space, keys.LISTING, keys.END)]
        usage = Usage()
        for row in rows:
            if not row.parent and (head := await read_head(reads, space, row.id)):
                usage += head.usage
    return SpaceSummary(space, len(rows), await store.space_bytes(space), usage, cursor=space)
