"""`runwire cluster`: asks every node for its status, and prints its partitions and its load."""

import asyncio

from msgspec import Struct

from runwire import RunwireError
from runwire.config.addresses import parse_url
from runwire.internal import node_status
from runwire_cli.commands.options import DataFolder, Json, Timeout, Url, find_broker
from runwire_cli.output.terminal import one_line, print_json, print_table
from runwire_protocol.nodes.partitions import NO_OWNER, Map
from runwire_protocol.nodes.status import Load, Status

STATE_BY_REFUSAL = {"moved": "no_lease", "overloaded": "recovering"}
"""The state to show for a node that refuses commands, by the error code that it refuses with."""


class NodeSummary(Struct, frozen=True):
    """One node, as the command prints it. The fields are those of the --json output."""

    url: str
    state: str
    partitions: int | None
    """How many partitions the node owns, or None for a broker that is not in a cluster."""
    load: Load | None


async def cluster(
    url: Url = None, data: DataFolder = None, timeout_s: Timeout = 3, json: Json = False
) -> None:
    """Show each node with its partitions and its load, or the one broker that is alone."""
    url = find_broker(url, data)
    contact, first = await node_status(url, timeout_s, any_node=True)
    map, statuses = await _survey(first.map, parse_url(url)[1], timeout_s)
    rows = [_row(node, status, map.count(node)) for node, status in sorted(statuses.items())]
    rows = rows or [_row(contact, first, None)]
    unowned = map.owners.count(NO_OWNER)
    if json:
        print_json({"nodes": rows, "partitions": len(map.owners), "unowned": unowned})
        return
    head = "NODE", "STATE", "PARTITIONS", "RUNS", "TURNS", "QUEUED", "PENDING", "WORKERS"
    print_table(head, *(_cells(row) for row in rows))
    if unowned:
        print(f"{unowned} of {len(map.owners)} partitions have no node.")


async def _survey(map: Map, key: str | None, timeout_s: float) -> tuple[Map, dict[str, Status | None]]:
    """Ask each node in the map for its status. Return the latest map, and the statuses by address.

    A node that has lost its lease has an old map, so a ready node's map replaces it, and any new nodes in
    that map are asked too.
    """
    statuses: dict[str, Status | None] = {}
    while nodes := [node for node in map.nodes if node not in statuses]:
        found = await asyncio.gather(*(_ask_status(f"{n}?key={key}" if key else n, timeout_s) for n in nodes))
        statuses |= zip(nodes, found, strict=True)
        map = next((status.map for status in found if status and not status.refusal), map)
    return map, statuses


async def _ask_status(url: str, timeout_s: float) -> Status | None:
    """Return the status of the node at `url`, or None if it does not answer."""
    try:
        return (await node_status(url, timeout_s, any_node=False)).status
    except RunwireError:
        return None


def _row(url: str, status: Status | None, partitions: int | None) -> NodeSummary:
    if status is None:
        return NodeSummary(url, "no_answer", partitions, None)
    state = STATE_BY_REFUSAL.get(status.refusal.code, status.refusal.code) if status.refusal else "ready"
    return NodeSummary(url, state, 0 if state == "no_lease" else partitions, status.load)


def _cells(row: NodeSummary) -> tuple[str, ...]:
    counts: list[int | None] = [None] * 5
    if load := row.load:
        counts = [load.runs, load.live_turns, load.queues["jobs"], load.pending_entries, load.workers]
    numbers = ("-" if number is None else f"{number:,}" for number in (row.partitions, *counts))
    return one_line(row.url), one_line(row.state), *numbers
