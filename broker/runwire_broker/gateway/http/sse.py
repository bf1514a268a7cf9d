"""Serving server-sent events (SSE): the response, and how an event is framed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

from msgspec.json import encode
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire_broker.gateway.http.connections import chunk_sender
from runwire_broker.gateway.http.outgoing import HttpWriter

DATA_START = b"data: "
EVENT_END = b"\n\n"
_DATA_EVENT = DATA_START + b"%b" + EVENT_END
_HEADERS = {"cache-control": "no-store, no-transform", "x-accel-buffering": "no"}
"""Headers that keep nginx, and middleware that compresses, from holding events back."""


class EventStream(Response, ABC):
    """A response of server-sent events. A subclass says what the stream holds open, and writes the events."""

    media_type = "text/event-stream"

    def __init__(self, headers: dict[str, str]) -> None:
        self.init_headers({**_HEADERS, **headers})

    @abstractmethod
    def open(self) -> AbstractContextManager[object]:
        """Take what the stream holds while it lasts. No header has been sent, so this can still refuse."""

    @abstractmethod
    async def write_events(self, writer: HttpWriter) -> bytes:
        """Write events until the stream is over, and return the bytes with which the response ends."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert isinstance(send, HttpWriter)
        # ASGI servers raise OSError when the reader has gone.
        with suppress(OSError), self.open():
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            send.send_now = chunk_sender(scope)
            last = b"" if scope["method"] == "HEAD" else await self.write_events(send)
            await send({"type": "http.response.body", "body": last})


def event_with(field: str, json: bytes) -> tuple[bytes, bytes, bytes]:
    """Frame an event that has one more line, such as `id: 1`. Its JSON is not copied, so readers share it."""
    return f"{field}\ndata: ".encode(), json, EVENT_END


def data_events(values: Iterable[Any]) -> bytes:
    """Encode each value as an event that has only data."""
    return b"".join([_DATA_EVENT % encode(value) for value in values])
