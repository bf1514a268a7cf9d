"""Converts events from the forms of AG-UI 0.x, and requests to them.

A server tells its version only in a response, and 0.x not even there. So events are taken in either form,
and a request that is refused outright is made once more in the older one.
"""

from typing import Any

from runwire.adapters.formats.content import Json

_MESSAGE_FIELDS = ("id", "role", "name", "content", "toolCalls", "toolCallId")
_CALL_FIELDS = ("id", "type", "function")


def newer_event(fields: Json) -> Json:
    """Return an event's JSON as AG-UI 1.0 has it."""
    match fields:
        case {"type": "THINKING_TEXT_MESSAGE_CONTENT"}:
            return fields | {"type": "REASONING_MESSAGE_CHUNK"}
        case {"type": "THINKING_TEXT_MESSAGE_END"}:
            return {"type": "REASONING_END", "messageId": ""}
        case {"type": "REASONING_MESSAGE_START"}:
            return fields | {"role": "reasoning"}
        case {"type": "RUN_STARTED"}:
            return fields | {"input": None}
        case {"type": "RUN_FINISHED", "outcome": "success"}:
            return fields | {"outcome": None}
    return fields


def newer_part(part: Any) -> Any:
    """Return a part of a message's content as AG-UI 1.0 has it."""
    match part:
        case {"type": "binary", "mimeType": media_type}:
            kind = "data" if part.get("data") else "url"
            source = {"type": kind, "value": part.get(kind) or "", "mimeType": media_type}
            return file_part(source, part.get("filename"))
    return part


def file_part(source: Json, name: str | None) -> Json:
    """Make the content part for a file's `source`."""
    family = source["mimeType"].partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "document"
    return {"type": kind, "source": source} | ({"metadata": {"filename": name}} if name else {})


def older_request(request: Json) -> Json:
    """Return a request without the fields and roles that early versions refuse."""
    messages = [_older_message(message) for message in request["messages"] if message["role"] != "reasoning"]
    rest = {name: value for name, value in request.items() if name != "protocolVersion"}
    return rest | {"messages": messages}


def _older_message(message: Json) -> Json:
    older = {name: message[name] for name in _MESSAGE_FIELDS if name in message}
    if calls := message.get("toolCalls"):
        older["toolCalls"] = [{name: call[name] for name in _CALL_FIELDS} for call in calls]
    if isinstance(parts := message.get("content"), list):
        if message["role"] == "user":
            older["content"] = [_older_part(part) for part in parts]
        else:
            older["content"] = "\n\n".join(part.get("text", "[A file is left out here.]") for part in parts)
    return older


def _older_part(part: Json) -> Json:
    if part["type"] == "text":
        return part
    source = part["source"]
    binary = {"type": "binary", "mimeType": source.get("mimeType"), source["type"]: source["value"]}
    match part:
        case {"metadata": {"filename": name}}:
            return binary | {"filename": name}
    return binary
