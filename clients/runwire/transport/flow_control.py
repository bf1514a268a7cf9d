"""Flow control: how many bytes of requests and replies a connection has in flight, and whose turn is next.

A gateway or a worker has one connection to a node for all its spaces. If it sent every request at once, one
space's large uploads or replies would fill the socket's queues, and every other space would wait behind
them. So a request is sent only when a *flow window* has room for it. A flow window is a budget of bytes,
which a request uses from when it is sent until it is answered. Commands, reads, uploads and downloads each
have their own, so nothing small waits for something large. Within a flow window the spaces take turns, and
no space may use all of it.

A read is charged for its reply, whose size nobody knows beforehand. So a read first allows only a small
reply. If the broker says that the reply is larger, the read waits its turn as a download, and is then sent
again with room for that size.
"""

from bisect import bisect_left, insort
from collections.abc import Container, Iterator
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

from runwire_protocol.limits import KIB, MIB

SMALL_BYTES = 64 * KIB
"""A request that is larger than this is an upload, and a reply that is larger is a download."""
SPACE_BYTES = 4 * MIB
"""How much of each flow window one space may use."""

COMMAND_WINDOW_BYTES = 5 * MIB
READ_WINDOW_BYTES = 16 * MIB
UPLOAD_WINDOW_BYTES = 32 * MIB
DOWNLOAD_WINDOW_BYTES = 16 * MIB

_sending_order = attrgetter("place", "number")


class MeteredRequest(Protocol):
    """What flow control needs to know about a request. `PendingRequest` describes each attribute."""

    space: str | None
    number: int
    place: int
    data: bytes
    max_reply_bytes: int


R = TypeVar("R", bound=MeteredRequest)


class FlowWindow(Generic[R]):
    """A budget of bytes in flight for one kind of traffic, with the requests that wait for room in it.

    A request is admitted while less than `total_bytes` is in use, and its space uses less than `SPACE_BYTES`.
    The request's own size is not compared, so a request of any size gets its turn. Each request is charged
    at least `min_charge_bytes`, which bounds their number. No request of `paused_spaces` is admitted.
    """

    def __init__(self, total_bytes: int, min_charge_bytes: int, paused_spaces: Container[str] = ()) -> None:
        self._total_bytes = total_bytes
        self._min_charge_bytes = min_charge_bytes
        self._paused_spaces = paused_spaces
        self.used_bytes = 0
        self._used_bytes_by_space: dict[str, int] = {}
        self._charged_bytes: dict[R, int] = {}
        """The admitted requests, each with what it was charged."""
        self._waiting_by_space: dict[str, list[R]] = {}
        """The requests that wait for room. The space whose turn is next comes first."""

    @property
    def waiting(self) -> list[R]:
        return [request for requests in self._waiting_by_space.values() for request in requests]

    def add(self, request: R) -> bool:
        """Admit a request and return True, or else keep it waiting until `admit_waiting` yields it."""
        space = request.space or ""
        is_next = space not in self._waiting_by_space
        if is_next and self.used_bytes < self._total_bytes and self._has_room(space):
            self._charge(space, request)
            return True
        insort(self._waiting_by_space.setdefault(space, []), request, key=_sending_order)
        return False

    def remove(self, request: R) -> None:
        """Give back the bytes of an admitted request, or take a waiting request out of its queue."""
        space = request.space or ""
        charged_bytes = self._charged_bytes.pop(request, 0)
        if charged_bytes:
            self.used_bytes -= charged_bytes
            self._used_bytes_by_space[space] -= charged_bytes
            if not self._used_bytes_by_space[space]:
                del self._used_bytes_by_space[space]
        else:
            waiting = self._waiting_by_space[space]
            del waiting[bisect_left(waiting, _sending_order(request), key=_sending_order)]
            if not waiting:
                del self._waiting_by_space[space]

    def admit_waiting(self) -> Iterator[R]:
        """Admit and yield the waiting requests for which there is room, one from each space in turn."""
        while self._waiting_by_space and self.used_bytes < self._total_bytes:
            space = next(filter(self._has_room, self._waiting_by_space), None)
            if space is None:
                return
            waiting = self._waiting_by_space.pop(space)
            request = waiting.pop(0)
            if waiting:
                self._waiting_by_space[space] = waiting  # behind the other spaces
            self._charge(space, request)
            yield request

    def _has_room(self, space: str) -> bool:
        return self._used_bytes_by_space.get(space, 0) < SPACE_BYTES and space not in self._paused_spaces

    def _charge(self, space: str, request: R) -> None:
        charged_bytes = max(len(request.data), request.max_reply_bytes, self._min_charge_bytes)
        self._charged_bytes[request] = charged_bytes
        self.used_bytes += charged_bytes
        self._used_bytes_by_space[space] = self._used_bytes_by_space.get(space, 0) + charged_bytes


class FlowWindows(Generic[R]):
    """The four flow windows of the connection to one node.

    Together they admit at most 1,792 requests. That leaves room for heartbeats, which bypass flow control,
    within the broker's limit of `wire.MAX_IN_FLIGHT` unanswered requests.
    """

    def __init__(self, paused_spaces: Container[str]) -> None:
        self.commands: FlowWindow[R] = FlowWindow(COMMAND_WINDOW_BYTES, min_charge_bytes=4 * KIB)
        self.reads: FlowWindow[R] = FlowWindow(READ_WINDOW_BYTES, min_charge_bytes=SMALL_BYTES)
        self.uploads: FlowWindow[R] = FlowWindow(UPLOAD_WINDOW_BYTES, min_charge_bytes=256 * KIB)
        self.downloads: FlowWindow[R] = FlowWindow(
            DOWNLOAD_WINDOW_BYTES, min_charge_bytes=128 * KIB, paused_spaces=paused_spaces
        )

    def __iter__(self) -> Iterator[FlowWindow[R]]:
        return iter((self.commands, self.reads, self.uploads, self.downloads))

    def window_for(self, request: R) -> FlowWindow[R]:
        """Choose a read's flow window by the reply that it allows, and any other request's by its size."""
        if request.max_reply_bytes:
            return self.downloads if request.max_reply_bytes > SMALL_BYTES else self.reads
        return self.uploads if len(request.data) > SMALL_BYTES else self.commands
