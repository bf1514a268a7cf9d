"""Reads the data of server-sent events (SSE) from the bytes of an HTTP response."""

from runwire_protocol.limits import MIB

LONGEST_EVENT_BYTES = 64 * MIB


class EventTooLong(ValueError):
    """Raised when a line or an event has passed `LONGEST_EVENT_BYTES` and has not ended."""


class SseDecoder:
    """Takes a response's bytes as they arrive, and returns the `data` of each event that they complete.

    It splits the lines itself, because httpx also splits them at characters that JSON strings may hold. With
    `event_per_line`, each `data:` line is a whole event, and no blank line has to follow it.
    """

    def __init__(self, *, event_per_line: bool = False) -> None:
        self._event_per_line = event_per_line
        self._unfinished_line = bytearray()
        self._unfinished_event = bytearray()

    def feed(self, received: bytes) -> list[bytearray]:
        """Return the data of the events that `received` completes, leaving out data that is blank."""
        event = self._unfinished_event
        self._unfinished_line += received
        if len(self._unfinished_line) + len(event) > LONGEST_EVENT_BYTES:
            raise EventTooLong("A line or an event is too long")
        if b"\n" not in received:
            return []
        *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
        completed = []
        for line in lines:
            if line.startswith(b"data:"):
                event += line.removeprefix(b"data:") + b"\n"
            if event and (self._event_per_line or not line.strip()):
                if data := event.strip():
                    completed.append(data)
                event.clear()
        return completed
