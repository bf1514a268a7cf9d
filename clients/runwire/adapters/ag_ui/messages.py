"""Converts a transcript to the messages of a request to an AG-UI server."""

from collections.abc import Iterable

from msgspec.structs import replace

from runwire.adapters.ag_ui.older_versions import file_part
from runwire.adapters.formats.content import (
    Json,
    call_id,
    calls_of,
    function_call,
    prompt_text,
    provider_data,
    results_of,
    string_if_only_text,
    text_blocks,
)
from runwire.adapters.formats.files import file_placeholder, for_model, to_base64
from runwire.adapters.formats.openai import providers_call_ids
from runwire.adapters.formats.role_order import with_answers_after_results, with_user_first, with_user_last
from runwire_protocol.content.parts import BasePart, Data, File, Reasoning, ToolCall, ToolResult
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.history import files_of, whole_rounds
from runwire_protocol.state import Message

SIGNATURE_FIELD = "encryptedValue"
"""The field of a message or a call that a server wants back unchanged. It is kept in `provider_data`."""

OWNER_FIELD = "subagentRunId"
"""The field that says which sub-agent a message belongs to. A call has it in its `provider_data`."""


class _AnyType:
    """All media types. A server is a program, and may read files that its model cannot."""

    def __contains__(self, media_type: object) -> bool:
        return True


def to_ag_ui(history: Iterable[Message]) -> list[Json]:
    """Convert `await turn.history()` to AG-UI's messages, in an order of roles that strict providers take.

    `context` messages go in the role `user`. Sub-agents' calls are left out.
    """
    own = whole_rounds([_without_subagents_calls(message) for message in history])
    own = with_answers_after_results(with_user_last(with_user_first(own)))
    providers_ids = providers_call_ids(own)

    def id_of(part: ToolCall | ToolResult) -> str:
        return providers_ids.get(call_id(part), call_id(part))

    messages: list[Json] = []
    for message in own:
        if message.role == "assistant":
            calls = [
                function_call(call) | {"id": id_of(call)} | _signature(call) for call in calls_of(message)
            ]
            messages += _assistant_messages(message, calls)
        elif message.role == "tool":
            messages.append(tool_message(message, id_of(results_of(message)[0])))
        else:
            messages.append(_user_message(message))
    return messages


def to_context(data: Iterable[Data]) -> list[Json]:
    """Convert a user's data parts to entries of a request's `context`, which servers give to their models."""
    return [{"description": part.name, "value": as_text(part.value)} for part in data]


def _user_message(message: Message) -> Json:
    """Convert a user's or a `context` message. AG-UI's content has no data, so that is in the `metadata`."""
    data = [
        {"name": part.name, "value": part.value} | ({"id": part.id} if part.id else {})
        for part in message.parts
        if isinstance(part, Data)
    ]
    metadata = message.annotations | ({"runwire": {"data": data}} if data else {})
    converted: Json = {"id": message.id, "role": "user", "content": _content(message)}
    return converted | ({"metadata": metadata} if metadata and message.role == "user" else {})


def tool_message(message: Message, tool_call_id: str) -> Json:
    """Convert a tool's message, with its files, to the AG-UI message that answers the call `tool_call_id`."""
    error = {"error": message.text} if results_of(message)[0].is_error else {}
    return {
        "id": message.id,
        "role": "tool",
        "toolCallId": tool_call_id,
        "content": _content(message),
        **error,
    }


def _without_subagents_calls(message: Message) -> Message:
    return replace(
        message, parts=tuple(part for part in message.parts if OWNER_FIELD not in provider_data(part))
    )


def _content(message: Message) -> str | list[Json]:
    """Return a user's or a tool's text and files: as a string if all is text, which every server takes."""
    text = prompt_text(message)
    blocks = text_blocks(text if text.strip() else "") + [_file_block(file) for file in files_of(message)]
    return string_if_only_text(blocks)


def _file_block(file: File) -> Json:
    taken = for_model(file, _AnyType(), link_types=_AnyType())
    if isinstance(taken, str):
        return {"type": "text", "text": taken}
    kind, value = ("url", taken.url) if taken.data is None else ("data", to_base64(taken.data))
    return file_part({"type": kind, "value": value, "mimeType": taken.media_type}, taken.name)


def _assistant_messages(message: Message, calls: list[Json]) -> list[Json]:
    """Convert an answer to one AG-UI message for each reasoning part, and then one for its text and calls."""
    reasoning = [
        {"id": f"{message.id}.{index}", "role": "reasoning", "content": part.text, **_signature(part)}
        for index, part in enumerate(message.parts)
        if isinstance(part, Reasoning)
    ]
    text = "\n".join([message.text, *map(file_placeholder, files_of(message))])
    answer: Json = {"id": message.id, "role": "assistant", "content": text}
    if calls:
        answer["toolCalls"] = calls
    return [*reasoning, answer]


def _signature(part: BasePart) -> Json:
    """Return an object with the part's `SIGNATURE_FIELD` alone, or an empty one if it has no signature."""
    return {name: value for name, value in provider_data(part).items() if name == SIGNATURE_FIELD}
