"""Erasing the entries that are older than `log_days`, and noting which consumers have missed them."""

import asyncio

from runwire_actors.records import keys
from runwire_actors.records.changes import POSITIONS_PER_S
from runwire_actors.records.store import Erase, StoreError
from runwire_actors.services.change_log.registry import ConsumerRegistry
from runwire_actors.services.ports import TopicPorts
from runwire_protocol.limits import DAY_S
from runwire_protocol.logs import log

SWEEP_S = 60
SHORTEST_SWEEP_S = 0.1
RECORDS_PER_COMMIT = 500


async def keep_expiring(ports: TopicPorts, registry: ConsumerRegistry) -> None:
    """Expire entries until cancelled. Each sweep also learns of consumers that were added on other nodes."""
    kept_s = ports.limits.log_days * DAY_S
    while True:
        try:
            await sweep(ports, registry, before=ports.clock.now().wall - kept_s)
        except StoreError as error:  # only a read has failed, so the runs need not be dropped
            log.error("read_failed", cause=str(error))
        await asyncio.sleep(min(SWEEP_S, max(kept_s, SHORTEST_SWEEP_S)) if kept_s else SWEEP_S)


async def sweep(ports: TopicPorts, registry: ConsumerRegistry, before: float) -> None:
    await registry.refresh()
    end = keys.logged(max(0, int(before * POSITIONS_PER_S)))
    while rows := await ports.store.oldest(keys.CHANGES, "", end, limit=RECORDS_PER_COMMIT):
        await ports.journal.latest.wait()  # the consumers hear of an entry only once its commit has returned
        await asyncio.gather(*(_expire(ports, registry, *last) for last in dict(rows).items()))
        await ports.journal.latest.wait()


async def _expire(ports: TopicPorts, registry: ConsumerRegistry, space: str, key: str) -> None:
    """Erase a space's entries through a key. With its last entry go the cursors that are not behind."""
    later = await ports.store.long_reads.scan(space, keys.CHANGES, keys.just_after(key), keys.END, limit=1)
    cursors = [] if later else [Erase.under(keys.CURSORS, "")]
    ports.journal.write(space, [Erase(keys.CHANGES, "", key), *cursors])
    for consumer in registry.consumers.values():
        consumer.note_expired(space, keys.number_in(key))
