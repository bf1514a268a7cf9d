"""Removing what has had its time: receipts, and with `retain_days`, runs."""

import asyncio
from typing import TYPE_CHECKING

from runwire_actors.records.notices import Aged
from runwire_actors.rules.run.lifecycle import listing_time
from runwire_protocol.ids import parent_of
from runwire_protocol.topics import run_topic

if TYPE_CHECKING:
    from runwire_actors.runtime.runtime import Runtime

SWEEP_S = 600
RUNS_AT_ONCE = 100
_DAY_S = 24 * 3600


async def keep_sweeping(runtime: "Runtime") -> None:
    retain_s = runtime.limits.retain_days * _DAY_S
    while True:
        now = runtime.clock.now().wall
        await runtime.store.expire(now)
        if 0 < retain_s < now:
            await _delete_runs(runtime, before=now - retain_s)
        await asyncio.sleep(min(SWEEP_S, retain_s or SWEEP_S))


async def _delete_runs(runtime: "Runtime", before: float) -> None:
    """Each run decides for itself, because it may have been used since its row was read."""
    after = ""
    while rows := await runtime.store.listed(after, listing_time(before), limit=RUNS_AT_ONCE):
        after = rows[-1][1]
        runs = [(space, key.partition("/")[2]) for space, key in rows]
        roots = [(space, run_topic(run)) for space, run in runs if not parent_of(run)]
        await asyncio.gather(*(runtime.ask(*root, Aged(before)) for root in roots))
