"""The ids that tie a message's tool calls to their results."""

from runwire_protocol.content.parts import ToolCall, ToolResult
from runwire_protocol.state import Message


def id_of_call(part: ToolCall | ToolResult) -> str | None:
    """The id that a call and its result share: the broker's, or the model's if no broker has seen them."""
    return (part.id if isinstance(part, ToolCall) else part.call_id) or part.provider_id


def calls_in(message: Message) -> set[str]:
    """The ids of a stored message's calls."""
    return {str(part.id) for part in message.parts if isinstance(part, ToolCall)}


def results_in(message: Message) -> set[str]:
    """The ids of the calls whose results a stored message has."""
    return {str(part.call_id) for part in message.parts if isinstance(part, ToolResult)}
