"""Converts what a graph's messages hold to runwire's parts, for the transcript to show."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from runwire.adapters.frameworks import to_plain_json
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall

ResponseParts = list[Text | Reasoning | File]
"""What one response of a model shows in an answer. Its tool calls are reported separately."""

FILE_PLACE = {"type": "runwire_file"}


def response_parts(message: AIMessage) -> ResponseParts:
    """Convert a model's message, or one chunk of it."""
    if isinstance(message.content, str) and not message.additional_kwargs:
        # Most tokens are such. For a provider that it does not know, `content_blocks` tries every format.
        return [Text(message.content)] if message.content else []
    return join_neighbours(list(_parts(message.content_blocks)))


def join_neighbours(parts: Sequence[Any]) -> ResponseParts:
    """Join neighbouring parts of text, or of reasoning, so that responses can be compared."""
    joined: ResponseParts = []
    for part_type, group in groupby(parts, type):
        alike = list(group)
        joined += alike if part_type is File else [part_type("".join(part.text for part in alike))]
    return joined


def tool_calls(message: AIMessage, id_prefix: str = "") -> list[ToolCall]:
    return [
        ToolCall(call["name"], to_plain_json(call["args"]), f"{id_prefix}{call['id']}")
        for call in message.tool_calls
    ]


def output_and_files(result: ToolMessage) -> tuple[Any, list[File]]:
    """Split a tool's result into the files whose bytes it holds, and the rest."""
    layout, files = layout_and_files(result)
    if not files:
        return to_plain_json(result.content), []
    rest = [block for block in layout if block != FILE_PLACE]
    if all(block["type"] == "text" for block in rest):
        return "\n".join(block["text"] for block in rest), files
    return to_plain_json(rest), files


def layout_and_files(result: ToolMessage) -> tuple[list[Any], list[File]]:
    """Give a result's blocks with `FILE_PLACE` for each file, and those files. With no file, give neither."""
    blocks: list[Any] = [] if isinstance(result.content, str) else result.content_blocks
    files = {at: file for at, file in enumerate(map(_file, blocks)) if file and file.data}
    layout = [FILE_PLACE if at in files else block for at, block in enumerate(blocks)]
    return layout if files else [], list(files.values())


def _parts(blocks: Sequence[Any]) -> Iterator[Text | Reasoning | File]:
    for block in blocks:
        if block["type"] == "reasoning" and block.get("reasoning"):
            yield Reasoning(block["reasoning"])
        elif block["type"] == "text" and block.get("text"):
            yield Text(block["text"])
        elif file := _file(block):
            yield file


def _file(block: Any) -> File | None:
    if block["type"] in ("image", "audio", "video", "file") and block.keys() & {"base64", "url"}:
        with suppress(ValueError):
            data = base64.b64decode(block["base64"]) if block.get("base64") else None
            name = block.get("filename") or block.get("extras", {}).get("filename")
            return File(block.get("mime_type") or "application/octet-stream", data, block.get("url"), name)
    return None
