"""The request queue: the requests that are on their way to one node, each sent again until it is answered.

A frame can be lost whenever a connection breaks or a broker restarts, and ZeroMQ does not say so. So the
queue keeps each request until a reply with its number arrives, and sends it again when the reply is overdue.
Repeating is safe, because a read changes nothing and the broker carries out a command once for each id.

A request first *waits* for room in a flow window (see `flow_control.py`). Once *admitted*, it is *unsent*
until the socket takes it, in one frame with the others of that pass of the event loop. The reply then
finishes it, with two exceptions. A temporary refusal, such as `moved`, leaves it to be sent again. And a read
whose reply is too large is *deferred*: it waits again, as a download. If the caller gives up on a request
that has been sent, the request is *abandoned*: it is not sent again, but it keeps its room until its reply
arrives or is overdue.
"""

import asyncio
import math
from collections.abc import Callable, Container, Hashable
from typing import Any

import msgspec
from msgspec.structs import replace

from runwire.config.data_folder import DataFolder
from runwire.config.keys import Keys
from runwire.transport.flow_control import SMALL_BYTES, FlowWindow, FlowWindows
from runwire.transport.folder_sockets import FolderSockets
from runwire.transport.node_sockets import NodeSockets
from runwire_protocol import wire
from runwire_protocol.commands import Command, GetHeads, GetMap, Query, Request, ResolveTab, Sync
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.limits import KIB
from runwire_protocol.logs import log
from runwire_protocol.worker_commands import Claim, Heartbeat, Push

RESEND_S = 1.0
"""How long a small request waits for its reply before it is sent again."""
BATCH_BYTES = 256 * KIB
"""Requests share a frame up to this size. A larger request has a frame to itself."""
MAX_REMEMBERED_SIZES = 1024
"""How many large replies' sizes are remembered, so that the next such read is a download from the start."""
_SLOW_NETWORK_BYTES_PER_S = 10_000_000
"""The speed that is assumed when an upload or a download is given extra time for its reply."""
_UNSOLICITED = 0
"""The number of a reply that answers no request: a push, or the refusal of a whole frame."""
_REPLIES = list[wire.Reply]
_URGENT = {Heartbeat, GetHeads, GetMap}
"""The kinds of request that bypass flow control."""
_READS = (Query, ResolveTab, Claim)
"""The kinds of request whose reply may be large. Each is harmless to repeat."""


class PendingRequest:
    """One request that has not been answered yet. `on_result` gets its result, or a `RunwireError`."""

    request_queue: "RequestQueue"
    """The queue that holds the request. It changes when the request's space moves to another node."""

    def __init__(
        self,
        wire_request: wire.WireRequest,
        space: str | None,
        request: Request[Any],
        on_result: Callable[[Any], None],
    ) -> None:
        self.number = wire_request.number
        """The number that the reply will carry."""
        self.data = wire.pack(wire_request)
        """The request, encoded for the wire."""
        self.kind = type(request)
        self.on_result = on_result
        self.space = space
        """The space that the request follows from node to node, or None if it must stay with one node."""
        self.resend_at = 0.0
        """When the reply is overdue, by the event loop's clock. It is 0 until the request has been sent."""
        self.window: FlowWindow[PendingRequest] | None = None
        """The flow window that has admitted the request, or in which it waits. An urgent one has none."""
        self.place = self.number
        """The request's rank among the waiting requests of its space. The lowest is admitted first."""
        self.max_reply_bytes = 0
        """The largest reply that the broker may send to a read. It is 0 for other requests."""
        self.subject: Hashable = None
        """What a read asks about. Replies about one subject tend to be of one size, so that is remembered.

        A `Sync` that only catches up has no subject, since the size of its reply predicts nothing.
        """
        if isinstance(request, _READS) and self.kind not in _URGENT:
            self.allow_reply(SMALL_BYTES)
            only_catches_up = isinstance(request, Sync) and request.since
            if not only_catches_up:
                self.subject = (space, self.kind, request.address)
        self.on_deferred: Callable[[], None] | None = None
        """Called when the broker has served the request, but the reply must wait its turn as a download."""
        self.waits_for_store = not issubclass(self.kind, Command)
        """Whether the request is sent again while the store is away. A user's command fails at once."""
        self.refusal: Failure | None = None
        """The latest temporary refusal: `moved`, `overloaded` or `store_unavailable`."""
        self.fails_if_key_refused = False
        """Whether the request fails at once if the broker refuses our key pair.

        It is set for callers with a timeout, except a gateway. Other requests wait until the key is accepted.
        """

    @property
    def is_unserved(self) -> bool:
        """Whether the request has been sent, and refused because no node or no store could serve it."""
        return bool(self.resend_at and self.refusal and self.refusal.code != "overloaded")

    def allow_reply(self, max_reply_bytes: int) -> None:
        """Encode the request again, with a new limit on the size of its reply."""
        self.max_reply_bytes = max_reply_bytes
        wire_request = wire.decoder(wire.WireRequest).decode(self.data)
        self.data = wire.pack(replace(wire_request, max_reply_bytes=max_reply_bytes))


class RequestQueue:
    """The sockets to one node, and every request to that node that has not been answered yet.

    `access` is the key pair for `url`, or else a data folder, which gives both the address and the key pair.
    `on_push` gets what the node sends unasked. The downloads of `paused_spaces` are held back.
    """

    def __init__(
        self,
        url: str,
        access: Keys | DataFolder,
        on_push: Callable[[Push], None],
        paused_spaces: Container[str],
    ) -> None:
        self.url = url
        self._on_push = on_push
        self._loop = asyncio.get_running_loop()
        self.heard_at = -math.inf
        """When the node last sent any reply other than `moved`."""
        self.advanced_at = -math.inf
        """When a reply last made room for a waiting request. `Connection.timeout` counts that as progress."""
        callbacks = self._on_frame, self.flush, self._on_handshake_refused
        self.sockets = (
            FolderSockets(access, *callbacks)
            if isinstance(access, DataFolder)
            else NodeSockets(url, access, *callbacks)
        )
        self._refused_handshakes = 0
        """How many handshakes the node has refused since its last frame."""
        self._windows: FlowWindows[PendingRequest] = FlowWindows(paused_spaces)
        self._large_reply_bytes: dict[Hashable, int] = {}
        """The size to expect for each subject whose replies were large, the least recently read first."""
        self._admitted: dict[int, PendingRequest] = {}
        """The requests that flow control has let through and whose callers still wait, by number."""
        self._unsent: dict[int, PendingRequest] = {}
        """The admitted requests that the socket has yet to take."""
        self._abandoned: dict[int, PendingRequest] = {}
        """The sent requests whose callers gave up. Their bytes are on the way, so they keep their room."""
        self._flush_scheduled = False
        self._closed = False

    @property
    def pending_requests(self) -> list[PendingRequest]:
        """Every request whose caller still wants the reply, whether it is admitted or waits for room."""
        waiting = [pending for window in self._windows for pending in window.waiting]
        return [*self._admitted.values(), *waiting]

    def close(self) -> None:
        self._closed = True
        self.sockets.close()

    def add(self, pending: PendingRequest) -> None:
        """Take a request, and send it as soon as its flow window has room."""
        pending.request_queue = self
        pending.resend_at = 0.0
        expected_bytes = self._large_reply_bytes.get(pending.subject, 0)
        if expected_bytes > pending.max_reply_bytes:
            pending.allow_reply(_with_slack(expected_bytes))
        pending.window = None if pending.kind in _URGENT else self._windows.window_for(pending)
        if not pending.window or pending.window.add(pending):
            self._send_soon(pending)

    def remove(self, pending: PendingRequest) -> bool:
        """Take a request out of the queue, and return whether that made room for a waiting request."""
        for requests in (self._admitted, self._unsent, self._abandoned):
            requests.pop(pending.number, None)
        window = pending.window
        if not window:
            return False
        pending.window = None
        window.remove(pending)
        return self._admit_waiting(window)

    def abandon(self, pending: PendingRequest) -> None:
        """Stop sending a request whose caller has given up. If a reply may still come, it keeps its room."""
        reply_may_come = pending.resend_at and not pending.refusal and pending.number not in self._unsent
        if pending.window and reply_may_come:
            self._admitted.pop(pending.number, None)
            self._abandoned[pending.number] = pending
        else:
            self.remove(pending)

    def fail(self, pending: PendingRequest, error: RunwireError) -> None:
        """Take a request out of the queue, and give its caller `error` as the result."""
        self.remove(pending)
        pending.on_result(error)

    def tick(self) -> bool:
        """Do the queue's periodic work, and return whether any request had to be sent again.

        A request is sent again if it is still unsent, its reply is overdue, or it got a temporary refusal.
        """
        self._fail_if_handshake_refused()
        if self._admit_waiting(self._windows.downloads):  # a space may no longer be paused
            self.advanced_at = self.heard_at
        for pending in self._overdue(self._abandoned):
            self.remove(pending)
        overdue = self._overdue(self._admitted)
        for pending in overdue:
            self._send_soon(pending)
        return bool(overdue)

    # Sending

    def _overdue(self, requests: dict[int, PendingRequest]) -> list[PendingRequest]:
        """Pick the requests whose reply should have come.

        An upload or a download is overdue only once the node has been heard after its time ran out.
        Otherwise large copies would pile up for a node that has stalled.
        """
        now = self._loop.time()
        overdue = []
        for pending in requests.values():
            needs_sign_of_life = self._is_large(pending) and not pending.refusal
            if pending.resend_at <= (self.heard_at if needs_sign_of_life else now):
                overdue.append(pending)
        return overdue

    def _is_large(self, pending: PendingRequest) -> bool:
        return pending.window in (self._windows.uploads, self._windows.downloads)

    def _admit_waiting(self, window: FlowWindow[PendingRequest]) -> bool:
        """Send the waiting requests for which `window` has room, and return whether there were any."""
        admitted = list(window.admit_waiting())
        for pending in admitted:
            self._send_soon(pending)
        return bool(admitted)

    def _send_soon(self, pending: PendingRequest) -> None:
        """Send a request in the event loop's next pass, so that it can share a frame with others."""
        self._admitted[pending.number] = pending
        self._unsent[pending.number] = pending
        if not self._flush_scheduled:
            self._flush_scheduled = True
            self._loop.call_soon(self.flush)

    def flush(self) -> None:
        """Give the socket the unsent requests, in batches, until it takes no more."""
        self._flush_scheduled = False
        while self._unsent and not self._closed:
            batch: list[PendingRequest] = []
            batch_bytes = 0
            for pending in self._unsent.values():
                batch_bytes += len(pending.data)
                if batch and batch_bytes > BATCH_BYTES:
                    break
                batch.append(pending)
            if not self.sockets.send(wire.frame(pending.data for pending in batch)):
                return
            resend_at = self._loop.time() + RESEND_S
            large_bytes = self._windows.uploads.used_bytes + self._windows.downloads.used_bytes
            transfer_s = large_bytes / _SLOW_NETWORK_BYTES_PER_S
            for pending in batch:
                pending.resend_at = resend_at + transfer_s if self._is_large(pending) else resend_at
                del self._unsent[pending.number]

    # Refused handshakes

    def _on_handshake_refused(self, reason: str) -> None:
        self._refused_handshakes += 1
        # A call raises the first refusal as an error. A worker or a view keeps trying and raises nothing, so
        # the second refusal is logged for them.
        if self._refused_handshakes == 2:
            log.error("connection_refused", reason=reason)
        self._fail_if_handshake_refused()

    def _fail_if_handshake_refused(self) -> None:
        """While the node refuses our key pair, fail the requests whose callers would otherwise time out."""
        if reason := self.sockets.refusal:
            for pending in self.pending_requests:
                if pending.fails_if_key_refused:
                    self.fail(pending, RunwireError("unauthorized", reason))

    # Receiving

    def _on_frame(self, frame: bytes) -> None:
        self._refused_handshakes = 0
        try:
            replies = wire.unframe(frame, _REPLIES, "broker")
        except RunwireError as error:
            replies = [wire.Reply(_UNSOLICITED, Failure.of(error), msgspec.Raw())]
        if any(reply.failure is None or reply.failure.code != "moved" for reply in replies):
            self.heard_at = self._loop.time()
        for reply in replies:
            if pending := self._admitted.get(reply.number):
                self._on_reply(pending, reply)
            elif reply.number in self._abandoned:
                self._remove_answered(self._abandoned[reply.number])
            elif reply.number == _UNSOLICITED:
                self._on_unsolicited(reply)

    def _on_reply(self, pending: PendingRequest, reply: wire.Reply) -> None:
        """Finish a request with its result or its error, unless the reply says to ask again."""
        failure = reply.failure
        if failure is None:
            result = wire.decoder(wire.reply_type(pending.kind)).decode(reply.result)
            self._remember_reply_size(pending, len(reply.result))
            self._remove_answered(pending)
            pending.on_result(result)
            return
        needed_bytes = wire.decoder(int | None).decode(reply.result) if failure.code == "too_large" else None
        waits_for_store = failure.code == "store_unavailable" and pending.waits_for_store
        if needed_bytes:
            self._defer(pending, needed_bytes)
        elif waits_for_store or failure.code in ("moved", "overloaded"):
            pending.refusal = failure
            pending.resend_at = self._loop.time()
        else:
            self._remove_answered(pending)
            pending.on_result(failure.exception())

    def _remove_answered(self, pending: PendingRequest) -> None:
        """Remove a request that has been answered, and note the time if that lets the queue advance."""
        if self.remove(pending):
            self.advanced_at = self.heard_at

    def _defer(self, pending: PendingRequest, reply_bytes: int) -> None:
        """Queue a read again as a download, with room for a reply of `reply_bytes`."""
        if reply_bytes <= pending.max_reply_bytes:  # a late answer to an earlier copy, which allowed less
            return
        self._remember_reply_size(pending, reply_bytes)
        self._remove_answered(pending)
        pending.allow_reply(_with_slack(reply_bytes))
        self.add(pending)
        if pending.on_deferred:
            pending.on_deferred()

    def _remember_reply_size(self, pending: PendingRequest, reply_bytes: int) -> None:
        """Update the size to expect of the next reply about this read's subject.

        The size falls by at most half, so that a short last page does not undo what the other pages showed.
        """
        if not pending.subject:
            return
        sizes = self._large_reply_bytes
        expected_bytes = max(reply_bytes, sizes.pop(pending.subject, 0) // 2)
        if expected_bytes > SMALL_BYTES:
            sizes[pending.subject] = expected_bytes
        if len(sizes) > MAX_REMEMBERED_SIZES:
            del sizes[next(iter(sizes))]

    def _on_unsolicited(self, reply: wire.Reply) -> None:
        """Handle a reply that answers no single request: a push, or the refusal of a whole frame."""
        if reply.failure is None:
            self._on_push(wire.decoder(Push).decode(reply.result))
        elif reply.failure.code == "unsupported_version":
            for pending in list(self._admitted.values()):
                self.fail(pending, reply.failure.exception())
        else:
            log.warning("frame_refused", code=reply.failure.code)


def _with_slack(reply_bytes: int) -> int:
    """Add half to a reply's size, in case the reply has grown since the size was learned."""
    return reply_bytes + reply_bytes // 2
