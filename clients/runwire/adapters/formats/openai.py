"""A transcript as the messages of a chat-completions request. It needs no `openai` package."""

from collections.abc import Iterable
from typing import Any

import msgspec

from runwire.adapters.formats.content import (
    IMAGES,
    PDF,
    Json,
    call_id,
    call_name,
    fetchable,
    file_as_text,
    in_base64,
    kind_of,
    note,
    prompt_text,
    provider_data,
    text_blocks,
)
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.state import Message

REASONING_FIELDS = ("reasoning_content", "reasoning")
_AUDIO_FORMATS = {"audio/mp3": "mp3", "audio/mpeg": "mp3", "audio/wav": "wav", "audio/x-wav": "wav"}


def to_openai(messages: Iterable[Message]) -> list[Any]:
    """Turn `await turn.history()` into the `messages` of a chat-completions request.

    `context` messages go in the role `user`, under their source's name. Neighbours of one role are
    joined, because many chat templates insist that roles alternate. A file that the API cannot carry
    becomes a note. Two keys of a `ToolCall`'s `provider_data` are used: `extra_content` is sent back with
    the call, and `reasoning_field` names the field in which the message's reasoning is sent back.
    """
    request: list[Json] = []
    for message in messages:
        if message.role == "tool":
            request += [_result(part) for part in message.parts if isinstance(part, ToolResult)]
            continue
        entry = _answer(message) if message.role == "assistant" else _prompt(message)
        if request and request[-1]["role"] == entry["role"]:
            earlier = request.pop()
            entry = {**earlier, **entry, "content": earlier["content"] + entry["content"]}
        request.append(entry)
    return [{**entry, "content": _simplest(entry["content"])} for entry in request]


def _simplest(content: list[Json]) -> str | list[Json]:
    """Servers without vision may accept nothing but a string."""
    if all(part["type"] == "text" for part in content):
        return "\n\n".join(part["text"] for part in content)
    return content


def _prompt(message: Message) -> Json:
    files = [item for part in message.parts if isinstance(part, File) for item in _file(part)]
    return {"role": "user", "content": text_blocks(prompt_text(message)) + files}


def _file(file: File) -> list[Json]:
    kind = kind_of(file)
    if file.data is None:
        linked = kind in IMAGES and fetchable(file)
        return [{"type": "image_url", "image_url": {"url": file.url}}] if linked else note(file)
    encoded = in_base64(file.data)
    url = f"data:{kind};base64,{encoded}"
    if kind in IMAGES:
        return [{"type": "image_url", "image_url": {"url": url}}]
    if kind in _AUDIO_FORMATS:
        return [{"type": "input_audio", "input_audio": {"data": encoded, "format": _AUDIO_FORMATS[kind]}}]
    if kind == PDF:
        return [{"type": "file", "file": {"filename": file.name or "file.pdf", "file_data": url}}]
    return file_as_text(file)


def _answer(message: Message) -> Json:
    prose = "".join(part.text for part in message.parts if isinstance(part, Text))
    notes = [item for part in message.parts if isinstance(part, File) for item in note(part)]
    entry: Json = {"role": "assistant", "content": text_blocks(prose) + notes}
    for call in (part for part in message.parts if isinstance(part, ToolCall)):
        kept = provider_data(call)
        function = {"name": call_name(call), "arguments": msgspec.json.encode(call.arguments).decode()}
        sent = {"id": call_id(call), "type": "function", "function": function}
        if "extra_content" in kept:
            sent["extra_content"] = kept["extra_content"]
        if (field := kept.get("reasoning_field")) in REASONING_FIELDS:
            entry[field] = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
        entry.setdefault("tool_calls", []).append(sent)
    return entry


def _result(result: ToolResult) -> Json:
    text = ("Error: " if result.is_error else "") + as_text(result.output)
    return {"role": "tool", "tool_call_id": call_id(result), "content": text_blocks(text)}
