"""Flow control: how many bytes of requests and replies a connection has in flight, and whose turn is next.

A gateway or a worker has one connection to a node for all its spaces. Each kind of traffic on it has a
window of its own, so that nothing small waits for something large, and in each window the spaces take turns.

Nobody knows how large a reply will be. So a read first allows only a small one. If the broker says that the
reply is larger, the read waits its turn as a download, and is then sent again with room for that size.
"""

from bisect import bisect_left, insort
from collections.abc import Container, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from runwire_protocol.limits import KIB, MIB

if TYPE_CHECKING:
    from runwire.transport.request_queue import PendingRequest

SMALL_BYTES = 64 * KIB
"""A request that is larger is an upload, and a reply that is larger is a download."""
SPACE_BYTES = 4 * MIB
"""What one space may have in each window."""
COMMAND_BYTES, READ_BYTES, UPLOAD_BYTES, DOWNLOAD_BYTES = 5 * MIB, 16 * MIB, 32 * MIB, 16 * MIB
"""The size of each window."""

_place = attrgetter("place", "number")


class Window:
    """Lets requests go while less than `total_bytes` are in flight, and less than `SPACE_BYTES` of their
    space's. So one of any size gets its turn. Each counts as at least `least_bytes`.
    """

    def __init__(self, total_bytes: int, least_bytes: int, paused: Container[str] = ()) -> None:
        self._total_bytes, self._least_bytes, self._paused = total_bytes, least_bytes, paused
        self.used_bytes = 0
        self._space_bytes: dict[str, int] = {}
        self._admitted: dict[PendingRequest, int] = {}
        self._queues: dict[str, list[PendingRequest]] = {}
        """The requests that wait, with the space whose turn is next first."""

    @property
    def waiting(self) -> list["PendingRequest"]:
        return [flight for queue in self._queues.values() for flight in queue]

    def add(self, flight: "PendingRequest") -> bool:
        """Say whether it may go now. If not, `admit` gives it when its turn comes."""
        space = flight.space or ""
        if space not in self._queues and self.used_bytes < self._total_bytes and self._has_room(space):
            self._charge(space, flight)
            return True
        insort(self._queues.setdefault(space, []), flight, key=_place)
        return False

    def remove(self, flight: "PendingRequest") -> None:
        space = flight.space or ""
        if size := self._admitted.pop(flight, 0):
            self.used_bytes -= size
            self._space_bytes[space] -= size
            if not self._space_bytes[space]:
                del self._space_bytes[space]
        else:
            queue = self._queues[space]
            del queue[bisect_left(queue, _place(flight), key=_place)]
            if not queue:
                del self._queues[space]

    def admit(self) -> Iterator["PendingRequest"]:
        """The waiting requests for which there is room now."""
        while self._queues and self.used_bytes < self._total_bytes:
            space = next(filter(self._has_room, self._queues), None)
            if space is None:
                return
            queue = self._queues.pop(space)
            flight = queue.pop(0)
            if queue:
                self._queues[space] = queue
            self._charge(space, flight)
            yield flight

    def _has_room(self, space: str) -> bool:
        return self._space_bytes.get(space, 0) < SPACE_BYTES and space not in self._paused

    def _charge(self, space: str, flight: "PendingRequest") -> None:
        size = self._admitted[flight] = max(len(flight.data), flight.max_reply_bytes, self._least_bytes)
        self.used_bytes += size
        self._space_bytes[space] = self._space_bytes.get(space, 0) + size


class Windows:
    """One node's windows. Full, they hold 1,792 requests, which leaves heartbeats room in `MAX_IN_FLIGHT`."""

    def __init__(self, paused: Container[str]) -> None:
        self.commands = Window(COMMAND_BYTES, least_bytes=4 * KIB)
        self.reads = Window(READ_BYTES, least_bytes=SMALL_BYTES)
        self.uploads = Window(UPLOAD_BYTES, least_bytes=256 * KIB)
        self.downloads = Window(DOWNLOAD_BYTES, least_bytes=128 * KIB, paused=paused)

    def __iter__(self) -> Iterator[Window]:
        return iter((self.commands, self.reads, self.uploads, self.downloads))

    def of(self, flight: "PendingRequest") -> Window:
        if flight.max_reply_bytes:
            return self.downloads if flight.max_reply_bytes > SMALL_BYTES else self.reads
        return self.uploads if len(flight.data) > SMALL_BYTES else self.commands
