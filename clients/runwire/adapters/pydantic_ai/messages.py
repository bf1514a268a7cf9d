"""A transcript as pydantic-ai's message history."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_ai import messages as m
from pydantic_core import to_jsonable_python

from runwire.adapters.formats.content import (
    IMAGES,
    PDF,
    Json,
    call_id,
    call_name,
    file_as_text,
    kind_of,
    note,
    prompt_text,
    provider_data,
)
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.state import Message

_KEY = "pydantic_ai"
_SIGNED = ("id", "signature", "provider_name", "provider_details")


def signature(part: Any) -> Json | None:
    """What a provider wants back with a part of its response, as `provider_data`."""
    if isinstance(part, m.NativeToolCallPart):
        return {_KEY: {"native": True}}
    kept = {field: value for field in _SIGNED if (value := getattr(part, field, None))}
    return {_KEY: to_jsonable_python(kept, bytes_mode="base64")} if "provider_name" in kept else None


def to_pydantic_ai(
    messages: Iterable[Message],
) -> tuple[list[m.ModelMessage], str | list[m.UserContent] | None]:
    """The history, and apart from it the last message if that is a prompt."""
    history: list[m.ModelMessage] = []
    prompt = None
    native: set[str | None] = set()  # a provider refuses its own tools' calls in the form of the agent's
    for message in messages:
        if prompt is not None:
            history.append(m.ModelRequest([m.UserPromptPart(prompt)]))
            prompt = None
        if message.role == "assistant":
            native |= {p.id for p in message.parts if isinstance(p, ToolCall) and "native" in _signed(p)}
            if parts := [made for part in message.parts for made in _response(part)]:
                providers = (getattr(part, "provider_name", None) for part in parts)
                history.append(m.ModelResponse(parts, provider_name=next(filter(None, providers), None)))
        elif message.role != "tool":
            prompt = _prompt(message)
        elif results := [p for p in message.parts if isinstance(p, ToolResult) and p.call_id not in native]:
            history.append(m.ModelRequest([_result(part) for part in results]))
    return history, prompt


def _prompt(message: Message) -> str | list[m.UserContent]:
    text = prompt_text(message)
    files = [_file(part) for part in message.parts if isinstance(part, File)]
    return [*([text] if text else []), *files] if files else text


def _file(file: File) -> m.UserContent:
    """A link is never passed on, because pydantic-ai may fetch it from the worker's own network."""
    kind = kind_of(file)
    if file.data is not None and (kind in IMAGES or kind == PDF):
        return m.BinaryContent(file.data, media_type=kind)
    return str(file_as_text(file)[0]["text"])


def _signed(part: Part) -> Json:
    return dict(provider_data(part).get(_KEY, {}))


def _response(part: Part) -> Iterator[m.ModelResponsePart]:
    signed = _signed(part)
    match part:
        case Text(text):
            yield m.TextPart(text, **signed)
        case Reasoning(text):
            yield m.ThinkingPart(text, **signed)
        case ToolCall() if "native" not in signed:
            yield m.ToolCallPart(call_name(part), part.arguments, call_id(part), **signed)
        case File(media_type, bytes(data)):
            yield m.FilePart(m.BinaryContent(data, media_type=media_type), **signed)
        case File():
            yield m.TextPart(note(part)[0]["text"])


def _result(result: ToolResult) -> m.ToolReturnPart:
    return m.ToolReturnPart(
        result.name, result.output, call_id(result), outcome="failed" if result.is_error else "success"
    )
