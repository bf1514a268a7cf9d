"""The WebSocket, on which one connection watches any number of runs, workspaces and the status feed.

The caller sends `auth` first, and then `watch`, `unwatch`, `sync`, or `auth` again with a renewed token. Each
message from the gateway is a JSON array of steps and control messages.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from msgspec import Struct
from msgspec.json import encode
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from runwire import Position, RunwireError
from runwire_broker.gateway.auth.access import Action
from runwire_broker.gateway.auth.tokens import Identity
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.outgoing import SlicedWriter
from runwire_broker.gateway.http.parsing import parse_socket_message
from runwire_broker.gateway.http.socket_protocol import FRAGMENT, SEND_NOW
from runwire_broker.gateway.limits.quotas import Account
from runwire_broker.gateway.streaming.channels import EncodedStep
from runwire_broker.gateway.streaming.streams import ControlMessage, ReaderStream, error_message
from runwire_protocol import wire
from runwire_protocol.errors import Failure
from runwire_protocol.ids import Id
from runwire_protocol.topics import Topic, kind_of, name_of

AUTH_S = 5
"""How long a new socket has to send its token."""
RENEWAL_S = 60
"""How long a socket stays open for a new token after its token has expired."""
PACE_S = 0.1
"""How long a socket's message waits before it is tried again, when its space is at `requests_per_s`."""
GOING_AWAY = 1001
POLICY_VIOLATION = 1008


class SocketMessage(Struct, frozen=True):
    """The base of the messages that a WebSocket's caller sends."""


class AuthMessage(SocketMessage, frozen=True, tag="auth"):
    """Gives the socket its first token, or a renewed one for the same space."""

    token: str | None = None


class WatchMessage(SocketMessage, frozen=True, tag="watch"):
    """Starts watching a topic: from the position `since`, or else from a snapshot."""

    topic: Topic
    since: Position | None = None


class UnwatchMessage(SocketMessage, frozen=True, tag="unwatch"):
    """Stops watching a topic."""

    topic: Topic


class SyncMessage(SocketMessage, frozen=True, tag="sync"):
    """Asks to be sent `synced` with this `id`, after every step that the broker has of the topic now."""

    topic: Topic
    id: int | Id


class SocketEndpoint:
    """The ASGI app of the WebSocket. It avoids Starlette's wrapper, which would cost time for each step."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await SocketSession(scope, receive, send).serve()


class SocketSession:
    """One WebSocket connection, from its acceptance to its close."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._backend: Backend = scope["runwire"]
        self._connection = HTTPConnection(scope)
        self._receive = receive
        self._send = send
        self._writer = SlicedWriter(self._backend.outgoing, "", _text_sender(scope, send))
        self._writer.send_now = (scope.get("extensions") or {}).get(SEND_NOW, {}).get("send")

    async def serve(self) -> None:
        with suppress(OSError):  # what ASGI servers raise when the other side has gone
            await self._receive()
            await self._send({"type": "websocket.accept"})
            try:
                await self._authenticate_and_stream()
                await self._send({"type": "websocket.close", "code": GOING_AWAY})
            except RunwireError as error:
                await self._send_batch([error_message(None, error)])
                await self._send({"type": "websocket.close", "code": POLICY_VIOLATION})

    async def _authenticate_and_stream(self) -> None:
        """Wait for a token, and then handle messages and send steps until either side ends."""
        backend = self._backend
        first = await self._receive_message(AUTH_S)
        if not isinstance(first, AuthMessage):
            raise RunwireError("unauthorized", 'The first message must be {"type": "auth"}.')
        identity = await backend.access.identify(self._connection, first.token)
        self._writer.space = identity.space
        with (
            backend.quotas.admit(Account(identity.space), self._connection.scope),
            closing(backend.open_stream(identity)) as stream,
        ):
            await self._send_ready(identity)
            await backend.race(self._handle_messages(stream), self._write_batches(stream))

    async def _write_batches(self, stream: ReaderStream) -> None:
        while True:
            await self._send_batch(await stream.next_batch(self._write_now))

    def _write_now(self, steps: list[EncodedStep]) -> bool:
        items = steps[0].json if len(steps) == 1 else b",".join([step.json for step in steps])
        return self._writer.write_now(b"[%b]" % items)

    async def _handle_messages(self, stream: ReaderStream) -> None:
        """Handle the caller's messages one by one. An error in one is reported, and the socket stays open."""
        while True:
            message = await self._receive_message(stream.identity.expires_at + RENEWAL_S - time.time())
            while not self._backend.quotas.count_request(Account(stream.identity.space)):
                await asyncio.sleep(PACE_S)  # slowed, not refused: a reconnect watches many topics at once
            try:
                await self._handle(stream, message)
            except RunwireError as error:
                await self._send_batch([error_message(getattr(message, "topic", None), error)])

    async def _handle(self, stream: ReaderStream, message: SocketMessage | Failure) -> None:
        match message:
            case Failure():
                raise message.exception()
            case WatchMessage(topic, since):
                await self._authorize_watch(stream.identity, topic)
                # Beats send `since` back until the first step, so it must be a value that can be encoded.
                stream.watch(topic, since and wire.checked(since))
            case UnwatchMessage(topic):
                stream.unwatch(topic)
            case SyncMessage(topic, id):
                stream.sync(topic, id)
            case AuthMessage(token):
                identity = await self._backend.access.identify(self._connection, token)
                if identity.space != stream.identity.space:
                    raise RunwireError("forbidden", "That token is for another space. Open a new socket.")
                for topic in list(stream.watches):  # the new token may have fewer rights
                    await self._authorize_watch(identity, topic)
                await self._send_ready(identity)
                stream.renew(identity)

    async def _authorize_watch(self, identity: Identity, topic: str) -> None:
        action = Action("read", name_of(topic) if kind_of(topic) == "run" else None)
        await self._backend.access.authorize(
            identity, action, self._backend.connection.client(identity.space)
        )

    async def _send_ready(self, identity: Identity) -> None:
        """Tell the caller that its token was accepted, with the token's space and expiry, and the time."""
        expires_at = identity.expires_at if math.isfinite(identity.expires_at) else None
        now = self._backend.connection.now()
        await self._send_batch(
            [{"type": "ready", "now": now, "space": identity.space, "expires_at": expires_at}]
        )

    async def _receive_message(self, within_s: float) -> SocketMessage | Failure:
        """Return the caller's next message, or why it cannot be parsed.

        Raise `unauthorized` if none comes within `within_s`, which is how long the socket may lack a valid
        token.
        """
        try:
            async with asyncio.timeout(within_s if math.isfinite(within_s) else None):
                frame = await self._receive()
        except TimeoutError:
            raise RunwireError("unauthorized", "No valid token came in time.") from None
        if frame["type"] == "websocket.disconnect":
            raise ConnectionResetError
        try:
            message: SocketMessage = parse_socket_message(
                frame.get("text") or frame.get("bytes") or "",
                AuthMessage | WatchMessage | UnwatchMessage | SyncMessage,
            )
        except RunwireError as error:
            return Failure.of(error)
        return message

    async def _send_batch(self, items: list[EncodedStep | ControlMessage]) -> None:
        """Send steps and control messages as one JSON array."""
        segments = [
            segment
            for item in items
            for segment in (b",", item.json if isinstance(item, EncodedStep) else encode(item))
        ]
        await self._writer.write([b"[", *segments[1:], b"]"], more=False)


def _text_sender(scope: Scope, send: Send) -> Callable[[bytes, bool], Awaitable[None]]:
    """Return a function that sends one fragment of a text message.

    Under a server that cannot send fragments, the function gathers them and sends the whole message.
    """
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
