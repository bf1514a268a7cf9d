"""`runwire cluster`: the nodes, their partitions and their load."""

import asyncio
from contextlib import closing

from msgspec import Struct

from runwire import RunwireError
from runwire.config.addresses import parse_url
from runwire.transport.connection import ANY_NODE, Connection
from runwire_cli.commands.options import DataFolder, Json, Timeout, Url, find_broker
from runwire_cli.output.terminal import one_line, print_json, print_table
from runwire_protocol.commands import GetStatus
from runwire_protocol.nodes.partitions import NOBODY, Map
from runwire_protocol.nodes.status import Load, Status

STATES = {"moved": "no_lease", "overloaded": "recovering"}


class Row(Struct, frozen=True):
    url: str
    state: str
    partitions: int | None
    """None for a broker that is alone."""
    load: Load | None


async def cluster(
    url: Url = None, data: DataFolder = None, timeout_s: Timeout = 3, json: Json = False
) -> None:
    """Show each node with its partitions and its load, or the one broker that is alone."""
    url = find_broker(url, data)
    with closing(Connection(url, timeout_s)) as connection:
        first = await connection.request(ANY_NODE, GetStatus())
        contact = connection.line_to(ANY_NODE).url
    map, statuses = await _survey(first.map, parse_url(url)[1], timeout_s)
    rows = [_row(node, status, map.count(node)) for node, status in sorted(statuses.items())]
    rows = rows or [_row(contact, first, None)]
    unowned = map.owners.count(NOBODY)
    if json:
        print_json({"nodes": rows, "partitions": len(map.owners), "unowned": unowned})
        return
    head = "NODE", "STATE", "PARTITIONS", "RUNS", "TURNS", "QUEUED", "PENDING", "WORKERS"
    print_table(head, *(_cells(row) for row in rows))
    if unowned:
        print(f"{unowned} of {len(map.owners)} partitions have no node.")


async def _survey(map: Map, key: str | None, timeout_s: float) -> tuple[Map, dict[str, Status | None]]:
    """A node that has lost its lease has an old map, so that of a ready node takes its place."""
    statuses: dict[str, Status | None] = {}
    while nodes := [node for node in map.nodes if node not in statuses]:
        found = await asyncio.gather(*(_ask(f"{n}?key={key}" if key else n, timeout_s) for n in nodes))
        statuses |= zip(nodes, found, strict=True)
        map = next((status.map for status in found if status and not status.refusal), map)
    return map, statuses


async def _ask(url: str, timeout_s: float) -> Status | None:
    try:
        with closing(Connection(url, timeout_s)) as connection:
            return await connection.request(ANY_NODE, GetStatus(), on=connection.line_to(ANY_NODE))
    except RunwireError:
        return None


def _row(url: str, status: Status | None, partitions: int | None) -> Row:
    if status is None:
        return Row(url, "no_answer", partitions, None)
    state = STATES.get(status.refusal.code, status.refusal.code) if status.refusal else "ready"
    return Row(url, state, 0 if state == "no_lease" else partitions, status.load)


def _cells(row: Row) -> tuple[str, ...]:
    figures: list[int | None] = [None] * 5
    if load := row.load:
        figures = [load.runs, load.live_turns, load.queues["jobs"], load.pending_entries, load.workers]
    numbers = ("-" if number is None else f"{number:,}" for number in (row.partitions, *figures))
    return one_line(row.url), one_line(row.state), *numbers
