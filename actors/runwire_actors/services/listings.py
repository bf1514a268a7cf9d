"""Reading the lists of a space's runs and workspaces.

Each run stores a row that sums it up, and each workspace its name. So a list wakes no actor.
"""

import asyncio
from collections.abc import AsyncIterator, Container, Iterable, Mapping

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.store import Reads
from runwire_actors.rules.run.state.run_records import read_head
from runwire_actors.services import cursors
from runwire_protocol.commands import ListRuns, ListWorkspaces
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import child_id, parent_of
from runwire_protocol.limits import MIB
from runwire_protocol.state import RunSummary
from runwire_protocol.wire import decoder, pack

ROWS_AT_ONCE = 256
"""How many rows are decoded before the event loop gets to do other work."""
PAGE_BYTES = 32 * MIB
"""A larger page is refused. It is not cut short, since a short page means that the list has ended."""
FEW_RUNS = 2000
"""Up to this many runs are looked up one by one. More are found by going through the space's rows."""
HEADS_AT_ONCE = 32


async def list_workspaces(store: Reads, space: str, query: ListWorkspaces) -> tuple[str, ...]:
    rows = await store.scan(space, keys.WORKSPACES, "", keys.END, limit=query.limit)
    return tuple(name for name, _ in rows)


async def list_runs(store: Reads, space: str, query: ListRuns) -> tuple[RunSummary, ...]:
    """One page of runs, the last changed first. It is shorter than the limit only if no more runs match."""
    before = cursors.position_of(space, query.cursor, cursors.IN_LIST)
    trees = None if query.within is None else set(query.within)
    few = None if trees is None else await rows_of_trees(store, space, trees)
    batches = _stored_rows(store, space, query, before) if few is None else _below(few, before)
    runs: list[RunSummary] = []
    size_bytes = 0
    async for values in batches:
        for value in values:
            row = decoder(RunSummary).decode(value)
            if not (_matches(row, query) and is_in_trees(row.id, trees)):
                continue
            size_bytes += len(value)
            if size_bytes > PAGE_BYTES:
                raise RunwireError(
                    "too_large", f"These runs' labels make too large a page. Ask for {len(runs):,} or fewer."
                )
            runs.append(with_cursor(space, row))
            if len(runs) == query.limit:
                return tuple(runs)
    return tuple(runs)


def is_in_trees(run: str | None, trees: Container[str] | None) -> bool:
    """Whether a run is one of `trees` or below one. Every run is, if `trees` is None."""
    if trees is None:
        return True
    while run and run not in trees:
        run = parent_of(run)
    return bool(run)


async def rows_of_trees(store: Reads, space: str, trees: Iterable[str]) -> list[RunSummary] | None:
    """The rows of some runs and of all below them, at a cost that does not grow with the space.

    None if that would take more than `FEW_RUNS` look-ups.
    """
    ids = list(trees)
    rows: dict[str, RunSummary] = {}
    done = 0
    while batch := ids[done : done + HEADS_AT_ONCE]:
        done += len(batch)
        for head in await asyncio.gather(*(read_head(store, space, id) for id in batch)):
            if head and head.summary and head.id not in rows:
                if len(ids) + head.spawned > FEW_RUNS:
                    return None
                rows[head.id] = head.summary
                ids += [child_id(head.id, number + 1) for number in range(head.spawned)]
    return list(rows.values())


async def _below(rows: list[RunSummary], before: str) -> AsyncIterator[list[bytes]]:
    """Those of `rows` whose keys are below `before`, in the order and the form that the store has them in."""
    yield [pack(row) for row in sorted(rows, key=keys.listing, reverse=True) if keys.listing(row) < before]


async def _stored_rows(store: Reads, space: str, query: ListRuns, before: str) -> AsyncIterator[list[bytes]]:
    """The rows below `before` that may match, ever more at a time."""
    count = min(query.limit, ROWS_AT_ONCE)
    while before:
        values, before = await _next_rows(store, space, query, before, count)
        yield values
        count = min(2 * count, ROWS_AT_ONCE)
        await asyncio.sleep(0)


async def _next_rows(
    store: Reads, space: str, query: ListRuns, before: str, count: int
) -> tuple[list[bytes], str]:
    """Read up to `count` rows that may match, and give the key to go on below, which is empty at the end."""
    if query.labels:
        found = await labelled_keys(store, space, query.labels, before, count)
        values = await store.get_many(space, keys.LISTING, found)
    else:
        rows = await store.scan(
            space, keys.LISTING, "", keys.just_before(before), limit=count, backwards=True
        )
        found = [key for key, _ in rows]
        values = [value for _, value in rows]
    return [value for value in values if value], found[-1] if len(found) == count else ""


async def labelled_keys(
    store: Reads, space: str, labels: Mapping[str, str], before: str, count: int
) -> list[str]:
    """The keys of the next `count` rows below `before` that have whichever of the labels is rarest there."""
    choices = []
    for label in labels.items():
        prefix = keys.label_prefix(*label)
        last = keys.just_before(prefix + before)
        records = await store.scan(space, keys.LABELLED, prefix, last, limit=count, backwards=True)
        found = [key.removeprefix(prefix) for key, _ in records]
        if len(found) < count:
            return found
        choices.append(found)
        await asyncio.sleep(0)
    return min(choices, key=lambda found: found[-1])


def _matches(row: RunSummary, query: ListRuns) -> bool:
    unwanted = query.without_labels
    return (
        query.labels.items() <= row.labels.items()
        and not any(key in unwanted and unwanted[key] in (None, value) for key, value in row.labels.items())
        and not (query.roots_only and row.parent)
    )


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


def with_cursor(space: str, row: RunSummary) -> RunSummary:
    """The row with its `cursor` filled in, which holds the row's key in the store.

    That key only ever rises, and pages go downward. So a run that changes cannot come again on a later page.
    """
    return replace(row, cursor=cursors.cursor_at(space, keys.listing(row)))
