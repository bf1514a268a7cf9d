"""Converts between a run's parts and those of a `UIMessage`.

What a run's part has no field for is kept in its `provider_data`, and goes back to the route as it came.
"""

from typing import Any

from runwire.adapters.ai_sdk.chunks import picked
from runwire.adapters.fitting.omissions import FRAMEWORK_PREFIX
from runwire.adapters.formats.content import Json, call_id, provider_data
from runwire.adapters.formats.files import decode_data_url, file_placeholder, is_data_url, to_url
from runwire.adapters.formats.links import public_url
from runwire.adapters.formats.ui_parts import data_part, document_url, is_transient, source_part
from runwire.adapters.upstream import MalformedStream
from runwire.agents.turn import NAME_CHARS
from runwire_protocol.content.parts import (
    PROSE,
    AddablePart,
    Data,
    File,
    Part,
    Reasoning,
    Source,
    Text,
    ToolCall,
    ToolResult,
)
from runwire_protocol.content.values import as_text

_PROVIDERS = "ai_sdk"
"""Holds the fields that are for the model's provider. They are left out if a request is refused."""
_SDKS = f"{FRAMEWORK_PREFIX}ai_sdk"
"""Holds the fields that are for the SDK itself."""
_JOINS_STEP = f"{FRAMEWORK_PREFIX}joins_step"
"""Marks a call that is not the first of its step. In a run, each reported call has a message of its own."""
_HIDDEN_PART = "part"


def _kept(providers: Json, sdks: Json | None = None) -> Json | None:
    return {name: fields for name, fields in {_PROVIDERS: providers, _SDKS: sdks}.items() if fields} or None


def _restored(part: Part, holder: str = _PROVIDERS) -> Json:
    fields = provider_data(part).get(holder)
    return fields if isinstance(fields, dict) else {}


# From the route


def signature_of(prose: Json) -> Text | Reasoning | None:
    """Return the empty part that gives streamed text or reasoning its provider's data, if it has any."""
    kept = _kept(picked(prose, "providerMetadata", "citations"))
    return PROSE[prose["type"]]("", provider_data=kept) if kept else None


def from_ui(part: Json) -> AddablePart:
    """Convert a part that comes whole. One that only the model reads, such as `custom`, is not shown."""
    providers = picked(part, "providerMetadata")
    match part["type"]:
        case "source-url":
            return Source(
                part["url"], part.get("title"), provider_data=_kept(providers, picked(part, "sourceId"))
            )
        case "source-document":
            return Source(document_url(part), part["title"], provider_data=_kept(providers))
        case "file":
            url, name = part["url"], part.get("filename", "")[:NAME_CHARS] or None
            content: Json = {"data": _bytes_of(url)} if is_data_url(url) else {"url": url}
            return File(part["mediaType"][:NAME_CHARS], name=name, provider_data=_kept(providers), **content)
    return Reasoning("", provider_data=_kept({_HIDDEN_PART: part}))


def _bytes_of(url: str) -> bytes:
    try:
        return decode_data_url(url)[1]
    except ValueError as error:
        raise MalformedStream("a file with a valid data URL", str(error)) from None


def data_from_ui(part: Json, id: str | None) -> Data:
    """Convert a data part, which has the id `id` in the run."""
    own_id = {} if id == part.get("id") else picked(part, "id")
    name = part["type"].removeprefix("data-")[:NAME_CHARS]
    return Data(name, part.get("data"), id, provider_data=_kept({}, own_id))


def call_from_ui(part: Json, *, joins_step: bool) -> ToolCall:
    sdks = picked(part, "type", "providerExecuted", "title", "toolMetadata")
    if not isinstance(part["input"], dict):  # a history has only objects as arguments
        sdks["input"] = part["input"]
    kept = (_kept(picked(part, "callProviderMetadata"), sdks) or {}) | {_JOINS_STEP: joins_step}
    name = part.get("toolName", part["type"].removeprefix("tool-"))
    return ToolCall(name, part["input"], part["toolCallId"], provider_data=kept)


def kept_with_result(part: Json) -> Json | None:
    return _kept(picked(part, "resultProviderMetadata"))


# To the route


def to_ui(part: Part) -> list[Json]:
    """Convert any part of an answer but a call."""
    fields = _restored(part) | _restored(part, _SDKS)
    match part:
        case Text() | Reasoning():
            hidden = [fields.pop(_HIDDEN_PART)] if _HIDDEN_PART in fields else []
            prose = {"type": part.type, "text": part.text, "state": "done", **fields}
            return [prose, *hidden] if part.text or fields else hidden
        case File():
            return [file_to_ui(part) | fields]
        case Source():
            return [source_part(part) | fields]
        case Data() if not is_transient(part):
            return [data_part(part) | fields]
    return []


def file_to_ui(file: File) -> Json:
    """Convert a file, or give a note for it. The SDK fetches a link, so that must be on the public web."""
    if file.data is None and not (is_data_url(file.url or "") or public_url(file)):
        return {"type": "text", "text": file_placeholder(file)}
    name = {"filename": file.name} if file.name else {}
    return {"type": "file", "mediaType": file.media_type, "url": to_url(file), **name}


def joins_step(call: ToolCall) -> bool:
    return bool(provider_data(call).get(_JOINS_STEP))


def call_to_ui(call: ToolCall, result: ToolResult) -> Json:
    """Convert a call with its result.

    A route may check each call against its own tools. So one that it did not make, or that was shortened, is
    a `dynamic-tool`, which is never checked.
    """
    part: Json = {"toolCallId": call.provider_id or call_id(call), "input": call.arguments}
    part |= _restored(call) | _restored(call, _SDKS) | _restored(result)
    if call.dropped_chars or result.dropped_chars or part.get("type") != f"tool-{call.name}":
        part |= {"type": "dynamic-tool", "toolName": call.name}
    # Only a route that has asked for an approval knows this state, and a provider would miss its own id.
    if result.denied and _restored(call, _SDKS) and not part.get("providerExecuted"):
        approval = {"id": call_id(call), "approved": False, "reason": as_text(result.output)}
        return part | {"state": "output-denied", "approval": approval}
    return part | outcome(result.output, is_error=result.is_error)


def outcome(output: Any, *, is_error: bool) -> Json:
    """Return the fields of a tool's part that has its result."""
    if is_error:
        return {"state": "output-error", "errorText": as_text(output)}
    return {"state": "output-available", "output": output}
