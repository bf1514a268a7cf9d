"""Converts a transcript to the messages of a request to Anthropic's API. It needs no `anthropic` package."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from runwire.adapters.formats.content import (
    IMAGE_TYPES,
    PDF_TYPE,
    Json,
    call_id,
    call_name,
    file_as_text,
    file_placeholder,
    files_of,
    prompt_text,
    provider_data,
    results_of,
    text_blocks,
    to_base64,
    under_source_line,
)
from runwire.adapters.formats.links import public_url
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.history import bare_media_type, whole_rounds
from runwire_protocol.state import Message

_NO_TEXT = "[No text]"
"""Stands in for the content of a message or a result that has none, which the API would refuse."""

_THINKING_TYPES = ("thinking", "redacted_thinking")


def to_anthropic(messages: Iterable[Message], *, authors: bool = False) -> list[Any]:
    """Turn `await turn.history()`, or any slice of it, into the `messages` of a request to Anthropic's API.

    A call or a result whose other half is not in the slice is left out. With `authors`, each user's message
    starts with a line that says who wrote it.

    `context` messages and tool results go in the role `user`. Neighbours of one role are joined, the first
    message is a user's, and no text is blank. A file that the API cannot carry becomes a note.

    A `Reasoning` is sent back only if its `provider_data` is `{"signature": block.signature}`, for a
    `thinking` block, or `{"redacted": block.data}`, for a `redacted_thinking` block.
    """
    request: list[Json] = []
    for message in whole_rounds(list(messages)):
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _assistant_blocks(message) if role == "assistant" else _user_blocks(message, authors)
        if request and request[-1]["role"] == role:
            request[-1]["content"] += blocks
        elif blocks:
            request.append({"role": role, "content": blocks})
    if request and request[0]["role"] != "user":
        request.insert(0, {"role": "user", "content": text_blocks(_NO_TEXT)})
    if request and request[-1]["role"] == "assistant":
        last_block = request[-1]["content"][-1]
        if "text" in last_block:  # the API refuses to continue an answer that ends in white space
            last_block["text"] = last_block["text"].rstrip()
    return request


def _blocks_unless_blank(text: str) -> list[Json]:
    return text_blocks(text) if text.strip() else []


def _user_blocks(message: Message, authors: bool) -> list[Json]:
    if message.role == "tool":
        return [_result_block(result) for result in results_of(message)]
    blocks = [block for file in files_of(message) for block in _file_blocks(file)]
    if authors:
        return under_source_line(message, blocks + _blocks_unless_blank(message.text))
    blocks += _blocks_unless_blank(prompt_text(message))
    return blocks or text_blocks(_NO_TEXT)


def _file_blocks(file: File) -> list[Json]:
    media_type = bare_media_type(file)
    if media_type in IMAGE_TYPES or media_type == PDF_TYPE:
        block_type = "document" if media_type == PDF_TYPE else "image"
        if file.data:
            source = {"type": "base64", "media_type": media_type, "data": to_base64(file.data)}
            return [{"type": block_type, "source": source}]
        if public_url(file):
            return [{"type": block_type, "source": {"type": "url", "url": file.url}}]
    return text_blocks(file_as_text(file))


def _assistant_blocks(message: Message) -> list[Json]:
    """Convert an answer to content blocks, with neighbouring text blocks joined into one."""
    blocks: list[Json] = []
    unjoined = (block for part in message.parts for block in _part_blocks(part))
    for block_type, group in groupby(unjoined, lambda block: block["type"]):
        if block_type == "text":
            blocks += _blocks_unless_blank("".join(block["text"] for block in group))
        else:
            blocks += group
    # An answer that was stopped can end in thinking, which the API refuses.
    while blocks and blocks[-1]["type"] in _THINKING_TYPES:
        blocks.pop()
    return blocks


def _part_blocks(part: Part) -> list[Json]:
    data = provider_data(part)
    match part:
        case Text(text):
            return text_blocks(text)
        case Reasoning(text) if isinstance(data.get("signature"), str):
            return [{"type": "thinking", "thinking": text, "signature": data["signature"]}]
        case Reasoning() if isinstance(data.get("redacted"), str):
            return [{"type": "redacted_thinking", "data": data["redacted"]}]
        case File():
            return text_blocks(file_placeholder(part))
        case ToolCall():
            return [
                {"type": "tool_use", "id": call_id(part), "name": call_name(part), "input": part.arguments}
            ]
    return []


def _result_block(result: ToolResult) -> Json:
    return {
        "type": "tool_result",
        "tool_use_id": call_id(result),
        "content": _blocks_unless_blank(as_text(result.output)) or text_blocks(_NO_TEXT),
        "is_error": result.is_error,
    }
