"""Parses and checks one chunk of the AI SDK's UI message stream."""

import json
import re
from typing import Any

import msgspec

from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import MalformedStream
from runwire_protocol.content.surrogates import mend_value

DONE = "[DONE]"
"""The data of a stream's last event, and the type of the chunk that stands for it."""

_CALL: dict[str, type] = {"toolCallId": str}
_REQUIRED: dict[str, dict[str, type]] = {
    "start": {},
    "start-step": {},
    "reset-step": {},
    "finish-step": {},
    "finish": {},
    "abort": {},
    "error": {"errorText": str},
    "message-metadata": {},
    "text-start": {"id": str},
    "text-delta": {"id": str, "delta": str},
    "text-end": {"id": str},
    "reasoning-start": {"id": str},
    "reasoning-delta": {"id": str, "delta": str},
    "reasoning-end": {"id": str},
    "tool-input-start": _CALL | {"toolName": str},
    "tool-input-delta": _CALL | {"inputTextDelta": str},
    "tool-input-available": _CALL | {"toolName": str},
    "tool-input-error": _CALL | {"toolName": str, "errorText": str},
    "tool-approval-request": _CALL | {"approvalId": str},
    "tool-approval-response": {"approvalId": str, "approved": bool},
    "tool-output-available": _CALL,
    "tool-output-error": _CALL | {"errorText": str},
    "tool-output-denied": _CALL,
    "source-url": {"sourceId": str, "url": str},
    "source-document": {"sourceId": str, "mediaType": str, "title": str},
    "file": {"url": str, "mediaType": str},
    "reasoning-file": {"url": str, "mediaType": str},
    "custom": {"kind": str},
    "steering-message": {"id": str, "parts": list},
    "data-": {},
}
_OPTIONAL: dict[str, Any] = {
    **dict.fromkeys(["filename", "finishReason", "id", "messageId", "reason", "signature", "title"], str),
    **dict.fromkeys(["dynamic", "isAutomatic", "preliminary", "providerExecuted", "transient"], bool),
    "citations": list,
    "lateToolCallIds": list[str],
    "providerMetadata": dict[str, dict[str, Any]],
    "runningToolResults": list[dict[str, Any]],
    "toolMetadata": dict,
}
_DELTAS = ("delta", "inputTextDelta")
"""The fields that may end in half of a character, whose other half comes in the next chunk."""
_TYPE = re.compile(r"[a-z][a-z-]*")


def parse_chunk(data: bytearray) -> Json | None:
    """Parse one chunk. Return None if its type is unknown, as one from a later AI SDK may be.

    An optional field that is null is left out.
    """
    if data == DONE.encode():
        return {"type": DONE}
    try:
        return _checked(_decode(data))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise MalformedStream("a chunk of a UI message stream", data.decode(errors="replace")) from None


def _decode(data: bytearray) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # JavaScript cuts strings in the middle of characters, which msgspec refuses
        fields = json.loads(data, parse_constant=int)
        return mend_value(fields) | picked(fields, *_DELTAS)


def _checked(chunk: Json) -> Json | None:
    kind = chunk["type"]
    required = _REQUIRED.get("data-" if kind.startswith("data-") else kind)
    if required is None and _TYPE.fullmatch(kind):
        return None
    if required is None or not all(isinstance(chunk[name], each) for name, each in required.items()):
        raise ValueError(kind)
    for name in chunk.keys() & _OPTIONAL.keys():
        if chunk[name] is None:
            del chunk[name]
        else:
            msgspec.convert(chunk[name], _OPTIONAL[name])
    return chunk


def picked(fields: Json, *names: str) -> Json:
    """Return those of the named fields that are there."""
    return {name: fields[name] for name in names if name in fields}
