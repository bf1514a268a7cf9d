"""Converts what a pydantic-ai agent writes, calls and returns to the parts of a transcript."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from pydantic_ai import messages as m

from runwire.adapters.formats.content import Json, provider_data
from runwire.adapters.frameworks import to_plain_json
from runwire_protocol.content.parts import AddablePart, File, Part, Reasoning, Text, ToolCall

_FIELDS = "pydantic_ai"
"""The key of a part's `provider_data` that has the fields which the provider wants back with the part."""
_CALL = "pydantic_ai_call"
"""The key of a call's `provider_data` that has what `to_call` stores."""

_FIELDS_TO_SEND_BACK = ("id", "signature", "provider_name", "provider_details")


def to_parts(response_parts: Iterable[m.ModelResponsePart]) -> list[AddablePart]:
    """Convert a response's text, thinking and files to what `StreamingMessage.write` takes."""
    return [written for part in response_parts for written in (*content_of(part), *signature_of(part))]


def content_of(part: m.ModelResponsePart) -> list[AddablePart]:
    match part:
        case m.TextPart(content=text) if text:
            return [Text(text)]
        case m.ThinkingPart(content=text) if text:
            return [Reasoning(text)]
        case m.FilePart(content=file):
            return [File(file.media_type, file.data, provider_data=_provider_data(part) or None)]
    return []


def signature_of(part: m.ModelResponsePart) -> list[AddablePart]:
    """Give the empty part that ends a text or a thinking, if the provider wants anything back with it."""
    if not isinstance(part, m.TextPart | m.ThinkingPart) or not (data := _provider_data(part)):
        return []
    return [
        Text("", provider_data=data) if isinstance(part, m.TextPart) else Reasoning("", provider_data=data)
    ]


def to_call(part: m.BaseToolCallPart, *, joins: bool) -> ToolCall:
    """Convert a call. It `joins` the call before it if both are of one response.

    It keeps that, the arguments' `text` as the model wrote it, its tool's `kind`, and a new effect `key`.
    """
    text = part.args if isinstance(part.args, str) else None
    data = _provider_data(part) | {
        _CALL: {"text": text, "joins": joins, "kind": part.tool_kind, "key": uuid4().hex}
    }
    return ToolCall(part.tool_name, part.args or {}, part.tool_call_id, provider_data=data)


def to_result(
    part: m.BaseToolReturnPart, more: str | Iterable[m.UserContent] | None
) -> tuple[Any, list[File]]:
    """Part a tool's result into its JSON value and its files. `more` is the `content` of a `ToolReturn`."""
    items = part.content_items()
    values = [item for item in items if not m.is_multi_modal_content(item)]
    output = part.content if len(values) == len(items) else values[0] if len(values) == 1 else values or None
    return to_plain_json(output), to_files([*items, *(() if isinstance(more, str) else more or ())])


def to_files(items: Iterable[Any]) -> list[File]:
    """Convert those of `items` that are files, or links to files."""
    return [
        File(item.media_type, item.data)
        if isinstance(item, m.BinaryContent)
        else File(_label_of(item), url=item.url)
        for item in items
        if isinstance(item, m.BinaryContent | m.FileUrl)
    ]


def _label_of(link: m.FileUrl) -> str:
    try:
        return link.media_type
    except ValueError:  # its address has no known suffix
        return "application/octet-stream"


def _provider_data(part: Any) -> Json:
    """Collect the fields that a provider wants back. A call of one of its own tools is only marked."""
    if isinstance(part, m.NativeToolCallPart):
        return {_FIELDS: {"native": True}}
    fields = {name: getattr(part, name) for name in _FIELDS_TO_SEND_BACK if getattr(part, name, None)}
    return {_FIELDS: to_plain_json(fields)} if "provider_name" in fields else {}


def kept_fields(part: Part) -> Json:
    """Return the fields that the provider wants back with a part."""
    return dict(provider_data(part).get(_FIELDS, {}))


def call_details(call: ToolCall) -> Json:
    """Return what `to_call` stored. A call that came from elsewhere has none of it."""
    return dict(provider_data(call).get(_CALL, {}))
