"""Translating a run's messages into AG-UI's.

One runwire message becomes several AG-UI messages: at most one of the assistant's, at most one of reasoning,
and an *activity* for each other part. A tool's result and its files become one tool message.
"""

import base64
from collections.abc import Container
from typing import Any

from runwire import Data, File, Message, Part, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_broker.gateway.front_ends.chunks import Chunk, url_of, without_nulls
from runwire_broker.gateway.http.replies import dumps
from runwire_protocol.errors import Ending
from runwire_protocol.messages.front_end_ids import front_end_id
from runwire_protocol.messages.history import files_of
from runwire_protocol.plain_json import plain

STATE = "ag-ui.state"
"""The name of a data part that sets AG-UI's shared state."""
STATE_DELTA = "ag-ui.state-delta"
"""The name of a data part that patches AG-UI's shared state."""
REASONING_SUFFIX = "~reasoning"
"""Appended to a message's id to make the id of the AG-UI message that holds its reasoning."""
OWN_KEY = "runwire"
"""The key of AG-UI's `metadata` that holds what runwire itself has to say."""
ROLE_KEY = "ag-ui.role"
"""The annotation of a user's message that the client sent with one of `SENDING_ROLES`."""
SENDING_ROLES = ("developer", "system")
CLAIMED = {OWN_KEY: {"claimed": True}}
"""The `metadata` of a call that the client is to run."""


def snapshot_entries(
    message: Message, *, is_legacy: bool, hidden: Container[str | None], claimed: Container[str | None]
) -> list[Chunk]:
    """Return the AG-UI messages that one runwire message becomes in a `MESSAGES_SNAPSHOT`.

    The calls whose ids are in `hidden` are left out, and those in `claimed` are marked.
    """
    if message.role == "user":
        role = message.annotations.get(ROLE_KEY)
        role = role if role in SENDING_ROLES and not files_of(message) else "user"
        id = front_end_id(message.id)
        return [without_nulls(id=id, role=role, content=_content(message), metadata=metadata_of(message))]
    if message.role == "tool":
        return result_entries(message, is_legacy=is_legacy)
    if message.role == "context":
        return []
    shown: dict[str, Chunk] = {}
    activities = 0
    for part in message.parts:
        if isinstance(part, Text | Reasoning):
            id = prose_id(message, part)
            role = "assistant" if isinstance(part, Text) else "reasoning"
            entry = shown.setdefault(id, {"id": id, "role": role})
            entry["content"] = entry.get("content", "") + part.text
        elif isinstance(part, ToolCall):
            if part.id not in hidden:
                entry = shown.setdefault(message.id, {"id": message.id, "role": "assistant"})
                entry.setdefault("toolCalls", []).append(_call(part, is_claimed=part.id in claimed))
        elif not state_event(part):
            entry = activity(message, part, activities)
            shown[entry["id"]] = entry
            activities += not is_replaceable(part)
    if message.id in shown and (metadata := metadata_of(message)):
        shown[message.id]["metadata"] = metadata
    return list(shown.values())


def _call(call: ToolCall, *, is_claimed: bool) -> Chunk:
    function = {"name": call.name, "arguments": dumps(call.arguments)}
    return without_nulls(
        id=call.id, type="function", function=function, metadata=CLAIMED if is_claimed else None
    )


def metadata_of(message: Message) -> dict[str, Any] | None:
    """Return a message's annotations, and for a prompt how its answer ended."""
    annotations = {key: value for key, value in message.annotations.items() if key not in (OWN_KEY, ROLE_KEY)}
    return annotations | (ending_metadata(message.ending) or {}) or None


def ending_metadata(ending: Ending | None) -> dict[str, Any] | None:
    """Return the `metadata` that tells how an answer ended, unless it simply completed."""
    if not ending or ending == Ending("completed"):
        return None
    return {OWN_KEY: {"ending": without_nulls(state=ending.state, reason=ending.reason, error=ending.error)}}


def state_events(message: Message) -> list[Chunk]:
    """Return the events for a message's changes to AG-UI's shared state, from its last snapshot on."""
    events: list[Chunk] = []
    for event in filter(None, map(state_event, message.parts)):
        if "snapshot" in event:
            events.clear()
        events.append(event)
    return events


def state_event(part: Part) -> Chunk | None:
    """Return the event for a part that sets or patches AG-UI's shared state, or None for any other part."""
    if isinstance(part, Data) and part.name == STATE:
        return {"type": "STATE_SNAPSHOT", "snapshot": part.value}
    if isinstance(part, Data) and part.name == STATE_DELTA:
        return {"type": "STATE_DELTA", "delta": part.value}
    return None


def prose_id(message: Message, part: Text | Reasoning) -> str:
    """Return the id of the AG-UI message that a part of text or reasoning belongs to."""
    return message.id if isinstance(part, Text) else message.id + REASONING_SUFFIX


def _content(message: Message) -> str | list[Chunk]:
    """Return the content of a user's or a tool's message: its text, or content parts if it has files."""
    files = [_file_part(file) for file in files_of(message)]
    text = [{"type": "text", "text": message.text}] if message.text else []
    return text + files if files else message.text


def _file_part(file: File) -> Chunk:
    kind = file.media_type.partition("/")[0]
    value = file.url or base64.b64encode(file.data or b"").decode()
    return without_nulls(
        type=kind if kind in ("image", "audio", "video") else "document",
        source={"type": "url" if file.url else "data", "value": value, "mimeType": file.media_type},
        metadata={"filename": file.name} if file.name else None,
    )


def result_entries(message: Message, *, is_legacy: bool) -> list[Chunk]:
    """Return the AG-UI tool message for a tool's message.

    Before AG-UI 1.0 its content must be text, so its files follow it as activities.
    """
    result = next(part for part in message.parts if isinstance(part, ToolResult))
    entry = without_nulls(
        id=message.id,
        role="tool",
        toolCallId=result.call_id,
        content=message.text if is_legacy else _content(message),
        metadata=(metadata_of(message) or {}) | ({"isError": True} if result.is_error else {}) or None,
    )
    files = files_of(message) if is_legacy else ()
    return [entry, *(activity(message, file, number) for number, file in enumerate(files))]


def is_replaceable(part: Part) -> bool:
    """Return whether a later part may take this one's place."""
    return isinstance(part, Data) and part.id is not None


def activity(message: Message, part: Part, number: int) -> Chunk:
    """Return the activity that shows a part for which AG-UI has no message of its own.

    `number` counts the message's earlier activities that cannot be replaced.
    """
    id = f"{message.id}~{number}"
    match part:
        case File():
            content = without_nulls(mediaType=part.media_type, url=url_of(part), name=part.name)
        case Source():
            content = without_nulls(url=part.url, title=part.title)
        case Data(id=None):
            content = {"name": part.name, "value": part.value}
        case Data():
            id = f"{message.id}~data~{part.id}"
            content = {"name": part.name, "value": part.value, "id": part.id}
        case _:
            content = plain(part)
    return {"id": id, "role": "activity", "activityType": f"runwire.{part.type}", "content": content}
