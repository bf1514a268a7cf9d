"""Splits the content of a tool's result, as an AG-UI server gives it, into its text and its files."""

import base64
import json
from contextlib import suppress
from typing import Any

from runwire.adapters.formats.content import Json
from runwire_protocol.content.files import UNKNOWN_TYPE
from runwire_protocol.content.parts import File
from runwire_protocol.content.values import as_text

_LABEL_CHARS = 200
_UNREADABLE = "[A file that could not be read]"


def text_and_files(content: str | list[Json]) -> tuple[str, list[File]]:
    files: list[File] = []
    if isinstance(content, str):
        return _without_binary_content(content, files), files
    texts = (part["text"] if part["type"] == "text" else _take_file(part, files) for part in content)
    return "\n".join(texts), files


def _without_binary_content(text: str, files: list[File]) -> str:
    """Move to `files` those that pydantic-ai sends within a result's JSON text."""

    def take(fields: Json) -> Any:
        match fields:
            case {"kind": "binary", "data": str(data), "media_type": str(media_type)}:
                return _take_file({"source": {"type": "data", "value": data, "mimeType": media_type}}, files)
        return fields

    if '"binary"' in text:
        with suppress(ValueError, RecursionError):
            value = json.loads(text, object_hook=take)
            return as_text(value) if files else text
    return text


def _take_file(part: Json, files: list[File]) -> str:
    """Add the file of a content part to `files`, and return the text that marks its place."""
    source, metadata = part["source"], part.get("metadata")
    media_type = (source.get("mimeType") or UNKNOWN_TYPE)[:_LABEL_CHARS]
    name = str(metadata.get("filename") or "")[:_LABEL_CHARS] if isinstance(metadata, dict) else ""
    if source["type"] == "url":
        files.append(File(media_type, url=source["value"], name=name or None))
    elif source["type"] == "data":
        try:
            files.append(File(media_type, base64.b64decode(source["value"], "-_"), name=name or None))
        except ValueError:
            return _UNREADABLE
    else:  # a handle that only the server's provider can resolve
        return _UNREADABLE
    return f"[File: {name or media_type}]"
