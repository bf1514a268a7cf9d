"""Reads the data of server-sent events (SSE) from the bytes of an HTTP response."""

import codecs

from runwire_protocol.limits import MIB

LONGEST_EVENT_BYTES = 64 * MIB

_FIELDS = (b"data", b"event", b"id", b"retry", b"")
"""What a line may have before its colon. A comment has nothing."""
_QUOTED_BYTES = 1000


class EventTooLong(ValueError):
    """Raised when a line or an event has passed `LONGEST_EVENT_BYTES` and has not ended."""


class NotEvents(ValueError):
    """Raised when a response starts with a line that no stream of events has. Its text is that line."""


class LineSplitter:
    """Takes a response's bytes as they arrive, and returns the lines that they complete.

    httpx has such a splitter, but it also splits at characters that JSON strings may hold.
    """

    def __init__(self) -> None:
        self.unfinished = bytearray()

    def feed(self, received: bytes) -> list[bytearray]:
        extend_event(self.unfinished, received)
        if b"\n" not in received:
            return []
        *lines, self.unfinished = self.unfinished.split(b"\n")
        return lines


class SseDecoder:
    """Takes a response's bytes as they arrive, and returns the `data` of each event that they complete."""

    def __init__(self) -> None:
        self._lines = LineSplitter()
        self._unfinished_event = bytearray()
        self._has_begun = False

    def feed(self, received: bytes) -> list[bytearray]:
        """Return the data of the events that `received` completes, leaving out data that is blank."""
        event = self._unfinished_event
        completed = []
        for line in self._lines.feed(received):
            if not self._has_begun:
                line = self._checked_start(line)
            if line.startswith(b"data:"):
                extend_event(event, line.removeprefix(b"data:") + b"\n")
            elif not line.strip():
                if data := event.strip():
                    completed.append(data)
                event.clear()
        return completed

    def end(self) -> None:
        """Note the end of the response, which may have been one line of something else."""
        if not self._has_begun:
            self._checked_start(self._lines.unfinished)

    def _checked_start(self, line: bytearray) -> bytearray:
        """Check a line that comes before the first data. Later on, what is not known is skipped."""
        line = line.removeprefix(codecs.BOM_UTF8)
        if line.strip() and line.partition(b":")[0].strip() not in _FIELDS:
            raise NotEvents(line[:_QUOTED_BYTES].decode(errors="replace"))
        self._has_begun = line.startswith(b"data:")
        return line


def extend_event(event: bytearray, more: bytes | bytearray) -> None:
    """Add to a line or an event, unless that would make it too long."""
    if len(event) + len(more) > LONGEST_EVENT_BYTES:
        raise EventTooLong("A line or an event is too long")
    event += more
