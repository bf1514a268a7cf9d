"""Shortening the large values in a message's parts, so that a snapshot can show the message."""

from typing import Any

from msgspec.structs import replace

from runwire_protocol.content.parts import Data, File, Part, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text


def shorten(part: Part, max_bytes: int) -> Part:
    """Return a part as views get it: without `provider_data`, and with each value cut to `max_bytes`.

    A file that is too large loses all its bytes. Text and reasoning are not cut here: `trim` does that for
    the message as a whole, and keeps its end.
    """
    if part.provider_data is not None or part.dropped_chars:
        part = replace(part, provider_data=None, dropped_chars=0)
    match part:
        case Text() | Reasoning():
            return part
        case File(data=bytes(data)) if len(data) > max_bytes:
            return _shorten_fields(replace(part, data=None, dropped_chars=len(data)), max_bytes, "url")
        case File():
            return _shorten_fields(part, max_bytes, "url")
        case Source():
            return _shorten_fields(part, max_bytes, "url", "title")
        case Data():
            return _shorten_fields(part, max_bytes, "value")
        case ToolCall():
            return _shorten_fields(part, max_bytes, "arguments")
        case ToolResult():
            return _shorten_fields(part, max_bytes, "output")


def shorten_again(part: Part, max_bytes: int) -> Part:
    """Cut a part that views already get shortened down to a lower `max_bytes`."""
    shorter = shorten(part, max_bytes)
    return replace(shorter, dropped_chars=part.dropped_chars + shorter.dropped_chars)


def _shorten_fields(part: Any, max_bytes: int, *names: str) -> Part:
    """Cut each named field to the first `max_bytes` of its text, and add what is cut to `dropped_chars`."""
    for name in names:
        text = as_text(getattr(part, name))
        start = text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
        dropped = len(text) - len(start)
        if dropped:
            part = replace(part, dropped_chars=part.dropped_chars + dropped, **{name: start})
    result: Part = part
    return result
