"""The assistant's `UIMessage` that a turn's responses build, as `useChat` would hold it."""

from typing import Any

import msgspec
from msgspec import Struct

from runwire.adapters.formats.content import Json
from runwire_protocol.errors import TurnFailed
from runwire_protocol.limits import KIB, MIB

MAX_BYTES = 128 * MIB
"""The most that a route may write in one turn. The broker limits each message, and a turn has many."""

_PART_OVERHEAD_BYTES = KIB

STEP_START = "step-start"


class UiAnswer(Struct):
    """The answer so far. It goes back to the route with each approval and each result from a screen.

    The history cannot stand in for it, as that has neither calls without results nor their approvals.
    """

    id: str
    parts: list[Json] = []
    metadata: Json = {}
    sealed: int = 0
    """How many of the parts are in the turn's finished messages. A reported call finishes a message."""
    size_bytes: int = 0

    def add(self, part: Json) -> Json:
        self.count(_PART_OVERHEAD_BYTES)
        self.count_value(part)
        self.parts.append(part)
        return part

    def insert_after(self, sealed_part: Json, parts: list[Json]) -> None:
        """Add parts that the run has already."""
        self.count_value(parts)
        end = self.parts.index(sealed_part) + 1
        self.parts[end:end] = parts
        self.sealed += len(parts)

    def count_value(self, value: Any) -> None:
        self.count(len(msgspec.json.encode(value)))

    def count(self, size_bytes: int) -> None:
        """Count something that is kept, and fail the turn past `MAX_BYTES`."""
        self.size_bytes += size_bytes
        if self.size_bytes > MAX_BYTES:
            raise TurnFailed("The AI SDK route's answer went on for too long. Send again.")

    def last(self, **fields: Any) -> Json | None:
        """Find the last part that has these fields."""
        return next((part for part in reversed(self.parts) if fields.items() <= part.items()), None)

    def step_index(self, end: int | None = None) -> int:
        """The index of the first part of the last step, or of the step that has the part before `end`."""
        index = len(self.parts) if end is None else end
        while index and self.parts[index - 1]["type"] != STEP_START:
            index -= 1
        return index

    def merge_metadata(self, changes: Json) -> None:
        self.count_value(changes)
        self.metadata = _merged(self.metadata, changes)

    def to_message(self) -> Json:
        metadata = {"metadata": self.metadata} if self.metadata else {}
        return {"id": self.id, "role": "assistant", "parts": self.parts, **metadata}


def _merged(old: Any, new: Any) -> Any:
    """Merge objects at every depth, as the AI SDK does with metadata."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: _merged(old.get(name), value) for name, value in new.items()}
