"""Server-sent events."""

from contextlib import closing, suppress

from msgspec.json import encode
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire import Position
from runwire_broker.gateway.http.outgoing import HttpWriter
from runwire_broker.gateway.request_context import Visit
from runwire_broker.gateway.routing import Routes
from runwire_broker.gateway.streaming.channels import Encoded
from runwire_broker.gateway.streaming.streams import Note, Stream
from runwire_protocol.commands import GetRefusedWrites
from runwire_protocol.topics import run_topic

route = Routes()


class EventStream(Response):
    """Its headers keep nginx, and middleware that compresses, from holding events back."""

    media_type = "text/event-stream"

    def __init__(self, headers: dict[str, str]) -> None:
        self.init_headers({"cache-control": "no-store, no-transform", "x-accel-buffering": "no", **headers})


class _Steps(EventStream):
    def __init__(self, visit: Visit, since: Position | None) -> None:
        super().__init__({})
        self._visit, self._since = visit, since

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = self._visit
        assert isinstance(send, HttpWriter)
        # ASGI servers raise OSError when the reader has gone.
        with suppress(OSError), closing(Stream(visit.backend, visit.identity)) as stream:
            stream.watch(run_topic(visit.run.id), self._since)  # first, while a refusal can have a status
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            if scope["method"] != "HEAD":
                await visit.while_connected(_pour(stream, send))
            await send({"type": "http.response.body"})


@route("GET", "/v1/runs/{run}/events")
async def follow_run(visit: Visit) -> EventStream:
    """A snapshot, then steps. It resumes from `Last-Event-ID`."""
    await visit.run._ask(GetRefusedWrites(visit.run.id))
    epoch, _, seq = visit.request.headers.get("last-event-id", "").partition(":")
    since = Position(epoch, int(seq)) if seq.isdecimal() and len(seq) < 20 else None
    return _Steps(visit, since)


async def _pour(stream: Stream, writer: HttpWriter) -> None:
    while stream.watches and not stream.has_expired:
        await writer.write([piece for item in await stream.next() for piece in _event(item)], more=True)


def _event(item: Encoded | Note) -> tuple[bytes, bytes, bytes]:
    if isinstance(item, Encoded):
        return f"id: {item.epoch}:{item.seq}\ndata: ".encode(), item.json, b"\n\n"
    return (
        f"event: {'ended' if item['type'] == 'error' else item['type']}\ndata: ".encode(),
        encode(item),
        b"\n\n",
    )
