"""The end of a message: all that a view keeps of a long one."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from runwire_protocol.content.parts import PROSE, Part, Reasoning, Text
from runwire_protocol.messages import code_blocks
from runwire_protocol.state import Message

PART_BYTES = 32
"""What a part of prose costs beyond its text, at most."""
FEWEST_PARTS = 16


def trim(message: Message, keep_chars: int) -> Message:
    """Drop prose from the start until `keep_chars` remain, in few enough parts. Stages change nothing."""
    sizes = [len(part.text) for part in message.parts if isinstance(part, Text | Reasoning)]
    excess = max(sum(sizes) - keep_chars, sum(sizes[: -max(FEWEST_PARTS, keep_chars // PART_BYTES)]))
    if excess <= 0:
        return message
    dropped = message.dropped_chars + excess
    fence, line = message.open_fence, message.cut_line
    parts: list[Part] = []
    for part in message.parts:
        if excess and isinstance(part, Text | Reasoning):
            gone, kept = part.text[:excess], part.text[excess:]
            excess -= len(gone)
            if isinstance(part, Text):
                fence, line = code_blocks.advance(fence, line, gone)
            if kept:
                parts.append(type(part)(kept))
        else:
            parts.append(part)
    return replace(message, parts=tuple(parts), dropped_chars=dropped, open_fence=fence, cut_line=line)


class Tail:
    """A streaming message. Deltas and parts are joined only when it is read, so each costs its own length."""

    __slots__ = ("_deltas", "_keep_chars", "_loose_chars", "_message")

    def __init__(self, message: Message, keep_chars: int) -> None:
        self._message = message
        self._keep_chars = keep_chars
        self._deltas: list[tuple[str | None, Any]] = []
        """Text with its kind, or a whole part with None."""
        self._loose_chars = 0

    def write(self, kind: str, text: str) -> None:
        self._deltas.append((kind, text))
        self._loose_chars += len(text) + 16  # a delta costs memory beyond its text
        if self._loose_chars > self._keep_chars:
            self.read()

    def add(self, parts: tuple[Part, ...]) -> None:
        self._deltas += [(None, part) for part in parts]
        dropped = self._message.dropped_chars + sum(part.dropped_chars for part in parts)
        self._message = replace(self._message, dropped_chars=dropped)

    def read(self) -> Message:
        if self._deltas:
            parts = list(self._message.parts)
            for kind, deltas in groupby(self._deltas, itemgetter(0)):
                if kind is None:
                    parts += map(itemgetter(1), deltas)
                    continue
                text = "".join(map(itemgetter(1), deltas))
                if parts and isinstance(last := parts[-1], Text | Reasoning) and last.type == kind:
                    parts[-1] = type(last)(last.text + text)
                else:
                    parts.append(PROSE[kind](text))
            self._message = trim(replace(self._message, parts=tuple(parts)), self._keep_chars)
            self._deltas, self._loose_chars = [], 0
        return self._message
