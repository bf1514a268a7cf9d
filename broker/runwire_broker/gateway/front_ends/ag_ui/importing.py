"""Translating the chat that an AG-UI client had before its first request into messages to import."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Struct, json

from runwire import Message, Part, Reasoning, Text, ToolCall, ToolResult
from runwire_broker.gateway.front_ends.ag_ui import posted
from runwire_broker.gateway.front_ends.importing import NO_RESULT, id_within
from runwire_broker.gateway.http.parsing import convert
from runwire_protocol.ids import AnyId, Label
from runwire_protocol.limits import Limits


class _Function(Struct, frozen=True):
    """The tool that a call names, and its arguments as JSON text."""

    name: Label
    arguments: str = ""


class _PostedCall(Struct, frozen=True):
    """A tool call as AG-UI posts it."""

    id: Label
    function: _Function


class _AgentMessage(Struct, frozen=True, rename="camel"):
    """An assistant's message, or one of reasoning, as AG-UI posts it."""

    id: AnyId
    content: str | None = None
    tool_calls: list[_PostedCall] = []
    metadata: Any = None


def read_history(messages: Sequence[Any], limits: Limits) -> list[Message]:
    """Return the messages to import. Reasoning joins the answer after it, and each call gets one result."""
    results = posted.results(messages)
    history: list[Message] = []
    reasoning: list[Part] = []
    for fields in messages:
        if fields["role"] in ("user", "developer", "system"):
            id, text, files, _, annotations = posted.prompt(limits, fields)
            role = "user" if fields["role"] == "user" else "context"
            history.append(Message(id, role, (Text(text), *files), annotations=annotations))
        elif fields["role"] == "reasoning" and (text := convert(fields, _AgentMessage).content):
            reasoning.append(Reasoning(text))
        elif fields["role"] == "assistant":
            history += _answer(convert(fields, _AgentMessage), reasoning, results, limits)
            reasoning = []
    return history


def _answer(
    message: _AgentMessage, reasoning: list[Part], results: posted.Results, limits: Limits
) -> Iterator[Message]:
    calls = [ToolCall(call.function.name, _arguments(call.function), call.id) for call in message.tool_calls]
    if parts := (*reasoning, *([Text(message.content)] if message.content else []), *calls):
        yield Message(
            message.id, "assistant", parts, annotations=posted.annotations(message.metadata, limits)
        )
    for number, call in enumerate(calls, 1):
        output, is_error, files = results.get(str(call.provider_id), NO_RESULT)
        id = id_within(message.id, f"result{number}")
        yield Message(id, "tool", (ToolResult(call.name, call.provider_id, output, is_error), *files))


def _arguments(function: _Function) -> Any:
    """Return a call's arguments, or their text if it is not JSON."""
    with suppress(DecodeError, RecursionError):
        return json.decode(function.arguments or "{}")
    return function.arguments
