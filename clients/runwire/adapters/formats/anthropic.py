"""A transcript as the messages of a request to Anthropic's API. It needs no `anthropic` package."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from runwire.adapters.formats.content import (
    IMAGES,
    PDF,
    Json,
    call_id,
    call_name,
    file_as_text,
    in_base64,
    kind_of,
    note,
    prompt_text,
    provider_data,
    public_link,
    text_blocks,
)
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.state import Message

_NOTHING = "[No text]"
_THINKING = ("thinking", "redacted_thinking")


def to_anthropic(messages: Iterable[Message]) -> list[Any]:
    """Turn `await turn.history()` into the `messages` of a request to Anthropic's Messages API.

    `context` messages and tool results go in the role `user`. Neighbours of one role are joined, the first
    message is a user's, and no text is blank. A file that the API cannot carry becomes a note.

    A `Reasoning` is sent back only if its `provider_data` is `{"signature": block.signature}`, for a
    `thinking` block, or `{"redacted": block.data}`, for a `redacted_thinking` block.
    """
    request: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _answer(message) if role == "assistant" else _prompt(message)
        if request and request[-1]["role"] == role:
            request[-1]["content"] += blocks
        elif blocks:
            request.append({"role": role, "content": blocks})
    if request and request[0]["role"] != "user":
        request.insert(0, {"role": "user", "content": _text(_NOTHING)})
    if request and request[-1]["role"] == "assistant" and "text" in (last := request[-1]["content"][-1]):
        last["text"] = last["text"].rstrip()  # the API refuses to continue from white space
    return request


def _text(text: str) -> list[Json]:
    return text_blocks(text) if text.strip() else []


def _prompt(message: Message) -> list[Json]:
    if message.role == "tool":
        return [_result(part) for part in message.parts if isinstance(part, ToolResult)]
    files = [block for part in message.parts if isinstance(part, File) for block in _file(part)]
    return files + _text(prompt_text(message)) or _text(_NOTHING)


def _file(file: File) -> list[Json]:
    kind = kind_of(file)
    block = "image" if kind in IMAGES else "document" if kind == PDF else None
    if block and file.data:
        source = {"type": "base64", "media_type": kind, "data": in_base64(file.data)}
        return [{"type": block, "source": source}]
    if block and public_link(file):
        return [{"type": block, "source": {"type": "url", "url": file.url}}]
    return file_as_text(file)


def _answer(message: Message) -> list[Json]:
    blocks: list[Json] = []
    found = (block for part in message.parts for block in _blocks(part))
    for kind, group in groupby(found, lambda block: block["type"]):
        alike = list(group)
        blocks += _text("".join(block["text"] for block in alike)) if kind == "text" else alike
    while blocks and blocks[-1]["type"] in _THINKING:  # a stop can leave it last, which the API refuses
        blocks.pop()
    return blocks


def _blocks(part: Part) -> list[Json]:
    kept = provider_data(part)
    match part:
        case Text(text):
            return text_blocks(text)
        case Reasoning(text) if isinstance(kept.get("signature"), str):
            return [{"type": "thinking", "thinking": text, "signature": kept["signature"]}]
        case Reasoning() if isinstance(kept.get("redacted"), str):
            return [{"type": "redacted_thinking", "data": kept["redacted"]}]
        case File():
            return note(part)
        case ToolCall():
            return [
                {"type": "tool_use", "id": call_id(part), "name": call_name(part), "input": part.arguments}
            ]
    return []


def _result(result: ToolResult) -> Json:
    content = _text(as_text(result.output)) or _text(_NOTHING)
    return {
        "type": "tool_result",
        "tool_use_id": call_id(result),
        "content": content,
        "is_error": result.is_error,
    }
