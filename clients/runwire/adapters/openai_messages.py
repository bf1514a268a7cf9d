"""A transcript as the messages of a chat-completions request. It needs no `openai` package."""

import base64
import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from runwire_protocol.parts import File, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.state import Message
from runwire_protocol.values import as_text

Json = dict[str, Any]

REASONING_FIELDS = ("reasoning_content", "reasoning")
_IMAGES = {"image/gif", "image/jpeg", "image/png", "image/webp"}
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


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


def _prompt(message: Message) -> Json:
    text = message.text
    if message.role == "context":
        source = message.author or message.agent
        text = f"[From {source}]\n{text}" if source else f"[Context]\n{text}"
    files = [item for part in message.parts if isinstance(part, File) for item in _file(part)]
    return {"role": "user", "content": _text(text) + files}


def _file(file: File) -> list[Json]:
    kind = file.media_type.partition(";")[0].strip().lower()
    if file.data is None:
        linked = kind in _IMAGES and file.url
        return [{"type": "image_url", "image_url": {"url": file.url}}] if linked else _note(file)
    if kind.startswith("text/") or kind == "application/json":
        return _text(f"[File: {file.name or kind}]\n{file.data.decode(errors='replace')}")
    encoded = base64.b64encode(file.data).decode()
    url = f"data:{kind};base64,{encoded}"
    if kind in _IMAGES:
        return [{"type": "image_url", "image_url": {"url": url}}]
    if kind in _AUDIO_FORMATS:
        return [{"type": "input_audio", "input_audio": {"data": encoded, "format": _AUDIO_FORMATS[kind]}}]
    if kind == "application/pdf":
        return [{"type": "file", "file": {"filename": file.name or "file.pdf", "file_data": url}}]
    return _note(file)


def _note(file: File) -> list[Json]:
    link = None if (file.url or "").startswith("data:") else file.url
    return _text(f"[A file that is not shown: {', '.join(filter(None, (file.name, file.media_type, link)))}]")


def _answer(message: Message) -> Json:
    prose = "".join(part.text for part in message.parts if isinstance(part, Text))
    notes = [item for part in message.parts if isinstance(part, File) for item in _note(part)]
    entry: Json = {"role": "assistant", "content": _text(prose) + notes}
    for call in (part for part in message.parts if isinstance(part, ToolCall)):
        kept = call.provider_data if isinstance(call.provider_data, dict) else {}
        function = {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()}
        sent = {"id": _call_id(call.id or call.provider_id), "type": "function", "function": function}
        if "extra_content" in kept:
            sent["extra_content"] = kept["extra_content"]
        if (field := kept.get("reasoning_field")) in REASONING_FIELDS:
            entry[field] = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
        entry.setdefault("tool_calls", []).append(sent)
    return entry


def _result(result: ToolResult) -> Json:
    text = ("Error: " if result.is_error else "") + as_text(result.output)
    id = _call_id(result.call_id or result.provider_id)
    return {"role": "tool", "tool_call_id": id, "content": _text(text)}


def _call_id(id: str | None) -> str:
    """Nine letters and digits, which is the strictest rule that a provider has for ids."""
    return base64.b32encode(hashlib.sha256(str(id).encode()).digest()).decode()[:9]
