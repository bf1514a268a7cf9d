"""Deleting what has expired: old receipts, and with the setting `retain_days`, runs that have gone unused."""

import asyncio

from runwire_actors.records import keys
from runwire_actors.records.signals import RetentionDue
from runwire_actors.services.envelope import ask
from runwire_actors.services.ports import TopicPorts
from runwire_protocol.ids import parent_of
from runwire_protocol.limits import DAY_S
from runwire_protocol.topics import run_topic

SWEEP_S = 600
RUNS_AT_ONCE = 100


async def keep_sweeping(ports: TopicPorts) -> None:
    retain_s = ports.limits.retain_days * DAY_S
    while True:
        now = ports.clock.now().wall
        await ports.store.expire(now)
        if 0 < retain_s < now:
            await delete_unused_runs(ports, before=now - retain_s)
        await asyncio.sleep(min(SWEEP_S, retain_s or SWEEP_S))


async def delete_unused_runs(ports: TopicPorts, before: float) -> None:
    """Tell each root run that last changed before this Unix time to delete itself.

    The run checks the time again, because it may have been used since its row was read.
    """
    after, end = "", keys.listing_time(before)
    while rows := await ports.store.oldest(keys.LISTING, after, end, limit=RUNS_AT_ONCE):
        after = rows[-1][1]
        runs = [(space, keys.run_in_listing(key)) for space, key in rows]
        roots = [(space, run_topic(run)) for space, run in runs if not parent_of(run)]
        await asyncio.gather(
            *(ask(ports.deliver, space, topic, RetentionDue(before)) for space, topic in roots)
        )
