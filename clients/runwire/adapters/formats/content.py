"""Building blocks for any provider's request: a message's text, its files, and its calls' ids and names."""

import base64
import hashlib
import re
from typing import Any

import msgspec

from runwire.adapters.formats.links import public_url
from runwire_protocol.content.parts import BasePart, File, ToolCall, ToolResult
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


def text_blocks(text: str) -> list[Json]:
    """Return a list with one content block of `text`, or an empty list if the text is empty."""
    return [{"type": "text", "text": text}] if text else []


def prompt_text(message: Message) -> str:
    """Return the text to send a model in the role `user`. A `context` message gets a line with its source."""
    if message.role != "context":
        return message.text
    source = message.author or message.agent
    return f"[From {source}]\n{message.text}" if source else f"[Context]\n{message.text}"


def files_of(message: Message) -> list[File]:
    return [part for part in message.parts if isinstance(part, File)]


def calls_of(message: Message) -> list[ToolCall]:
    return [part for part in message.parts if isinstance(part, ToolCall)]


def results_of(message: Message) -> list[ToolResult]:
    return [part for part in message.parts if isinstance(part, ToolResult)]


def bare_media_type(file: File) -> str:
    """Return the file's media type in lower case, without parameters such as `; charset=utf-8`."""
    return file.media_type.partition(";")[0].strip().lower()


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def file_as_text(file: File) -> str:
    """Return the name and content of a text or JSON file. Any other file gets its `file_placeholder`."""
    media_type = bare_media_type(file)
    is_text = media_type.startswith("text/") or media_type == "application/json"
    if is_text and file.data is not None:
        return f"[File: {file.name or media_type}]\n{file.data.decode(errors='replace')}"
    return file_placeholder(file)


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
    id = (part.id if isinstance(part, ToolCall) else part.call_id) or part.provider_id
    digest = hashlib.sha256(str(id).encode()).digest()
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
