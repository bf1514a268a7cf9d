"""The route that streams one run's steps as server-sent events."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec.json import encode

from runwire import Position, RunwireError
from runwire.internal import request
from runwire_broker.gateway.http.outgoing import HttpWriter
from runwire_broker.gateway.http.sse import EventStream, event_with
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RouteTable
from runwire_broker.gateway.streaming.channels import EncodedStep
from runwire_broker.gateway.streaming.streams import ControlMessage
from runwire_protocol.commands import CheckRunExists
from runwire_protocol.topics import run_topic

route = RouteTable()


@route("GET", "/v1/runs/{run}/events", "read")
async def follow_run(context: RequestContext) -> EventStream:
    """Stream a snapshot and then each step, or resume from `Last-Event-ID`."""
    run = context.run
    await request(run, CheckRunExists(run.id))  # an unknown run gets a 404, which ends a browser's retries
    epoch, _, seq = context.request.headers.get("last-event-id", "").partition(":")
    since = Position(epoch, int(seq)) if seq.isdecimal() and len(seq) < 20 else None
    return _StepEvents(context, run_topic(run.id), since)


class _StepEvents(EventStream):
    """A response with one topic's steps. It ends when the topic fails or the caller loses its rights."""

    def __init__(self, context: RequestContext, topic: str, since: Position | None) -> None:
        super().__init__({})
        self._context = context
        self._topic = topic
        self._since = since

    @contextmanager
    def open(self) -> Iterator[None]:
        self._stream = self._context.backend.open_stream(self._context.identity)
        with closing(self._stream):
            self._stream.watch(self._topic, self._since)
            yield

    async def write_events(self, writer: HttpWriter) -> bytes:
        await self._context.while_connected(self._write_batches(writer), self._end_when_refused())
        return b""

    async def _end_when_refused(self) -> None:
        """End the watch once the caller is refused. The writer finishes its event, and then says why."""
        try:
            await self._context.keep_checking(self._stream.renew)
        except RunwireError as error:
            self._stream.end_watch(self._topic, error)
        await asyncio.Future()

    async def _write_batches(self, writer: HttpWriter) -> None:
        def write_now(steps: list[EncodedStep]) -> bool:
            return writer.write_now(b"".join(_as_events(steps)))

        stream = self._stream
        while (stream.watches or stream.endings) and not stream.has_expired:
            await writer.write(_as_events(await stream.next_batch(write_now)), more=True)


def _as_events(batch: Sequence[EncodedStep | ControlMessage]) -> list[bytes]:
    """Frame a batch as events. A step's position is its id, and a control message's type is its name."""
    segments: list[bytes] = []
    for item in batch:
        if isinstance(item, EncodedStep):
            segments += event_with(f"id: {item.epoch}:{item.seq}", item.json)
        else:
            name = "ended" if item["type"] == "error" else item["type"]
            segments += event_with(f"event: {name}", encode(item))
    return segments
