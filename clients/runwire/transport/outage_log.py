"""Logging a broker's outages in a worker or a gateway: one line when an outage begins, one when it ends."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from runwire.transport.request_queue import PendingRequest, RequestQueue
from runwire_protocol.commands import CheckReady
from runwire_protocol.logs import log
from runwire_protocol.nodes.partitions import Map

CHECK_S = 0.5
"""The pause between two readiness checks, and between two polls for a check's answer."""
MAX_POLLS = 4
"""A node counts as down when this many polls find its readiness check unanswered.

Polls are counted in place of seconds, because a blocked event loop of our own could outlast any timeout.
"""


class CheckedConnection(Protocol):
    """The part of a `Connection` that the outage log uses."""

    url: str
    map: Map

    @property
    def nodes(self) -> list[RequestQueue]: ...

    def submit(
        self, space: str, request: CheckReady, on_result: Callable[[Any], Any], *, on: RequestQueue
    ) -> PendingRequest: ...


async def log_outages(connection: CheckedConnection) -> None:
    """Keep asking every node whether it is ready, until cancelled. An outage lasts while any node is not."""
    loop = asyncio.get_running_loop()
    while True:
        while not (check := await _find_failed_check(connection)):
            await asyncio.sleep(CHECK_S)
        began_at = loop.time()
        if check.refusal and check.refusal.code != "overloaded":
            log.warning("broker_without_store", url=check.request_queue.url)
        else:
            log.warning("broker_not_answering", url=check.request_queue.url)
        while await _find_failed_check(connection):
            await asyncio.sleep(CHECK_S)
        log.info("broker_available", url=connection.url, outage_s=round(loop.time() - began_at))


async def _find_failed_check(connection: CheckedConnection) -> PendingRequest | None:
    """Send each node a readiness check, and return one that failed, or None if every node is ready."""
    checks: dict[str, PendingRequest] = {}  # by the node's address; an answer removes its check
    for node in connection.nodes:
        checks[node.url] = connection.submit("", CheckReady(), partial(checks.pop, node.url), on=node)
    try:
        for _ in range(MAX_POLLS):
            await asyncio.sleep(CHECK_S)
            current_urls = connection.map.nodes or checks  # a node that has left the map is not an outage
            unanswered = [check for url, check in checks.items() if url in current_urls]
            if not unanswered:
                return None
            for check in unanswered:
                if check.refusal and check.refusal.code == "store_unavailable":
                    return check
        return unanswered[0]
    finally:
        for check in checks.values():
            check.request_queue.abandon(check)
