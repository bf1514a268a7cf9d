"""Answering the requests that span all spaces. They go to no actor, and one that fails fails alone."""

from collections.abc import Awaitable
from typing import assert_never

from runwire_actors.services import spaces
from runwire_actors.services.change_log.reading import LogReading
from runwire_actors.services.change_log.registry import ConsumerRegistry
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.long_reads import LongReads, failure_of
from runwire_actors.services.ports import TopicPorts
from runwire_protocol import admin_commands as a


class AdminRequests:
    """Passes each request of `admin_commands` to the service that answers it."""

    def __init__(self, ports: TopicPorts, long_reads: LongReads, consumers: ConsumerRegistry) -> None:
        self._store = ports.store
        self._long_reads = long_reads
        self._consumers = consumers
        self._reading = LogReading(ports, consumers)

    async def answer(self, space: str, envelope: Envelope) -> None:
        assert envelope.reply
        try:
            envelope.reply(await self._work_for(space, envelope.message))
        except Exception as error:
            envelope.reply(failure_of(error))

    def _work_for(self, space: str, request: a.AdminRequest) -> Awaitable[object]:
        match request:
            case a.AddConsumer():
                return self._consumers.add(request)
            case a.ForgetConsumer():
                return self._consumers.forget(request)
            case a.ReadChanges():
                return self._reading.read(request)
            case a.AckChanges():
                return self._reading.ack(space, request)
            case a.StopReading():
                return self._reading.stop(request)
            case a.ListSpaces():
                return spaces.list_spaces(self._store, request)
            case a.MeasureSpace():
                return spaces.measure_space(self._store, self._long_reads, space)
            case _:
                assert_never(request)
