"""A transcript as the messages of a request to an AG-UI server."""

from collections.abc import Iterable

import msgspec

from runwire.adapters.formats.content import (
    Json,
    call_id,
    call_name,
    fetchable,
    in_base64,
    kind_of,
    note,
    prompt_text,
    provider_data,
    text_blocks,
)
from runwire_protocol.content.parts import BasePart, File, Reasoning, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.state import Message

SIGNATURE = "encryptedValue"
"""The field of a message or a call that a server wants back unchanged. It is kept in `provider_data`."""


def to_ag_ui(history: Iterable[Message]) -> list[Json]:
    messages: list[Json] = []
    for message in history:
        if message.role == "assistant":
            messages += _answer(message)
        elif message.role == "tool":
            messages += [
                result(message.id, call_id(p), p) for p in message.parts if isinstance(p, ToolResult)
            ]
        else:
            files = [block for part in message.parts if isinstance(part, File) for block in _file(part)]
            text = prompt_text(message)
            content = text_blocks(text) + files if files else text
            messages.append({"id": message.id, "role": "user", "content": content})
    return messages


def result(id: str, call: str, part: ToolResult) -> Json:
    text = as_text(part.output)
    error = {"error": text} if part.is_error else {}
    return {"id": id, "role": "tool", "toolCallId": call, "content": text, **error}


def _answer(message: Message) -> list[Json]:
    thoughts = [
        {"id": f"{message.id}.{index}", "role": "reasoning", "content": part.text, **_signature(part)}
        for index, part in enumerate(message.parts)
        if isinstance(part, Reasoning)
    ]
    notes = [block["text"] for part in message.parts if isinstance(part, File) for block in note(part)]
    answer: Json = {"id": message.id, "role": "assistant", "content": "\n".join([message.text, *notes])}
    if calls := [_call(part) for part in message.parts if isinstance(part, ToolCall)]:
        answer["toolCalls"] = calls
    return [*thoughts, answer]


def _call(call: ToolCall) -> Json:
    function = {"name": call_name(call), "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call_id(call), "type": "function", "function": function, **_signature(call)}


def _signature(part: BasePart) -> Json:
    return {key: value for key, value in provider_data(part).items() if key == SIGNATURE}


def _file(file: File) -> list[Json]:
    kind = kind_of(file)
    family = kind.partition("/")[0]
    if file.data is not None:
        source = {"type": "data", "value": in_base64(file.data), "mimeType": kind}
    elif url := fetchable(file):
        source = {"type": "url", "value": url, "mimeType": kind}
    else:
        return note(file)
    return [{"type": family if family in ("image", "audio", "video") else "document", "source": source}]
