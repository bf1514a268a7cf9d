"""Reading what an AG-UI client posts: new messages, tools, their results, and responses to interrupts."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from msgspec import Struct

from runwire import Data, File, Question, RunwireError, ToolSpec
from runwire_broker.gateway.front_ends import sending
from runwire_broker.gateway.front_ends.ag_ui.messages import OWN_KEY, ROLE_KEY, SENDING_ROLES
from runwire_broker.gateway.front_ends.screen_calls import PostedResult
from runwire_broker.gateway.http.parsing import convert
from runwire_protocol.commands import MAX_SENT_TOOLS
from runwire_protocol.content.labels import Annotations, merged_annotations
from runwire_protocol.content.values import check_json
from runwire_protocol.ids import AnyId, Label, Title
from runwire_protocol.limits import Limits
from runwire_protocol.wire import checked, pack

_NO_PARAMETERS = {"type": "object", "properties": {}}
_ARRAY_HEADER_BYTES = 3
_MAX_LEFT_OUT = 10
MAX_METADATA_KEYS = 100
"""How many keys of a message's metadata are looked at."""

Results = dict[str, PostedResult]
"""The results of some calls, by the calls' ids."""


class Heading(Struct, frozen=True):
    """The id and the role of a message that the client has."""

    id: str
    role: str


class _ContentSource(Struct, frozen=True, rename="camel"):
    """Where a file in a user's message is: in `value` as base64, or at the URL in `value`."""

    type: Literal["data", "url"]
    value: str
    mime_type: Label = "application/octet-stream"


class _ContentPart(Struct, frozen=True, rename="camel"):
    """One part of a message: text or a file. Before AG-UI 1.0 a file could be `binary`, with no `source`."""

    type: Literal["text", "image", "audio", "video", "document", "binary"]
    text: str = ""
    source: _ContentSource | None = None
    metadata: Any = None
    mime_type: Label = "application/octet-stream"
    data: str | None = None
    url: str | None = None
    filename: str | None = None


class _UserMessage(Struct, frozen=True):
    """A user's message as AG-UI posts it."""

    id: AnyId
    content: str | list[_ContentPart]
    metadata: Any = None


class _ToolMessage(Struct, frozen=True, rename="camel"):
    """The result of a call as AG-UI posts it."""

    tool_call_id: str
    content: Any = ""
    error: str | None = None


class ResumeEntry(Struct, frozen=True, rename="camel"):
    """The client's response to one interrupt, which is a runwire question."""

    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None

    def __post_init__(self) -> None:
        if self.status == "resolved" and self.payload is None:
            raise ValueError("An interrupt that is `resolved` needs a `payload`")


class _ApprovalPayload(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A person's decision on a tool call. An unknown field might change the call, so it is refused."""

    approved: bool
    reason: Title | None = None
    edited_args: dict[str, Any] | None = None


def ending_with_send(messages: list[Any], *, has_resume: bool) -> list[Any] | None:
    """Return `messages` in a form that ends with the user's message to send, or None if there is none.

    `developer` messages at the end are sent as the user's. So is a `system` message, if it is all that the
    request has to say. They get no more authority than the user has, and an annotation keeps their role.
    """
    roles = [message["role"] for message in messages]
    end = len(roles)
    while end and roles[end - 1] == "system":
        end -= 1
    start = end
    while start and roles[start - 1] == "developer":
        start -= 1
    if start < end or roles[end - 1 : end] == ["user"]:
        return [*messages[:start], *map(_as_users, messages[start:end])]
    if end < len(roles) and not has_resume and roles[end - 1 : end] != ["tool"]:
        return [*messages[:-1], _as_users(messages[-1])]
    return None


def _as_users(message: dict[str, Any]) -> dict[str, Any]:
    return {**message, "role": "user", ROLE_KEY: message["role"]}


def prompt(limits: Limits, fields: Any) -> sending.PostedMessage:
    """Parse a user's message."""
    message: _UserMessage = convert(fields, _UserMessage)
    text, files = _text_and_files(message.content)
    role = {ROLE_KEY: fields[ROLE_KEY]} if fields.get(ROLE_KEY) in SENDING_ROLES else {}
    return sending.PostedMessage(
        message.id, text, files, annotations=annotations(message.metadata, limits, role)
    )


def annotations(metadata: Any, limits: Limits, own: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return the gateway's `own` annotations, and each key of `metadata` that fits and that a page may write.

    Libraries put their own things there, and a page posts back what it was given, so nothing is refused.
    """
    kept = own or {}
    for key, value in islice(sending.annotations_from(metadata).items(), MAX_METADATA_KEYS):
        if key not in (OWN_KEY, ROLE_KEY):
            with suppress(RunwireError):
                _check_storable(Data("", {key: value}), limits)
                kept = merged_annotations(kept, convert({key: value}, Annotations))
    return kept


def _text_and_files(content: str | list[_ContentPart]) -> tuple[str, tuple[File, ...]]:
    if isinstance(content, str):
        return content, ()
    text = "\n\n".join(part.text for part in content if part.type == "text")
    return text, tuple(_file(part) for part in content if part.type != "text")


def _file(part: _ContentPart) -> File:
    if part.type == "binary":
        kind: Literal["data", "url"] = "data" if part.data else "url"
        if not (value := part.data or part.url):
            raise RunwireError("invalid", "A part of type 'binary' needs `data` or a `url`.")
        return _file_at(_ContentSource(kind, value, part.mime_type), part.filename)
    if not part.source:
        raise RunwireError("invalid", f"A part of type {part.type!r} needs a `source`.")
    return _file_at(part.source, part.metadata.get("filename") if isinstance(part.metadata, dict) else None)


def _file_at(source: _ContentSource, name: str | None) -> File:
    if source.type == "url":
        return sending.file_from_url(source.value, source.mime_type, name)
    return File(source.mime_type, sending.decode_base64(source.value), name=name)


def tools(posted: Any, limits: Limits) -> list[ToolSpec]:
    """Return the client's tools. A send never fails for them: one that it cannot carry is left out."""
    specs: dict[str, ToolSpec] = {}
    room_bytes = limits.inline_bytes - _ARRAY_HEADER_BYTES
    for tool in posted[: 2 * MAX_SENT_TOOLS] if isinstance(posted, list) else ():
        spec = _tool(tool, limits)
        if spec and spec.name not in specs and (size_bytes := len(pack(spec))) <= room_bytes:
            specs[spec.name] = spec
            room_bytes -= size_bytes
    return list(specs.values())[:MAX_SENT_TOOLS]


def _tool(fields: Any, limits: Limits) -> ToolSpec | None:
    if isinstance(fields, dict):
        given = {name: value for name, value in fields.items() if value and value is not True}
        with suppress(RunwireError):
            spec: ToolSpec = convert({"description": "", "parameters": _NO_PARAMETERS} | given, ToolSpec)
            _check_storable(spec, limits)
            return spec
    return None


def left_out(
    posted_tools: Any, sent_tools: Sequence[ToolSpec], metadata: Any, limits: Limits
) -> dict[str, list[str]]:
    """Return the first names of `tools`, and keys of its message's `metadata`, that a send does not carry."""
    listed = posted_tools if isinstance(posted_tools, list) else ()
    names = (tool.get("name") for tool in listed if isinstance(tool, dict))
    sent = {tool.name for tool in sent_tools}
    kept = {OWN_KEY, ROLE_KEY, *annotations(metadata, limits)}
    missing = {
        "tools": (name for name in names if isinstance(name, str) and name not in sent),
        "metadata": (key for key in sending.annotations_from(metadata) if key not in kept),
    }
    return {field: first for field, all in missing.items() if (first := list(islice(all, _MAX_LEFT_OUT)))}


def gives_only_results(forwarded_props: Any) -> bool:
    """Return whether a request wants no answer, as when its page is being closed."""
    return isinstance(forwarded_props, dict) and forwarded_props.get(OWN_KEY) == {"resultsOnly": True}


def _check_storable(value: Struct, limits: Limits) -> None:
    """Raise `invalid` for JSON that the broker would refuse: too deep, or with a number too large."""
    check_json(checked(value), limits.max_json_depth)


def results(messages: Sequence[Any]) -> Results:
    """Return the results in the `tool` messages of the last answer. Earlier ones have not been parsed."""
    posted: list[_ToolMessage] = [
        convert(message, _ToolMessage)
        for message in messages
        if message["role"] == "tool" and "toolCallId" in message
    ]
    return {message.tool_call_id: _result(message) for message in posted}


def _result(message: _ToolMessage) -> PostedResult:
    output = message.content
    files: tuple[File, ...] = ()
    if isinstance(output, list):
        with suppress(RunwireError):  # a list that is not content parts stays as it is
            output, files = _text_and_files(convert(output, list[_ContentPart]))
    if message.error:
        adds_something = output and isinstance(output, str) and message.error not in output
        output = f"{message.error}\n\n{output}" if adds_something else message.error
    return PostedResult(output, bool(message.error), files)


def reply(question: Question, entry: ResumeEntry) -> sending.PostedAnswer:
    """Translate the response to an interrupt into the answer to its question."""
    if entry.status == "cancelled":
        return sending.PostedAnswer(False)
    if not question.call or isinstance(entry.payload, bool):
        return sending.PostedAnswer(entry.payload)
    approval: _ApprovalPayload = convert(entry.payload, _ApprovalPayload)
    return sending.PostedAnswer(
        approval.approved, approval.reason, approval.edited_args if approval.approved else None
    )
