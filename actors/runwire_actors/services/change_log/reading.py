"""Answering the readers of the change log, from the store and beside the actors."""

import asyncio
from contextlib import suppress
from itertools import islice

from runwire_actors.records import keys
from runwire_actors.records.changes import entries_in
from runwire_actors.services.change_log.consumer import Consumer, LogRead
from runwire_actors.services.change_log.registry import ConsumerRegistry
from runwire_actors.services.ports import TopicPorts
from runwire_protocol.admin_commands import AckChanges, ChangeBatch, ReadChanges, StopReading
from runwire_protocol.changes import LogEntry
from runwire_protocol.errors import RunwireError
from runwire_protocol.ids import new_id

WAIT_S = 0.5
"""How long a read waits for an entry. A client sends a request again that has had no reply for a second."""

SPACES_PER_BATCH = 64
RECORDS_PER_BATCH = 512


class LogReading:
    """Handles the requests of readers. Each reply waits until the cursors that it changed are on disk."""

    def __init__(self, ports: TopicPorts, registry: ConsumerRegistry) -> None:
        self._ports = ports
        self._registry = registry

    async def read(self, request: ReadChanges) -> ChangeBatch:
        consumer = await self._registry.find(request.consumer)
        if consumer is None:
            raise RunwireError("not_found", "That consumer was forgotten, or the store was restored.")
        up, lease_s = self._ports.clock.up(), self._ports.limits.lease_s
        mark = new_id()
        consumer.drop_readers([id for id, reader in consumer.readers.items() if reader.expires_at <= up])
        continues = consumer.renew(request.reader, request.after, mark, up + lease_s)
        entries = []
        if not request.only_renew:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(WAIT_S, lease_s / 4)):
                    while not any(consumer.due_to(request)):
                        consumer.has_news.clear()
                        await consumer.has_news.wait()
            entries = await self._next_entries(consumer, request, mark)
        await self._ports.journal.latest.wait()
        return ChangeBatch(tuple(entries), mark, continues, lease_s)

    async def _next_entries(self, consumer: Consumer, request: ReadChanges, mark: str) -> list[LogEntry]:
        due = [
            (space, consumer.backlogs[space]) for space in islice(consumer.due_to(request), SPACES_PER_BATCH)
        ]
        limit = RECORDS_PER_BATCH // (SPACES_PER_BATCH if request.paced else len(due) or 1)
        reads = await asyncio.gather(*(self._scan(space, each.sent, each.last, limit) for space, each in due))
        reader = consumer.readers.get(request.reader)
        if reader is None or reader.mark != mark:  # it has left, or has sent a newer request
            return []
        return [entry for read in reads for entry in consumer.give(request, read)]

    async def _scan(self, space: str, after: int, through: int, limit: int) -> LogRead:
        bounds = keys.logged(after + 1), keys.logged(through)
        records = await self._ports.store.long_reads.scan(space, keys.CHANGES, *bounds, limit=limit)
        entries = [entry for key, value in records for entry in entries_in(space, key, value)]
        return LogRead(space, after, through, entries)

    async def ack(self, space: str, request: AckChanges) -> None:
        if consumer := await self._registry.find(request.consumer):
            consumer.ack(request.reader, space, request.position)
        await self._ports.journal.latest.wait()

    async def stop(self, request: StopReading) -> None:
        if consumer := await self._registry.find(request.consumer):
            consumer.drop_readers([request.reader])
        await self._ports.journal.latest.wait()
