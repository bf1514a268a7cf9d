"""One WebSocket for any number of runs, workspaces and the status feed."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from msgspec import Struct
from msgspec.json import encode
from starlette.types import Receive, Scope, Send

from runwire import Position, RunwireError
from runwire_broker.gateway.auth.tokens import Identity
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.outgoing import Writer
from runwire_broker.gateway.http.parsing import parse
from runwire_broker.gateway.http.socket_protocol import FRAGMENT
from runwire_broker.gateway.streaming.channels import Encoded
from runwire_broker.gateway.streaming.streams import Note, Stream, error_note
from runwire_protocol import wire
from runwire_protocol.errors import Failure
from runwire_protocol.events import snake_case
from runwire_protocol.ids import Id
from runwire_protocol.topics import Topic

AUTH_S = 5
RENEWAL_S = 60
"""How long a socket stays open after its token has expired."""
PACE_S = 0.1
GOING_AWAY, POLICY_VIOLATION = 1001, 1008


class Said(Struct, frozen=True, tag=snake_case):
    pass


class Auth(Said, frozen=True):
    token: str | None = None


class Watch(Said, frozen=True):
    topic: Topic
    since: Position | None = None


class Unwatch(Said, frozen=True):
    topic: Topic


class Sync(Said, frozen=True):
    topic: Topic
    id: int | Id


class SocketEndpoint:
    """Plain ASGI, because Starlette's wrapper would be paid for with every step and reader."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await Socket(scope, receive, send).serve()


class Socket:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._backend: Backend = scope["runwire"]
        self._scope, self._receive, self._send = scope, receive, send
        self._writer = Writer(self._backend.outgoing, "", _text_sender(scope, send))

    async def serve(self) -> None:
        with suppress(OSError):  # what ASGI servers raise when the other side has gone
            await self._receive()
            await self._send({"type": "websocket.accept"})
            try:
                await self._converse()
                await self._send({"type": "websocket.close", "code": GOING_AWAY})
            except RunwireError as error:
                await self._tell([error_note(None, error)])
                await self._send({"type": "websocket.close", "code": POLICY_VIOLATION})

    async def _converse(self) -> None:
        backend, first = self._backend, await self._hear(AUTH_S)
        if not isinstance(first, Auth):
            raise RunwireError("unauthorized", 'The first message must be {"type": "auth"}.')
        identity = await backend.verifier.identify(first.token)
        self._writer.space = identity.space
        with backend.quotas.admit(identity.space, self._scope), closing(Stream(backend, identity)) as stream:
            await self._greet(identity)
            await backend.race(self._read(stream), self._write(stream))

    async def _write(self, stream: Stream) -> None:
        while True:
            await self._tell(await stream.next())

    async def _read(self, stream: Stream) -> None:
        while True:
            message = await self._hear(stream.identity.expires_at + RENEWAL_S - time.time())
            while not self._backend.quotas.has_room(stream.identity.space):
                await asyncio.sleep(PACE_S)  # a reconnect watches many topics at once: slow it, don't refuse
            try:
                await self._obey(stream, message)
            except RunwireError as error:
                await self._tell([error_note(getattr(message, "topic", None), error)])

    async def _obey(self, stream: Stream, message: Said | Failure) -> None:
        match message:
            case Failure():
                raise message.exception()
            case Watch(topic, since):
                stream.watch(topic, since and wire.checked(since))  # a beat may have to encode it
            case Unwatch(topic):
                stream.unwatch(topic)
            case Sync(topic, id):
                stream.sync(topic, id)
            case Auth(token):
                identity = await self._backend.verifier.identify(token)
                if identity.space != stream.identity.space:
                    raise RunwireError("forbidden", "That token is for another space. Open a new socket.")
                await self._greet(identity)
                stream.renew(identity)

    async def _greet(self, identity: Identity) -> None:
        expires_at = identity.expires_at if math.isfinite(identity.expires_at) else None
        now = self._backend.client.now()
        await self._tell([{"type": "ready", "now": now, "space": identity.space, "expires_at": expires_at}])

    async def _hear(self, within_s: float) -> Said | Failure:
        """The next message, or what is wrong with it."""
        try:
            async with asyncio.timeout(within_s if math.isfinite(within_s) else None):
                frame = await self._receive()
        except TimeoutError:
            raise RunwireError("unauthorized", "No valid token came in time.") from None
        if frame["type"] == "websocket.disconnect":
            raise ConnectionResetError
        try:
            said: Said = parse(frame.get("text") or frame.get("bytes") or "", Auth | Watch | Unwatch | Sync)
        except RunwireError as error:
            return Failure.of(error)
        return said

    async def _tell(self, items: list[Encoded | Note]) -> None:
        pieces = [
            piece
            for item in items
            for piece in (b",", item.json if isinstance(item, Encoded) else encode(item))
        ]
        await self._writer.write([b"[", *pieces[1:], b"]"], more=False)


def _text_sender(scope: Scope, send: Send) -> Callable[[bytes, bool], Awaitable[None]]:
    """Sends a fragment of a text message. Under a server that cannot, it gathers them."""
    if FRAGMENT in (scope.get("extensions") or ()):
        return lambda data, more: send({"type": FRAGMENT, "bytes": data, "more": more})
    gathered = bytearray()

    async def gather(data: bytes, more: bool) -> None:
        gathered.extend(data)
        if not more:
            text = gathered.decode()
            gathered.clear()
            await send({"type": "websocket.send", "text": text})

    return gather
