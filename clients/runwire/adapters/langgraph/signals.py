"""What the callbacks tell the relay. It goes through the graph's stream, in order with the tokens."""

from contextlib import suppress
from dataclasses import dataclass

from langgraph.config import get_stream_writer


@dataclass(frozen=True)
class ModelStarted:
    node: str


@dataclass(frozen=True)
class ModelFailed:
    node: str


@dataclass(frozen=True)
class ToolStarted:
    call_id: str | None


def signal(event: ModelStarted | ModelFailed | ToolStarted) -> None:
    """Put an event in the stream. A node's own thread has none, and the step's end makes up for that."""
    with suppress(RuntimeError, KeyError):
        get_stream_writer()(event)
