"""Building blocks for any provider's request: a message's text, its files, and its calls' ids and names."""

import base64
import hashlib
import re
from typing import Any

import msgspec

from runwire.adapters.formats.links import public_url
from runwire_protocol.content.parts import BasePart, File, ToolCall, ToolResult
from runwire_protocol.messages.calls import id_of_call
from runwire_protocol.messages.history import bare_media_type, text_in
from runwire_protocol.state import Message

Json = dict[str, Any]

IMAGE_TYPES = {"image/gif", "image/jpeg", "image/png", "image/webp"}
"""The media types of the images that every provider accepts."""

PDF_TYPE = "application/pdf"

CUT_SHORT_REASONS = {
    *("length", "max_output_tokens", "max_tokens", "model_context_window_exceeded", "model_length"),
    *("content_filter", "guardrail_intervened", "recitation", "refusal", "safety"),
    *("abort", "error", "insufficient_system_resource"),
}
"""The finish reasons, in lower case, by which providers say that a response is incomplete."""

_SOURCE_LINE_START = re.compile(r"(?i)\[(?=\s*(?:from|context)\b)")
_PLAIN_NAME = re.compile(r"[\w.:@+-]+")


def text_blocks(text: str) -> list[Json]:
    """Return a list with one content block of `text`, or an empty list if the text is empty."""
    return [{"type": "text", "text": text}] if text else []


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


def files_of(message: Message) -> list[File]:
    return [part for part in message.parts if isinstance(part, File)]


def calls_of(message: Message) -> list[ToolCall]:
    return [part for part in message.parts if isinstance(part, ToolCall)]


def results_of(message: Message) -> list[ToolResult]:
    return [part for part in message.parts if isinstance(part, ToolResult)]


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def file_as_text(file: File) -> str:
    """Return the name and content of a text or JSON file. Any other file gets its `file_placeholder`."""
    text = text_in(file)
    return file_placeholder(file) if text is None else f"[File: {file.name or bare_media_type(file)}]\n{text}"


def file_placeholder(file: File) -> str:
    """Return a note that stands in for a file which a request cannot carry, with its name and media type."""
    description = ", ".join(filter(None, (file.name, file.media_type, public_url(file))))
    return f"[A file that is not shown: {description}]"


def provider_data(part: BasePart) -> Json:
    """Return the part's `provider_data` if that is an object, and otherwise an empty one."""
    return part.provider_data if isinstance(part.provider_data, dict) else {}


def call_id(part: ToolCall | ToolResult) -> str:
    """Derive the id that a request gives to a tool call and to its result.

    It has nine letters and digits, which is the strictest rule that any provider has for ids.
    """
    digest = hashlib.sha256(str(id_of_call(part)).encode()).digest()
    return base64.b32encode(digest).decode()[:9]


def call_name(call: ToolCall) -> str:
    """Return the call's tool name, reduced to the characters and the length that providers accept.

    A model can invent a name that its own API refuses, which would fail every later request of the run.
    """
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "_"


def function_call(call: ToolCall) -> Json:
    """Convert a tool call to the form that OpenAI and AG-UI share, whose arguments are JSON text."""
    function = {"name": call_name(call), "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call_id(call), "type": "function", "function": function}
