"""Leaving open tool calls out of an export, because an import refuses a call that has no result."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from runwire_protocol.content.parts import ToolCall
from runwire_protocol.messages.calls import calls_in, results_in
from runwire_protocol.state import Message


async def without_open_calls(messages: AsyncIterator[Message]) -> AsyncIterator[Message]:
    """Pass messages on, holding back those from a call onward until it is known to have its result."""
    held: list[Message] = []
    open_calls: set[str] = set()
    async for message in messages:
        if message.role == "tool" and open_calls.isdisjoint(results_in(message)):
            continue  # its call's message was still streaming when its page was read
        open_calls -= results_in(message)
        open_calls |= calls_in(message)
        held.append(message)
        while held and not open_calls:
            yield held.pop(0)
    for message in held:
        kept = [part for part in message.parts if not isinstance(part, ToolCall) or part.id not in open_calls]
        if kept:
            yield replace(message, parts=tuple(kept))
