"""The log of a worker's or a gateway's outages: one line when one begins, and one when it ends."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from runwire.transport.request_queue import PendingRequest
from runwire_protocol.commands import CheckReady
from runwire_protocol.logs import log

if TYPE_CHECKING:
    from runwire.transport.connection import Connection

CHECK_S = 0.5
"""The pause between two checks, and between two looks for a check's answer."""
LOOKS = 4
"""A node is out if this many looks find no answer. A blocked loop could outlast a timeout, but not these."""


async def log_outages(connection: "Connection") -> None:
    """Ask every node whether it is ready, until cancelled. An outage lasts while any of them is not."""
    while True:
        while not (check := await _failed_check(connection)):
            await asyncio.sleep(CHECK_S)
        began_at = connection.loop.time()
        if check.refusal and check.refusal.code != "overloaded":
            log.warning("broker_without_store", url=check.line.url)
        else:
            log.warning("broker_not_answering", url=check.line.url)
        while await _failed_check(connection):
            await asyncio.sleep(CHECK_S)
        log.info("broker_available", url=connection.url, outage_s=round(connection.loop.time() - began_at))


async def _failed_check(connection: "Connection") -> PendingRequest | None:
    """The request to a node that is not ready, if there is such a node."""
    checks: dict[str, PendingRequest] = {}
    for node in connection.nodes:
        checks[node.url] = connection.submit("", CheckReady(), partial(checks.pop, node.url), on=node)
    try:
        for _ in range(LOOKS):
            await asyncio.sleep(CHECK_S)
            in_map = connection.map.nodes or checks
            if not (unanswered := [check for url, check in checks.items() if url in in_map]):
                return None
            for check in unanswered:
                if check.refusal and check.refusal.code == "store_unavailable":
                    return check
        return unanswered[0]
    finally:
        for check in checks.values():
            connection.abandon(check)
