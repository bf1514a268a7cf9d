"""Converts a transcript to the messages of a request to an AG-UI server."""

from collections.abc import Iterable

from runwire.adapters.formats.content import (
    Json,
    call_id,
    calls_of,
    function_call,
    prompt_text,
    provider_data,
    results_of,
    text_blocks,
)
from runwire.adapters.formats.files import file_placeholder, to_base64
from runwire.adapters.formats.links import public_url
from runwire_protocol.content.files import content_of
from runwire_protocol.content.parts import BasePart, File, Reasoning, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.history import files_of
from runwire_protocol.state import Message

SIGNATURE_FIELD = "encryptedValue"
"""The field of a message or a call that a server wants back unchanged. It is kept in `provider_data`."""


def to_ag_ui(history: Iterable[Message]) -> list[Json]:
    """Convert `await turn.history()` to AG-UI's messages. `context` messages go in the role `user`."""
    messages: list[Json] = []
    for message in history:
        if message.role == "assistant":
            messages += _assistant_messages(message)
        elif message.role == "tool":
            messages += [tool_message(message.id, call_id(result), result) for result in results_of(message)]
        else:
            messages.append(_user_message(message))
    return messages


def tool_message(message_id: str, tool_call_id: str, result: ToolResult) -> Json:
    """Make the AG-UI message that gives a server the result of one tool call."""
    text = as_text(result.output)
    error = {"error": text} if result.is_error else {}
    return {"id": message_id, "role": "tool", "toolCallId": tool_call_id, "content": text, **error}


def _user_message(message: Message) -> Json:
    files = [block for file in files_of(message) for block in _file_blocks(file)]
    text = prompt_text(message)
    return {"id": message.id, "role": "user", "content": text_blocks(text) + files if files else text}


def _assistant_messages(message: Message) -> list[Json]:
    """Convert an answer to one AG-UI message for each reasoning part, and then one for its text and calls."""
    reasoning = [
        {"id": f"{message.id}.{index}", "role": "reasoning", "content": part.text, **_signature(part)}
        for index, part in enumerate(message.parts)
        if isinstance(part, Reasoning)
    ]
    text = "\n".join([message.text, *map(file_placeholder, files_of(message))])
    answer: Json = {"id": message.id, "role": "assistant", "content": text}
    if calls := calls_of(message):
        answer["toolCalls"] = [function_call(call) | _signature(call) for call in calls]
    return [*reasoning, answer]


def _signature(part: BasePart) -> Json:
    """Return an object with the part's `SIGNATURE_FIELD` alone, or an empty one if it has no signature."""
    return {name: value for name, value in provider_data(part).items() if name == SIGNATURE_FIELD}


def _file_blocks(file: File) -> list[Json]:
    media_type = content_of(file).media_type
    if file.data is not None:
        source = {"type": "data", "value": to_base64(file.data), "mimeType": media_type}
    elif url := public_url(file):
        source = {"type": "url", "value": url, "mimeType": media_type}
    else:
        return text_blocks(file_placeholder(file))
    family = media_type.partition("/")[0]
    return [{"type": family if family in ("image", "audio", "video") else "document", "source": source}]
