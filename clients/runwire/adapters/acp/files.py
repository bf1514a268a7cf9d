"""Takes the files out of what an ACP program sends, where they are base64 text in content blocks."""

import base64
from contextlib import suppress
from typing import Any

from runwire_protocol.content.files import UNKNOWN_TYPE
from runwire_protocol.content.parts import File

_LABEL_CHARS = 200


def file_in(block: Any) -> File | None:
    """Return the file that a content block holds, if any. Raises `ValueError` if its data is not base64.

    ACP's blocks are also MCP's. A tool's raw output may have Anthropic's, which have a `source`.
    """
    match block:
        case {"type": "image" | "audio", "data": str(data), "mimeType": str(media_type)} | {
            "source": {"type": "base64", "data": str(data), "media_type": str(media_type)}
        }:
            return File(media_type[:_LABEL_CHARS], base64.b64decode(data))
        case {"type": "resource", "resource": {"blob": str(data), "uri": str(uri)} as resource}:
            media_type = str(resource.get("mimeType") or UNKNOWN_TYPE)
            name = uri.rpartition("/")[2][-_LABEL_CHARS:]
            return File(media_type[:_LABEL_CHARS], base64.b64decode(data), name=name or None)
    return None


def without_files(value: Any, files: list[File]) -> Any:
    """Copy a JSON value with a text block in place of each file at any depth, and add those to `files`."""
    with suppress(ValueError):
        if file := file_in(value):
            files.append(file)
            return {"type": "text", "text": f"[File: {file.name or file.media_type}]"}
    if isinstance(value, dict):
        return {name: without_files(item, files) for name, item in value.items()}
    return [without_files(item, files) for item in value] if isinstance(value, list) else value
