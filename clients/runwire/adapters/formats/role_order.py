"""Fills the places in a history where strict providers want a message of the other role.

Many chat templates insist that a conversation starts with a user's message. Mistral refuses a user's message
straight after a tool's result, which a send in the middle of a round leaves. And a request that ends with an
answer is refused, or is taken as the start of the next one.
"""

from collections.abc import Iterable, Sequence

from runwire.adapters.formats.content import NO_TEXT
from runwire_protocol.content.parts import Text
from runwire_protocol.state import Message

AFTER_RESULTS = "I have the results."
GO_ON = "[Go on]"


def with_user_first(history: Sequence[Message]) -> list[Message]:
    """Put a user's message before a history that starts with an answer."""
    if history and history[0].role == "assistant":
        return [_filler(history[0], "user", NO_TEXT), *history]
    return list(history)


def with_user_last(history: Sequence[Message]) -> list[Message]:
    """Put a user's message after a history that ends with an answer."""
    if history and history[-1].role == "assistant":
        return [*history, go_on_after(history[-1])]
    return list(history)


def go_on_after(answer: Message) -> Message:
    return _filler(answer, "user", GO_ON)


def with_answers_after_results(history: Iterable[Message]) -> list[Message]:
    """Put a short answer between each tool's result and a user's or `context` message that follows it."""
    filled: list[Message] = []
    for message in history:
        if filled and filled[-1].role == "tool" and message.role in ("user", "context"):
            filled.append(_filler(filled[-1], "assistant", AFTER_RESULTS))
        filled.append(message)
    return filled


def _filler(neighbour: Message, role: str, text: str) -> Message:
    return Message(f"{neighbour.id}.{role}", role, (Text(text),))
