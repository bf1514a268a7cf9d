"""Translating runwire's parts into the AI SDK's. Most are the same in a `UIMessage` and in a stream."""

from collections.abc import Iterable

from runwire import Data, File, Message, Part, Question, Source, ToolCall, ToolResult
from runwire.adapters.formats.ui_parts import data_part, is_transient, source_part
from runwire_broker.gateway.front_ends.ai_sdk.versions import SdkVersion
from runwire_broker.gateway.front_ends.chunks import Chunk, url_of, without_nulls
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import Ending
from runwire_protocol.messages.front_end_ids import front_end_id
from runwire_protocol.plain_json import plain

QUESTION = "data-runwire.question"
ENDING = "data-runwire.ending"
RETRACTED = "data-runwire.retracted"
"""Marks what a page cannot be made to remove: the parts back to the last call or the start of the step."""
NOT_IMPORTED = "data-runwire.not-imported"
"""Tells a page that its first request had earlier messages, which the run does not have."""


def user_message(message: Message) -> Chunk:
    """Return the `UIMessage` for a user's message."""
    files = [attachment(p) | without_nulls(filename=p.name) for p in message.parts if isinstance(p, File)]
    data = [attachment(part) for part in message.parts if isinstance(part, Data)]
    text = [{"type": "text", "text": message.text}] if message.text or not (files or data) else []
    metadata = message.annotations or None
    return without_nulls(
        id=front_end_id(message.id), role="user", parts=files + text + data, metadata=metadata
    )


def file_parts(parts: Iterable[Part]) -> list[Chunk]:
    return [attachment(part) for part in parts if isinstance(part, File)]


def call_fields(call: ToolCall) -> Chunk:
    """Return the fields of a tool call. Without `providerExecuted`, the client would run the call itself."""
    return {"toolCallId": call.id, "input": call.arguments, "providerExecuted": True}


def outcome(result: ToolResult, version: SdkVersion) -> tuple[str, Chunk]:
    """Return the AI SDK's state for a call that has this result, and the fields that go with that state."""
    if not result.is_error:
        return "output-available", {"output": result.output}
    if result.denied and version.has_approvals:
        return "output-denied", {}
    return "output-error", {"errorText": as_text(result.output)}


def attachment(part: Part) -> Chunk:
    """Translate a file, a source or a data part. Any other part becomes the data part `runwire.<type>`."""
    match part:
        case File():
            return {"type": "file", "mediaType": part.media_type, "url": url_of(part)}
        case Source():
            return source_part(part)
        case Data() if is_transient(part):
            return {"type": f"data-{part.name}", "data": part.value, "transient": True}
        case Data():
            return data_part(part)
    return {"type": f"data-runwire.{part.type}", "data": plain(part)}


def question_part(question: Question) -> Chunk:
    """Return the data part that shows an open question, for which the AI SDK has no part of its own."""
    return {"type": QUESTION, "id": question.id, "data": {**plain(question), "open": True}}


def ending_parts(ending: Ending | None) -> list[Chunk]:
    """Return the data part that says how an answer ended, if it failed, was stopped or was cut short."""
    if not ending or (ending.state not in ("failed", "stopped") and ending.reason != "length"):
        return []
    data = {"state": ending.state, "reason": ending.reason, "error": ending.error}
    return [{"type": ENDING, "id": "ending", "data": data}]
