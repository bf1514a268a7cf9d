"""Keeps only the end of a long message's prose, which is all that a view holds of it."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from runwire_protocol.content.parts import PROSE, Part, Reasoning, Text
from runwire_protocol.messages import code_blocks
from runwire_protocol.state import Message

PART_BYTES = 32
"""The most bytes that an encoded part of prose takes beyond its text."""
FEWEST_PARTS = 16
"""The lowest that `trim` sets its limit on parts of prose. The limit is `keep_chars // PART_BYTES`."""


def with_parts(message: Message, parts: tuple[Part, ...]) -> Message:
    """Give a message with other parts, and with a `dropped_chars` that counts what is cut from those."""
    more_dropped = sum(new.dropped_chars for new in parts) - sum(old.dropped_chars for old in message.parts)
    return replace(message, parts=parts, dropped_chars=message.dropped_chars + more_dropped)


def trim(message: Message, keep_chars: int) -> Message:
    """Drop prose from the start of a message until at most `keep_chars` remain, in a bounded number of parts.

    Trimming several times as a message grows gives the same result as trimming once at the end.
    """
    sizes = [len(part.text) for part in message.parts if isinstance(part, Text | Reasoning)]
    max_parts = max(FEWEST_PARTS, keep_chars // PART_BYTES)
    excess = max(sum(sizes) - keep_chars, sum(sizes[:-max_parts]))
    if excess <= 0:
        return message
    dropped = message.dropped_chars + excess
    opener, line = message.open_fence, message.cut_line
    parts: list[Part] = []
    for part in message.parts:
        if excess and isinstance(part, Text | Reasoning):
            gone, kept = part.text[:excess], part.text[excess:]
            excess -= len(gone)
            if isinstance(part, Text):
                opener, line = code_blocks.advance(opener, line, gone)
            if kept:
                parts.append(type(part)(kept))
        else:
            parts.append(part)
    return replace(message, parts=tuple(parts), dropped_chars=dropped, open_fence=opener, cut_line=line)


class Tail:
    """The end of a streaming message.

    Deltas and parts are joined to the message only when it is read, so adding one costs only its own length.
    """

    __slots__ = ("_keep_chars", "_message", "_stretches", "_unjoined_chars")

    def __init__(self, message: Message, keep_chars: int) -> None:
        self._message = message
        self._keep_chars = keep_chars
        self._stretches: list[tuple[str | None, Any]] = []
        """What is not joined to the message yet: `(kind, texts)` for deltas of one kind, or `(None, parts)`.

        A tuple for each delta would soon set off the garbage collector, which holds up every run.
        """
        self._unjoined_chars = 0

    def write(self, kind: str, text: str) -> None:
        """Append a delta. `kind` is `text` or `reasoning`."""
        stretches = self._stretches
        if stretches and stretches[-1][0] == kind:
            stretches[-1][1].append(text)
        else:
            stretches.append((kind, [text]))
        self._unjoined_chars += len(text) + 16  # a delta costs memory beyond its text
        if self._unjoined_chars > self._keep_chars:
            self.read()

    def add(self, parts: tuple[Part, ...]) -> None:
        """Append whole parts."""
        if parts:
            self._stretches.append((None, parts))
        dropped = self._message.dropped_chars + sum(part.dropped_chars for part in parts)
        self._message = replace(self._message, dropped_chars=dropped)

    def change(self, change: Callable[[Message], Message]) -> None:
        """Replace the message so far with what `change` makes of it."""
        self._message = change(self.read())

    def read(self) -> Message:
        """Return the message so far, trimmed to its end."""
        if self._stretches:
            parts = list(self._message.parts)
            for kind, items in self._stretches:
                if kind is None:
                    parts += items
                    continue
                text = "".join(items)
                last = parts[-1] if parts else None
                if isinstance(last, Text | Reasoning) and last.type == kind:
                    parts[-1] = type(last)(last.text + text)
                else:
                    parts.append(PROSE[kind](text))
            self._message = trim(replace(self._message, parts=tuple(parts)), self._keep_chars)
            self._stretches = []
            self._unjoined_chars = 0
        return self._message
