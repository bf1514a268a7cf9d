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
from runwire_broker.gateway.auth.access import with_token
from runwire_broker.gateway.auth.hooks import hook_failed
from runwire_broker.gateway.auth.identity import Action, Identity
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.outgoing import SlicedWriter
from runwire_broker.gateway.http.parsing import parse_socket_message
from runwire_broker.gateway.http.socket_protocol import FRAGMENT, SEND_NOW
from runwire_broker.gateway.limits.quotas import Account
from runwire_broker.gateway.streaming.channels import EncodedStep
from runwire_broker.gateway.streaming.filtered import FilteredWatch
from runwire_broker.gateway.streaming.guest_feed import GuestFeed
from runwire_broker.gateway.streaming.streams import ControlMessage, ReaderStream, error_message
from runwire_protocol import wire
from runwire_protocol.errors import Failure
from runwire_protocol.ids import Id
from runwire_protocol.topics import FEED, Topic, kind_of, name_of

AUTH_S = 5
"""How long a new socket has to send its token."""
RENEWAL_S = 60
"""How long a socket stays open for a new token after its token has expired."""
RECHECK_WITHIN_S = 20
"""A socket is closed if authorizing all its topics again takes longer than this."""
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
        self._handshake = self._connection = HTTPConnection(scope)
        """`_connection` is the handshake with the latest token that was accepted."""
        self._deciding = asyncio.Lock()
        """Held while rights are decided, so that no watch begins under an identity that is being replaced."""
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
        deadline = time.time() + AUTH_S
        first = await self._receive_message(lambda: deadline)
        if not isinstance(first, AuthMessage):
            raise RunwireError("unauthorized", 'The first message must be {"type": "auth"}.')
        self._connection = with_token(self._handshake, first.token)
        identity = await backend.access.identify(self._connection)
        self._writer.space = identity.space
        with (
            backend.quotas.admit(Account(identity.space), self._connection.scope),
            closing(backend.open_stream(identity)) as stream,
        ):
            await self._send_ready(identity)
            await backend.race(
                self._handle_messages(stream), self._write_batches(stream), self._keep_checking(stream)
            )

    async def _write_batches(self, stream: ReaderStream) -> None:
        while True:
            await self._send_batch(await stream.next_batch(self._write_now))

    def _write_now(self, steps: list[EncodedStep]) -> bool:
        items = steps[0].json if len(steps) == 1 else b",".join([step.json for step in steps])
        return self._writer.write_now(b"[%b]" % items)

    async def _handle_messages(self, stream: ReaderStream) -> None:
        """Handle the caller's messages one by one. An error in one is reported, and the socket stays open."""
        while True:
            message = await self._receive_message(lambda: stream.identity.expires_at + RENEWAL_S)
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
                async with self._deciding:
                    stream.unwatch(topic)
                    await self._backend.access.authorize(stream.identity, _action_of(topic))
                    # Beats send `since` back until the first step, so it must be a value that can be encoded.
                    self._watch(stream, topic, since and wire.checked(since))
            case UnwatchMessage(topic):
                stream.unwatch(topic)
            case SyncMessage(topic, id):
                stream.sync(topic, id)
            case AuthMessage(token):
                connection = with_token(self._handshake, token)
                identity = await self._backend.access.identify(connection)
                if identity.space != stream.identity.space:
                    raise RunwireError("forbidden", "That token is for another space. Open a new socket.")
                async with self._deciding:
                    await self._go_on_as(identity, stream)
                    self._connection = connection
                await self._send_ready(identity)

    def _watch(self, stream: ReaderStream, topic: str, since: Position | None) -> None:
        """Start a watch that has been authorized, with only the runs that the caller may read."""
        access = self._backend.access
        if kind_of(topic) != "run" and access.may_hide_runs(stream.identity):
            stream.unwatch(topic)
            readable = lambda runs: access.readable(stream.identity, runs)  # noqa: E731
            stream.watches[topic] = (
                GuestFeed(stream, readable) if topic == FEED else FilteredWatch(stream, topic, readable)
            )
        else:
            stream.watch(topic, since)

    async def _keep_checking(self, stream: ReaderStream) -> None:
        """Identify the caller and authorize its topics again and again. A failure closes the socket."""
        access = self._backend.access
        while True:
            await access.wait_for_recheck()
            try:
                async with asyncio.timeout(RECHECK_WITHIN_S), self._deciding:
                    identity = await access.identify_again(self._connection, stream.identity)
                    await self._go_on_as(identity, stream)
            except TimeoutError:
                raise hook_failed("authorize", "It is too slow for all of a WebSocket's topics.") from None

    async def _go_on_as(self, identity: Identity, stream: ReaderStream) -> None:
        """Put a stream under an identity that may have other rights, and end the watches that it lacks."""
        access = self._backend.access
        watches = list(stream.watches.values())
        refusals = await access.refusals(identity, [_action_of(watch.topic) for watch in watches])
        stream.renew(identity)
        for watch, refusal in zip(watches, refusals, strict=True):
            if stream.watches.get(watch.topic) is not watch:
                continue
            if refusal:
                stream.end_watch(watch.topic, refusal)
            elif isinstance(watch, FilteredWatch):
                watch.decide_again()
            elif kind_of(watch.topic) != "run" and access.may_hide_runs(identity):
                self._watch(stream, watch.topic, None)

    async def _send_ready(self, identity: Identity) -> None:
        """Tell the caller that its token was accepted, with the token's space and expiry, and the time."""
        expires_at = identity.expires_at if math.isfinite(identity.expires_at) else None
        now = self._backend.connection.now()
        await self._send_batch(
            [{"type": "ready", "now": now, "space": identity.space, "expires_at": expires_at}]
        )

    async def _receive_message(self, deadline: Callable[[], float]) -> SocketMessage | Failure:
        """Return the caller's next message, or why it cannot be parsed.

        Raise `unauthorized` if none comes by `deadline()`, which is until when the socket may lack a valid
        token. The `identify` hook can put that off.
        """
        frame = None
        while not frame:
            left_s = deadline() - time.time()
            if left_s <= 0:
                raise RunwireError("unauthorized", "No valid token came in time.")
            with suppress(TimeoutError):
                async with asyncio.timeout(left_s if math.isfinite(left_s) else None):
                    frame = await self._receive()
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


def _action_of(topic: str) -> Action:
    if kind_of(topic) == "run":
        return Action("read", name_of(topic))
    return Action("read", None, {"workspace": name_of(topic)} if name_of(topic) else {})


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
