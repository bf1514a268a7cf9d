"""Reading what `useChat` posts: its `UIMessage`s, the tools that it declares, and a chat to import."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct

from runwire import (
    Data,
    File,
    Message,
    Part,
    Reasoning,
    RunwireError,
    Source,
    Text,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from runwire.adapters.formats.ui_parts import document_url
from runwire_broker.gateway.front_ends.chunks import without_nulls
from runwire_broker.gateway.front_ends.importing import NO_RESULT, id_within
from runwire_broker.gateway.front_ends.screen_calls import PostedResult
from runwire_broker.gateway.front_ends.sending import PostedMessage, annotations_from, file_from_url
from runwire_broker.gateway.http.parsing import convert
from runwire_protocol.ids import AnyId, Label
from runwire_protocol.state import ToolName

_PROVIDER_ID_CHARS = 256
_DENIED = "The user denied this call."


class UiApproval(Struct, frozen=True):
    """A tool call's approval in a `UIMessage`. `approved` is None until the person has decided."""

    id: str
    approved: bool | None = None
    reason: str | None = None


class UiPart(Struct, frozen=True, rename="camel"):
    """The fields that the gateway reads of a part of a `UIMessage`, whatever the part's type."""

    type: str
    id: str | None = None
    text: str = ""
    open_id: Label | None = None
    """From `RunwireTransport`, when it has lost a stream: the id under which this prose can still grow."""
    url: str = ""
    source_id: str | None = None
    title: str | None = None
    media_type: Label = "application/octet-stream"
    filename: Label | None = None
    data: Any = None
    tool_call_id: str | None = None
    tool_name: Label | None = None
    state: str = ""
    provider_executed: bool | None = None
    input: Any = None
    output: Any = None
    error_text: str | None = None
    approval: UiApproval | None = None

    @property
    def result(self) -> PostedResult | None:
        """A call's output and whether it is an error, or None if the part has no result."""
        if self.state == "output-error":
            return PostedResult(self.error_text or "", is_error=True)
        return PostedResult(self.output) if self.state == "output-available" else None


class UiMessage(Struct, frozen=True):
    """The fields that the gateway reads of a `UIMessage`."""

    id: AnyId
    role: Literal["user", "assistant", "system"]
    parts: list[UiPart]
    metadata: Any = None


class _EarlierMessage(UiMessage, frozen=True):
    """A `UIMessage` of a chat to import."""

    id: str


class _UiTool(Struct, frozen=True):
    """A tool that a page declares. `parameters` is a JSON Schema."""

    name: ToolName
    parameters: dict[str, Any]
    description: str = ""


def read_prompt(fields: Any) -> PostedMessage:
    """Parse a user's `UIMessage`, which may have text, files and data."""
    message: UiMessage = convert(fields, UiMessage)
    if message.role != "user":
        raise RunwireError("invalid", "The last message must be a user's or an assistant's.")
    for part in message.parts:
        if part.type not in ("text", "file") and not part.type.startswith("data-"):
            kind = part.type[:100]
            raise RunwireError("invalid", f"A user's message takes text, files and data, not {kind!r}.")
    parts = [_plain_part(part) for part in message.parts]
    return PostedMessage(
        message.id,
        "\n\n".join(part.text for part in parts if isinstance(part, Text)),
        tuple(part for part in parts if isinstance(part, File)),
        tuple(part for part in parts if isinstance(part, Data)),
        annotations_from(message.metadata),
    )


def read_tools(field: Any) -> list[ToolSpec]:
    """Return the tools in a body's field `tools`. One of another shape is the page's own, and has none."""
    with suppress(RunwireError):
        tools: list[_UiTool] = convert(field, list[_UiTool])
        return [ToolSpec(tool.name, tool.description, tool.parameters) for tool in tools]
    return []


def read_history(posted: Sequence[Any]) -> list[Message]:
    """Translate a chat's earlier `UIMessage`s into messages to import.

    Each keeps its id, but for an answer whose id is empty or repeated: the SDK stores such answers.
    """
    messages: list[Message] = []
    taken = {""}
    for place, message in enumerate(convert(posted, list[_EarlierMessage])):
        annotations = annotations_from(message.metadata)
        if message.role != "assistant":
            role = "user" if message.role == "user" else "context"
            messages.append(Message(message.id, role, _plain_parts(message.parts), annotations=annotations))
            continue
        first = f"imported{place}~answer" if message.id in taken else message.id
        taken.add(first)
        for number, (role, parts) in enumerate(_steps(message.parts)):
            id = id_within(first, number) if number else first
            messages.append(Message(id, role, parts, annotations={} if number else annotations))
    return messages


def _steps(parts: list[UiPart]) -> Iterator[tuple[str, tuple[Part, ...]]]:
    """Split an answer into the roles and parts of messages. Each run of calls ends one, as in a round."""
    written: tuple[Part, ...] = ()
    for kind, group in groupby(parts, lambda part: "call" if part.tool_call_id else part.type):
        if kind == "call":
            rounds = list(map(_call_and_result, group))
            yield "assistant", (*written, *(call for call, _ in rounds))
            yield from (("tool", (result,)) for _, result in rounds)
            written = ()
        elif kind != "step-start":
            written += _plain_parts(list(group))
        elif written:
            yield "assistant", written
            written = ()
    if written:
        yield "assistant", written


def _call_and_result(part: UiPart) -> tuple[ToolCall, ToolResult]:
    name = part.tool_name or part.type.removeprefix("tool-")
    denied = part.state == "output-denied"
    denial = (
        f"{_DENIED} They said: {part.approval.reason}" if part.approval and part.approval.reason else _DENIED
    )
    output, is_error, _ = part.result or (PostedResult(denial, is_error=True) if denied else NO_RESULT)
    provider_id = str(part.tool_call_id)[:_PROVIDER_ID_CHARS]
    call = ToolCall(name, {} if part.input is None else part.input, provider_id)
    return call, ToolResult(name, provider_id, output, is_error, denied=denied)


def _plain_parts(parts: list[UiPart]) -> tuple[Part, ...]:
    return tuple(map(_plain_part, parts))


def _plain_part(part: UiPart) -> Part:
    """Translate any part but a call. One that runwire has no form for becomes data that names its type."""
    match part.type:
        case "text":
            return Text(part.text)
        case "reasoning":
            return Reasoning(part.text)
        case "file" | "reasoning-file":
            return file_from_url(part.url, part.media_type, part.filename)
        case "source-url":
            return Source(part.url, part.title)
        case "source-document":
            fields = without_nulls(sourceId=part.source_id, mediaType=part.media_type, filename=part.filename)
            return Source(document_url(fields), part.title)
        case kind if kind.startswith("data-"):
            return Data(kind.removeprefix("data-"), part.data, part.id)
    return Data(f"ai-sdk.{part.type}", part.data)
