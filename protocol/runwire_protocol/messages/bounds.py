"""Cutting an agent's history to a number of messages or characters, so that it stays valid for a model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runwire_protocol.content.files import content_of
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.state import Message

FILE_CHARS = 1000
"""What a file that is not text counts as. It is never shortened."""
FEWEST_CHARS = 60
"""No value is shortened to less than this, which leaves room for the mark."""


class HistoryBound(NamedTuple):
    """How many messages, and how many characters, a history may have. None is no bound."""

    last: int | None = None
    max_chars: int | None = None

    def allows(self, messages: int, chars: int) -> bool:
        return messages <= (self.last or messages) and chars <= (self.max_chars or chars)


def chars_of(messages: Iterable[Message]) -> int:
    """About how many characters a model reads in these messages."""
    return sum(chars_in(part) for message in messages for part in message.parts)


def cut_history(history: list[Message], bound: HistoryBound, answered: str) -> list[Message]:
    """Give the longest end of a history that is within a bound and starts at a user's message.

    That never splits a round. The history's first message, such as a summary, is a start too. The message
    `answered` and all after it always stay. If those alone are over `max_chars`, their largest values are
    shortened, as far as `FEWEST_CHARS`.
    """
    if bound == HistoryBound():
        return history
    ids = [message.id for message in history]
    start = ids.index(answered) if answered in ids else 0  # a summary may have taken its place
    chars = chars_of(history[start:])
    if bound.max_chars and chars > bound.max_chars:
        return _shortened(history[start:], bound.max_chars)
    for position in reversed(range(start)):
        chars += chars_of([history[position]])
        if not bound.allows(len(history) - position, chars):
            break
        if history[position].role == "user" or position == 0:
            start = position
    return history[start:]


def _shortened(messages: list[Message], max_chars: int) -> list[Message]:
    parts = [part for message in messages for part in message.parts]
    sizes = [chars_in(part) for part in parts if can_shorten(part)]
    fixed_chars = chars_of(messages) - sum(sizes)
    most = _highest_cap(sizes, max_chars - fixed_chars)
    return [
        replace(message, parts=tuple(shorten(part, most) for part in message.parts)) for message in messages
    ]


def _highest_cap(sizes: Sequence[int], room: int) -> int:
    """The size to cut the largest values to, so that all the values together fit in `room`."""
    for position, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - position)
        if size > share:
            return max(share, FEWEST_CHARS)
        room -= size
    return max(sizes, default=0)


def _text_of(part: Part) -> str | None:
    """The text that a model reads in a part, if it has any."""
    match part:
        case Text(text) | Reasoning(text):
            return text
        case ToolCall(arguments=value) | ToolResult(output=value):
            return as_text(value)
        case File():
            return content_of(part).text
    return None


def chars_in(part: Part) -> int:
    """About how many characters a model reads in a part."""
    text = _text_of(part)
    if text is None:
        return FILE_CHARS if isinstance(part, File) else 0
    return len(text)


def can_shorten(part: Part) -> bool:
    """Whether a part has text that may change. A provider refuses signed reasoning that has changed."""
    is_signed = isinstance(part, Reasoning) and part.provider_data is not None
    return not is_signed and _text_of(part) is not None


def shorten(part: Part, most: int) -> Part:
    """Keep as much of the start of a part's text as fits in `most` characters, with the mark."""
    text = _text_of(part) or ""
    if len(text) <= most or not can_shorten(part):
        return part
    kept = most
    while True:
        dropped = len(text) - kept
        short = _with_text(part, f"{text[:kept]} [{dropped} characters left out]")
        over = chars_in(short) - most
        if over <= 0:
            return replace(short, dropped_chars=dropped)
        kept -= (over + 1) // 2  # a character takes two where arguments have to escape it


def _with_text(part: Part, text: str) -> Part:
    match part:
        case ToolCall():
            return replace(part, arguments={"shortened": text})
        case ToolResult():
            return replace(part, output=text)
        case File():
            return replace(part, data=text.encode())
    return replace(part, text=text)
