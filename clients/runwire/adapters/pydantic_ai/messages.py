"""Converts a transcript to pydantic-ai's message history."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_ai import messages as m
from pydantic_core import to_jsonable_python

from runwire.adapters.formats.content import (
    Json,
    call_id,
    calls_of,
    prompt_text,
    provider_data,
    results_of,
    tool_name,
)
from runwire.adapters.formats.files import IMAGES_AND_PDF, file_placeholder, for_model
from runwire_protocol.content.parts import File, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message

_PROVIDER_DATA_FIELD = "pydantic_ai"
"""The field of a part's `provider_data` under which this adapter keeps its own data."""

_FIELDS_TO_SEND_BACK = ("id", "signature", "provider_name", "provider_details")


def to_provider_data(part: Any) -> Json | None:
    """Collect the fields that a provider wants back with a part of its response, as `provider_data`.

    A call of one of the provider's own tools is only marked as `native`.
    """
    if isinstance(part, m.NativeToolCallPart):
        return {_PROVIDER_DATA_FIELD: {"native": True}}
    fields = {name: getattr(part, name) for name in _FIELDS_TO_SEND_BACK if getattr(part, name, None)}
    if "provider_name" not in fields:
        return None
    return {_PROVIDER_DATA_FIELD: to_jsonable_python(fields, bytes_mode="base64")}


def to_pydantic_ai(
    messages: Iterable[Message],
) -> tuple[list[m.ModelMessage], str | list[m.UserContent] | None]:
    """Convert `await turn.history()` to the `message_history` and the prompt that `agent.run` takes.

    The prompt is the last message, or None if that is an answer or a tool's result. Calls of a provider's own
    tools are left out with their results, because the provider refuses them in the form of ordinary calls.
    """
    history: list[m.ModelMessage] = []
    prompt = None
    native_call_ids: set[str | None] = set()
    for message in messages:
        if prompt is not None:
            history.append(m.ModelRequest([m.UserPromptPart(prompt)]))
            prompt = None
        if message.role == "assistant":
            native_call_ids |= {call.id for call in calls_of(message) if "native" in _kept_fields(call)}
            parts = [converted for part in message.parts for converted in _response_parts(part)]
            if parts:
                providers = (getattr(part, "provider_name", None) for part in parts)
                history.append(m.ModelResponse(parts, provider_name=next(filter(None, providers), None)))
        elif message.role == "tool":
            results = [result for result in results_of(message) if result.call_id not in native_call_ids]
            if results:
                history.append(m.ModelRequest([_return_part(result) for result in results]))
        else:
            prompt = _user_prompt(message)
    return history, prompt


def _user_prompt(message: Message) -> str | list[m.UserContent]:
    text = prompt_text(message)
    files = [_file_content(file) for file in files_of(message)]
    return [text, *files] if text and files else files or text


def _file_content(file: File) -> m.UserContent:
    """Convert a user's file. No URL is passed on, as pydantic-ai may fetch it from the worker's network."""
    taken = for_model(file, IMAGES_AND_PDF)
    return (
        taken if isinstance(taken, str) else m.BinaryContent(taken.data or b"", media_type=taken.media_type)
    )


def _kept_fields(part: Part) -> Json:
    """Return the fields that `to_provider_data` stored with a part."""
    return dict(provider_data(part).get(_PROVIDER_DATA_FIELD, {}))


def _response_parts(part: Part) -> Iterator[m.ModelResponsePart]:
    fields = _kept_fields(part)
    match part:
        case Text(text):
            yield m.TextPart(text, **fields)
        case Reasoning(text):
            yield m.ThinkingPart(text, **fields)
        case ToolCall() if "native" not in fields:
            yield m.ToolCallPart(tool_name(part.name), part.arguments, call_id(part), **fields)
        case File(media_type, bytes(data)):
            yield m.FilePart(m.BinaryContent(data, media_type=media_type), **fields)
        case File():
            yield m.TextPart(file_placeholder(part))


def _return_part(result: ToolResult) -> m.ToolReturnPart:
    return m.ToolReturnPart(
        result.name, result.output, call_id(result), outcome="failed" if result.is_error else "success"
    )
