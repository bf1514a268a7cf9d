"""Building blocks for any provider's request: a message's text, and its calls' ids and names."""

import base64
import hashlib
import re
from typing import Any

import msgspec

from runwire_protocol.content.parts import BasePart, ToolCall, ToolResult
from runwire_protocol.messages.calls import id_of_call
from runwire_protocol.state import Message

Json = dict[str, Any]

NO_TEXT = "[No text]"
"""Stands in for the content of a message or a result that has none, which providers refuse."""

_SOURCE_LINE_START = re.compile(r"(?i)\[(?=\s*(?:from|context)\b)")
_ACCEPTED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_PLAIN_NAME = re.compile(r"[\w.:@+-]+")


def text_blocks(text: str) -> list[Json]:
    """Return a list with one content block of `text`, or an empty list if the text is empty."""
    return [{"type": "text", "text": text}] if text else []


def string_if_only_text(blocks: list[Json]) -> str | list[Any]:
    """Join content blocks into a string if all are text. A server without vision may accept only a string."""
    if all(block["type"] == "text" for block in blocks):
        return "\n\n".join(block["text"] for block in blocks) or NO_TEXT
    return blocks


def prompt_text(message: Message) -> str:
    """Return the text to send a model in the role `user`. A `context` message gets a line with its source."""
    return f"{_source_line(message)}\n{message.text}" if message.role == "context" else message.text


def under_source_line(message: Message, blocks: list[Json]) -> list[Json]:
    """Put a line that says who wrote a message above its blocks, and escape what looks like one in them.

    Neighbouring messages are joined, so these lines alone tell a model where one person's words end.
    """
    blocks = [{**block, "text": _escaped(block["text"])} if "text" in block else block for block in blocks]
    if blocks and "text" in blocks[0]:
        return text_blocks(f"{_source_line(message)}\n{blocks[0]['text']}") + blocks[1:]
    return text_blocks(_source_line(message)) + blocks


def _source_line(message: Message) -> str:
    """Say who wrote a message. A name is quoted unless it is one word, and a user's always is."""
    name = message.author or message.agent
    if message.role == "user":
        return f"[From the user {_escaped(repr(name))}]" if name else "[From a user]"
    if not name:
        return "[Context]"
    return f"[From {name if _PLAIN_NAME.fullmatch(name) else _escaped(repr(name))}]"


def _escaped(text: str) -> str:
    return _SOURCE_LINE_START.sub(r"\\[", text)


def calls_of(message: Message) -> list[ToolCall]:
    return [part for part in message.parts if isinstance(part, ToolCall)]


def results_of(message: Message) -> list[ToolResult]:
    return [part for part in message.parts if isinstance(part, ToolResult)]


def provider_data(part: BasePart) -> Json:
    """Return the part's `provider_data` if that is an object, and otherwise an empty one."""
    return part.provider_data if isinstance(part.provider_data, dict) else {}


def call_id(part: ToolCall | ToolResult) -> str:
    """Derive the id that a request gives to a tool call and to its result.

    It has nine letters and digits, which is the strictest rule that any provider has for ids.
    """
    return _digest(str(id_of_call(part)))


def tool_name(name: str) -> str:
    """Return a tool's name in a form that every provider accepts. Most names stay as they are.

    A name such as `files.read` gets a digest too, so that it differs from that of a tool `files_read`.
    """
    if _ACCEPTED_NAME.fullmatch(name):
        return name
    readable = re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)
    return f"{readable[:54]}_{_digest(name)}"


def _digest(text: str) -> str:
    """Nine letters and digits."""
    return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode()[:9]


def function_call(call: ToolCall) -> Json:
    """Convert a tool call to the form that OpenAI and AG-UI share, whose arguments are JSON text."""
    function = {"name": tool_name(call.name), "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call_id(call), "type": "function", "function": function}
