"""Converts a transcript to the messages of a request to Anthropic's API. It needs no `anthropic` package."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from runwire.adapters.formats.anthropic_limits import for_anthropic, with_newest_files, without_stale_thinking
from runwire.adapters.formats.content import (
    NO_TEXT,
    Json,
    call_id,
    prompt_text,
    provider_data,
    results_of,
    text_blocks,
    tool_name,
    under_source_line,
)
from runwire.adapters.formats.files import PDF_TYPE, file_placeholder, to_base64
from runwire.adapters.formats.role_order import go_on_after, with_user_first, with_user_last
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall
from runwire_protocol.messages.history import files_of, whole_rounds
from runwire_protocol.state import Message


def to_anthropic(messages: Iterable[Message], *, authors: bool = False) -> list[Any]:
    """Turn `await turn.history()`, or any slice of it, into the `messages` of a request to Anthropic's API.

    A call or a result whose other half is not in the slice is left out. With `authors`, each user's message
    starts with a line that says who wrote it.

    `context` messages and tool results go in the role `user`. Neighbours of one role are joined, the first
    and the last message are a user's, and no text is blank. A text file goes as text. A file that the API
    cannot carry, or that is past its limits, becomes a note.

    A `Reasoning` is sent back only if its `provider_data` is `{"signature": block.signature}`, for a
    `thinking` block, or `{"redacted": block.data}`, for a `redacted_thinking` block. It is left out once the
    messages before it differ from the `history()` that it followed, as the API then refuses it.
    """
    history = without_stale_thinking(with_newest_files(whole_rounds(list(messages))))
    request: list[Json] = []
    for message in with_user_first(with_user_last(history)):
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _assistant_blocks(message) if role == "assistant" else _user_blocks(message, authors)
        if request and request[-1]["role"] == role == "assistant" and any(map(_is_thinking, blocks)):
            # It was signed in a request that ended with this message.
            request.append({"role": "user", "content": _user_blocks(go_on_after(message), authors)})
        if request and request[-1]["role"] == role:
            request[-1]["content"] += blocks
        else:
            request.append({"role": role, "content": blocks})
    return request


def _blocks_unless_blank(text: str) -> list[Json]:
    return text_blocks(text) if text.strip() else []


def _user_blocks(message: Message, authors: bool) -> list[Json]:
    files = [_file_block(file) for file in files_of(message)]
    if message.role == "tool":
        return [_result_block(message, files)]
    if authors:
        return under_source_line(message, files + _blocks_unless_blank(message.text))
    return files + _blocks_unless_blank(prompt_text(message)) or text_blocks(NO_TEXT)


def _file_block(file: File) -> Json:
    taken = for_anthropic(file)
    if isinstance(taken, str):
        return {"type": "text", "text": taken}
    source = {"type": "url", "url": taken.url}
    if taken.data:
        source = {"type": "base64", "media_type": taken.media_type, "data": to_base64(taken.data)}
    return {"type": "document" if taken.media_type == PDF_TYPE else "image", "source": source}


def _is_thinking(block: Json) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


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
    while blocks and _is_thinking(blocks[-1]):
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
                {
                    "type": "tool_use",
                    "id": call_id(part),
                    "name": tool_name(part.name),
                    "input": part.arguments,
                }
            ]
    return []


def _result_block(message: Message, files: list[Json]) -> Json:
    (result,) = results_of(message)
    if result.is_error:  # an error's content can only be text
        files = [block for file in files_of(message) for block in text_blocks(file_placeholder(file))]
    return {
        "type": "tool_result",
        "tool_use_id": call_id(result),
        "content": _blocks_unless_blank(message.text) + files or text_blocks(NO_TEXT),
        "is_error": result.is_error,
    }
