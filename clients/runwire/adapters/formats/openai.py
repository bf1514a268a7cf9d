"""Converts a transcript to the messages of a chat-completions request. It needs no `openai` package."""

from collections.abc import Iterable
from typing import Any

from runwire.adapters.formats.content import (
    IMAGE_TYPES,
    PDF_TYPE,
    Json,
    call_id,
    calls_of,
    file_as_text,
    file_placeholder,
    files_of,
    function_call,
    prompt_text,
    provider_data,
    results_of,
    text_blocks,
    to_base64,
    under_source_line,
)
from runwire.adapters.formats.links import fetchable_url
from runwire_protocol.content.parts import File, Reasoning, Text, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.history import bare_media_type, whole_rounds
from runwire_protocol.state import Message

REASONING_FIELDS = ("reasoning_content", "reasoning")
"""The names that different servers give to the field of a message that holds a model's reasoning."""

_AUDIO_FORMATS = {"audio/mp3": "mp3", "audio/mpeg": "mp3", "audio/wav": "wav", "audio/x-wav": "wav"}


def to_openai(messages: Iterable[Message], *, authors: bool = False) -> list[Any]:
    """Turn `await turn.history()`, or any slice of it, into the `messages` of a chat-completions request.

    A call or a result whose other half is not in the slice is left out. With `authors`, each user's message
    starts with a line that says who wrote it.

    `context` messages go in the role `user`, under their source's name. Neighbours of one role are
    joined, because many chat templates insist that roles alternate. A file that the API cannot carry
    becomes a note. Two fields of a `ToolCall`'s `provider_data` are used: `extra_content` is sent back with
    the call, and `reasoning_field` names the field in which the message's reasoning is sent back.
    """
    request: list[Json] = []
    for message in whole_rounds(list(messages)):
        if message.role == "tool":
            request += map(_tool_message, results_of(message))
            continue
        entry = (
            _assistant_message(message) if message.role == "assistant" else _user_message(message, authors)
        )
        if request and request[-1]["role"] == entry["role"]:
            earlier = request.pop()
            entry = {**earlier, **entry, "content": earlier["content"] + entry["content"]}
        request.append(entry)
    return [{**entry, "content": _string_if_only_text(entry["content"])} for entry in request]


def _string_if_only_text(blocks: list[Json]) -> str | list[Json]:
    """Join the blocks into a string if all are text. A server without vision may accept only a string."""
    if all(block["type"] == "text" for block in blocks):
        return "\n\n".join(block["text"] for block in blocks)
    return blocks


def _user_message(message: Message, authors: bool) -> Json:
    files = [block for file in files_of(message) for block in _file_blocks(file)]
    if authors:
        return {"role": "user", "content": under_source_line(message, text_blocks(message.text) + files)}
    return {"role": "user", "content": text_blocks(prompt_text(message)) + files}


def _file_blocks(file: File) -> list[Json]:
    media_type = bare_media_type(file)
    if file.data is None:
        if media_type in IMAGE_TYPES and fetchable_url(file):
            return [{"type": "image_url", "image_url": {"url": file.url}}]
        return text_blocks(file_placeholder(file))
    encoded = to_base64(file.data)
    url = f"data:{media_type};base64,{encoded}"
    if media_type in IMAGE_TYPES:
        return [{"type": "image_url", "image_url": {"url": url}}]
    if media_type in _AUDIO_FORMATS:
        audio = {"data": encoded, "format": _AUDIO_FORMATS[media_type]}
        return [{"type": "input_audio", "input_audio": audio}]
    if media_type == PDF_TYPE:
        return [{"type": "file", "file": {"filename": file.name or "file.pdf", "file_data": url}}]
    return text_blocks(file_as_text(file))


def _assistant_message(message: Message) -> Json:
    blocks = text_blocks("".join(part.text for part in message.parts if isinstance(part, Text)))
    for file in files_of(message):
        blocks += text_blocks(file_placeholder(file))
    entry: Json = {"role": "assistant", "content": blocks}
    for call in calls_of(message):
        data = provider_data(call)
        converted = function_call(call)
        if "extra_content" in data:
            converted["extra_content"] = data["extra_content"]
        if data.get("reasoning_field") in REASONING_FIELDS:
            reasoning = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
            entry[data["reasoning_field"]] = reasoning
        entry.setdefault("tool_calls", []).append(converted)
    return entry


def _tool_message(result: ToolResult) -> Json:
    text = ("Error: " if result.is_error else "") + as_text(result.output)
    return {"role": "tool", "tool_call_id": call_id(result), "content": text_blocks(text)}
