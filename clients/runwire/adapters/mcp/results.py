"""Converts an MCP tool's result to a call's output and files."""

import base64
from typing import Any

import msgspec
from mcp import types

from runwire_protocol.content.files import UNKNOWN_TYPE
from runwire_protocol.content.parts import File
from runwire_protocol.content.values import as_text

_LABEL_CHARS = 256


def output_and_files(result: types.CallToolResult) -> tuple[Any, list[File]]:
    """Split a result into its text and structured content, and its images, sounds and other files."""
    blocks = [_read(block) for block in result.content]
    texts = [block for block in blocks if isinstance(block, str)]
    files = [block for block in blocks if isinstance(block, File)]
    structured = result.structured_content
    if structured is None or _repeats_a_file(structured, files):
        return "\n".join(texts), files
    return _said_once(texts, structured), files


def _read(block: types.ContentBlock) -> str | File:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _file(block.data, block.mime_type)
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _file(resource.blob, resource.mime_type, resource.uri.rpartition("/")[2])
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
    return block.model_dump_json(by_alias=True, exclude_none=True)  # a link, which only the server can follow


def _file(encoded: str, media_type: str | None, name: str = "") -> str | File:
    try:
        data = base64.b64decode(encoded + "==")  # some servers leave the padding out
    except ValueError:
        return "[A file that the server sent could not be read]"
    return File((media_type or UNKNOWN_TYPE)[:_LABEL_CHARS], data, name=name[-_LABEL_CHARS:] or None)


def _repeats_a_file(structured: Any, files: list[File]) -> bool:
    """Whether the structured content is a copy of the blocks, which would give a model a file as base64."""
    text = as_text(structured) if files else ""
    return any(base64.b64encode(file.data).decode() in text for file in files if file.data)


def _said_once(texts: list[str], structured: Any) -> Any:
    """Return the structured content, with the text only if that says something else.

    Most servers repeat it as text. They wrap a value that is no object, as in `{"result": 5}`, and give
    each item of a list a text of its own.
    """
    values = [_parsed(text) for text in texts]
    if values in ([], [structured]):
        return structured
    if isinstance(structured, dict) and len(structured) == 1:
        (wrapped,) = structured.values()
        if [wrapped] in (texts, values) or wrapped in (texts, values):
            return wrapped
    return {"text": "\n".join(texts), "data": structured}


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text
