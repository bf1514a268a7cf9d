"""What a page has of an answer that it asks to go on with, as after an approval or a lost connection.

The answer is always followed from its start, and what the page has is subtracted. Nothing is kept between
two requests, so any gateway can go on, and what was taken back in between is noticed.
"""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from runwire import Data, Part, Reasoning, Text, ToolCall
from runwire_broker.gateway.front_ends.ai_sdk.parts import QUESTION, RETRACTED
from runwire_broker.gateway.front_ends.ai_sdk.posted import UiPart
from runwire_broker.gateway.front_ends.chunks import Chunk


class HeldAnswer:
    """The parts of a posted assistant message that have not yet been found in the run's answer."""

    def __init__(self, posted: Sequence[UiPart] = ()) -> None:
        self.parts = _without_retracted(posted)
        starts = [place for place, part in enumerate(self.parts) if part.type == "step-start"]
        self.has_step = bool(starts)
        self.last_step = self.parts[starts[-1] + 1 :] if starts else self.parts
        self.calls = {part.tool_call_id: part for part in self.parts if is_call(part)}
        self._prose = _prose_of_messages(self.parts)
        self._data_ids = {part.id for part in self.parts if part.type.startswith("data-") and part.id}
        self._other_parts = sum(map(_has_no_identity, self.parts))

    def open_questions(self) -> dict[str, Chunk]:
        """Return the parts that show a question as open, by id."""
        return {
            part.id: {"type": part.type, "id": part.id, "data": part.data}
            for part in self.parts
            if part.type == QUESTION and part.id and isinstance(part.data, dict) and part.data.get("open")
        }

    def matches(self, parts: Sequence[Part]) -> bool:
        """Return whether the next prose that the page has is that of a message, or the start of it."""
        prose = _prose_in(parts)
        return not (prose and self._prose) or prose.startswith(self._prose[0])

    def subtract(self, parts: Sequence[Part]) -> tuple[list[Part], bool]:
        """Return what the page lacks of a message that `matches`, and whether it has any of that message.

        Calls, and data that has an id, are left in: they can be sent twice.
        """
        known_chars = len(self._prose.popleft()) if self._prose and _prose_in(parts) else 0
        has_some = bool(known_chars)
        lacking: list[Part] = []
        for part in parts:
            if isinstance(part, Text | Reasoning):
                if text := part.text[known_chars:]:
                    lacking.append(replace(part, text=text))
                known_chars = max(0, known_chars - len(part.text))
            elif isinstance(part, ToolCall) or (isinstance(part, Data) and part.id):
                has_some |= self.has_data(part) or part.id in self.calls
                lacking.append(part)
            elif self._other_parts:
                self._other_parts -= 1
                has_some = True
            else:
                lacking.append(part)
        return lacking, has_some

    def has_data(self, part: Part) -> bool:
        """Return whether a part is data that would replace some that the page has."""
        return isinstance(part, Data) and part.id in self._data_ids

    def has_more(self) -> bool:
        """Return whether the page has prose or other parts that have not been subtracted."""
        return bool(self._prose or self._other_parts)


def is_call(part: UiPart) -> bool:
    """Return whether a part is a tool call, and no longer a draft of one."""
    return bool(part.tool_call_id) and part.state != "input-streaming"


def _has_no_identity(part: UiPart) -> bool:
    return part.type in ("file", "source-url", "source-document") or (
        part.type.startswith("data-") and not part.id
    )


def _prose_in(parts: Sequence[Part]) -> str:
    return "".join(part.text for part in parts if isinstance(part, Text | Reasoning))


def _prose_of_messages(parts: Sequence[UiPart]) -> deque[str]:
    """Return the prose of each of runwire's messages that has any. A step or a call ends a message."""
    messages: list[list[str]] = [[]]
    for part in parts:
        if part.type == "step-start" or is_call(part):
            messages.append([])
        elif part.type in ("text", "reasoning"):
            messages[-1].append(part.text)
    return deque(filter(None, map("".join, messages)))


def _without_retracted(parts: Sequence[UiPart]) -> list[UiPart]:
    """Leave out what `RETRACTED` marks, as `withoutRetracted` of the npm package does."""
    kept: list[UiPart] = []
    for part in parts:
        if part.type != RETRACTED:
            kept.append(part)
            continue
        removable = {None, *map(str, part.data if isinstance(part.data, list) else ())}
        while kept and kept[-1].type != "step-start" and kept[-1].tool_call_id in removable:
            kept.pop()
    return kept
