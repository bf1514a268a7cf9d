"""What keeps a snapshot within `snapshot_bytes`.

The newest message may take 40% of it, and all that is not a message 45%. Older messages get the room
that is left, and the last 15% is for the turns and the encoding.
"""

from collections.abc import Container
from itertools import islice
from typing import Any

from msgspec.structs import replace

from runwire_protocol import events as e
from runwire_protocol.content.parts import Data, File, Part, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits
from runwire_protocol.replicas.apply import RunReplica
from runwire_protocol.state import Message
from runwire_protocol.wire import pack

LEAST_BYTES = 64


class Scale:
    """The sizes of some things, and their sum."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.total = 0

    def put(self, id: str, size: int) -> None:
        self.total += size - self.sizes.get(id, 0)
        self.sizes[id] = size

    def remove(self, id: str) -> None:
        self.total -= self.sizes.pop(id, 0)


class Window:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._messages = Scale()
        self._rest = Scale()
        self._prose_bytes = 0

    def buffer_chars(self, agents: int) -> int:
        """How much of a message views keep, so that all agents can stream four-byte characters at once."""
        return min(self._limits.buffer_chars, self._limits.snapshot_bytes // 10 // agents)

    @property
    def room(self) -> int:
        """The newest message is never paged, so what it holds beyond its share for prose counts here."""
        newest = next(reversed(self._messages.sizes.values()), 0)
        return self._limits.snapshot_bytes * 45 // 100 - self._rest.total - max(0, newest - self._prose_bytes)

    @property
    def room_for_kept(self) -> int:
        """How many bytes of older messages an edit's step can carry."""
        return self._limits.snapshot_bytes * 85 // 100 - self._rest.total - self._prose_bytes

    def allowance(self, items: int = 1) -> int:
        """How many bytes each of `items` new values may show. It shrinks as the room fills."""
        return max(LEAST_BYTES, min(self._limits.inline_bytes, self.room // (4 * items)))

    def check_room(self, what: str) -> None:
        if self.room <= 0:
            raise RunwireError(
                "limit_reached",
                f"Another {what} does not fit in snapshot_bytes, {self._limits.snapshot_bytes:,}.",
            )

    def reserve(self, pending: Message) -> None:
        """A pending entry shows no files, but the step that promotes it does, with all the others'."""
        if any(isinstance(part, File) for part in pending.parts):
            self._rest.put(pending.id, len(pack(pending)))

    def overflow(self, streaming: Container[str]) -> tuple[str, ...]:
        """The old messages that no longer fit."""
        sizes = self._messages.sizes
        too_many = len(sizes) - self._limits.snapshot_messages
        too_much = self._messages.total + self._rest.total - self._limits.snapshot_bytes * 85 // 100
        ids = []
        for id, size in islice(sizes.items(), max(len(sizes) - 1, 0)):
            if too_many <= 0 and too_much <= 0:
                break
            if id not in streaming:
                ids.append(id)
                too_many, too_much = too_many - 1, too_much - size
        return tuple(ids)

    def weigh(self, event: e.Event, replica: RunReplica) -> None:
        """Account for an event that `replica` has applied."""
        messages, rest = self._messages, self._rest
        match event:
            case e.MessageAdded(message):
                streaming = message.status == "streaming"
                messages.put(message.id, self._prose_bytes if streaming else len(pack(message)))
            case e.PartsAdded(id, parts):
                rest.put(id, rest.sizes.get(id, 0) + len(pack(parts)))
            case e.MessageEnded(id):
                rest.remove(id)
                messages.put(id, len(pack(replica.messages[id])))
            case e.MessageRemoved(id):
                rest.remove(id)
                messages.remove(id)
            case e.MessagesPaged(ids):
                for id in ids:
                    messages.remove(id)
            case e.TranscriptCut(_, kept):
                self._messages = Scale()
                for message in kept:
                    self._messages.put(message.id, len(pack(message)))
            case e.PendingAdded(item) | e.PendingEdited(item) | e.CallChanged(item) | e.QuestionOpened(item):
                rest.put(item.id, len(pack(item)))
            case e.ChildChanged(child):
                rest.put(child.run_id, len(pack(child)))
            case e.PendingRemoved(entry):
                rest.remove(entry.id)
            case e.CallEnded(id) | e.QuestionClosed(id) | e.ChildRemoved(id):
                rest.remove(id)
            case e.ToolsAllowed(tools):
                rest.put("allowed tools", len(pack(tools)))
            case e.RunConfigured():
                rest.put("", len(pack(event)))
                self._prose_bytes = 4 * event.buffer_chars


def cut(part: Part, allowance: int) -> Part:
    """A part as views get it: without `provider_data`, and with only the start of a large value."""
    if part.provider_data is not None or part.dropped_chars:
        part = replace(part, provider_data=None, dropped_chars=0)
    match part:
        case Text() | Reasoning():
            return part
        case File(data=bytes(data)) if len(data) > allowance:
            return _cut_fields(replace(part, data=None, dropped_chars=len(data)), allowance, "url")
        case File():
            return _cut_fields(part, allowance, "url")
        case Source():
            return _cut_fields(part, allowance, "url", "title")
        case Data():
            return _cut_fields(part, allowance, "value")
        case ToolCall():
            return _cut_fields(part, allowance, "arguments")
        case ToolResult():
            return _cut_fields(part, allowance, "output")


def _cut_fields(part: Any, allowance: int, *names: str) -> Part:
    for name in names:
        text = as_text(getattr(part, name))
        start = text[:allowance].encode()[:allowance].decode(errors="ignore")
        if dropped := len(text) - len(start):
            part = replace(part, dropped_chars=part.dropped_chars + dropped, **{name: start})
    result: Part = part
    return result
