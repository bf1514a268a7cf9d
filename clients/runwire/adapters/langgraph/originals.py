"""Stores a graph's own messages with the parts of the transcript that show them, as their `provider_data`.

A message has more than a transcript shows: ids, signatures, metadata, a tool's artifact. Kept with its part,
that is stored once, and goes wherever an edit, a fork or a deletion takes the part.
"""

import base64
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from runwire.adapters.formats.content import Json, provider_data
from runwire.adapters.formats.files import to_base64
from runwire_protocol.logs import log
from runwire_protocol.state import Message


class Serializer:
    """Turns values into JSON and back, with the serializer of a graph's checkpointer."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde

    def dump(self, value: Any) -> list[str]:
        encoding, data = self._serde.dumps_typed(value)
        return [encoding, to_base64(data)]

    def load(self, dumped: Sequence[str]) -> Any:
        encoding, data = dumped
        return self._serde.loads_typed((encoding, base64.b64decode(data)))


DEFAULT_SERIALIZER = Serializer(JsonPlusSerializer())


def keeping(messages: Sequence[BaseMessage], serializer: Serializer) -> Json:
    """Make the `provider_data` for a part of the transcript's message that shows these messages."""
    return {"framework_id": messages[-1].id, "langchain": serializer.dump(messages)}


def belonging_to(response_id: str | None) -> Json:
    """Make the `provider_data` for a call whose response is kept with an earlier call.

    Each reported call is a message of its own in the transcript.
    """
    return {"langchain_response": response_id}


def originals_of(message: Message, serializer: Serializer) -> list[Any]:
    """Return the graph's messages that a message keeps, unless some of it is being left out."""
    dumped = _kept_with(message).get("langchain")
    if not dumped or any(part.dropped_chars for part in message.parts):
        return []
    try:
        return list(serializer.load(dumped))
    except Exception as error:  # the graph has another serializer, or another key, than when it wrote them
        log.warning("original_message_unreadable", message=message.id, exc_info=error)
        return []


def has_originals(message: Message) -> bool:
    return "langchain" in _kept_with(message)


def original_id(message: Message) -> str | None:
    return _kept_with(message).get("framework_id")


def response_id_of(message: Message) -> str | None:
    return _kept_with(message).get("langchain_response")


def _kept_with(message: Message) -> Json:
    """An imported message keeps nothing: anyone may have written its data, and loading it can run code."""
    parts = message.parts if message.turn_id else ()
    return {name: value for part in parts for name, value in provider_data(part).items()}
