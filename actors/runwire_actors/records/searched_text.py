"""The text of a message in which search looks for words, and from which it takes a hit's snippet."""

import json

import msgspec

from runwire_protocol.content.parts import Text, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.state import Message


def searched_text(message: Message) -> str:
    """A message's prose, or a tool's output. Each part starts a line, so that no two words are joined."""
    return "\n".join(
        part.text if isinstance(part, Text) else _unescaped(as_text(part.output))
        for part in message.parts
        if isinstance(part, Text | ToolResult)
    )


def _unescaped(text: str) -> str:
    """Undo the escapes of JSON text, in which `\\nRefund` would be the word "nRefund". Other text stays."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return text
    as_one_string = text.replace("\\\\", "\\u005c").replace('\\"', '"').replace('"', '\\"')
    return str(json.loads(f'"{as_one_string}"', strict=False))
