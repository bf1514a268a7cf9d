"""Parses the JSON of one AG-UI event, and reads what servers add to the protocol."""

import json
from typing import Any

from ag_ui import core
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from runwire.adapters.ag_ui.older_versions import newer_event
from runwire.adapters.ag_ui.snapshots import repaired
from runwire.adapters.upstream import MalformedStream

_EVENT: TypeAdapter[core.Event] = TypeAdapter(core.Event)
_KNOWN_TYPES = {event_type.value for event_type in core.EventType}

REJECTION_EVENT = "pydantic_ai_model_response_rejected"
"""The custom event by which pydantic-ai takes back a message that a validator or a guardrail has rejected."""


def parse_event(data: bytearray) -> core.Event | None:
    """Parse one event. Return None if its type is unknown, as one from another version of AG-UI may be.

    An error in a form of the server's own becomes a `RUN_ERROR`.
    """
    try:
        fields = json.loads(data)
        if fields.get("type") == "error" or (
            fields.get("type") in (None, "RUN_ERROR") and fields.get("error")
        ):
            return core.RunErrorEvent(message=data.decode())
        fields = newer_event(fields)
        if fields["type"] == "MESSAGES_SNAPSHOT":
            fields["messages"] = list(repaired(fields["messages"]))
        return _EVENT.validate_python(fields) if fields["type"] in _KNOWN_TYPES else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise MalformedStream("an AG-UI event", data.decode(errors="replace")) from None


def finish_reason(event: core.RunFinishedEvent) -> object:
    """Return the model's finish reason, if the server gives it. AG-UI has no field for that.

    Servers put a `finishReason` in the event itself, in its `metadata` or its `result`, or under a name of
    their own in its `metadata`.
    """
    metadata = event.metadata or {}
    places = (event.model_extra, metadata, event.result, *metadata.values())
    return next((at["finishReason"] for at in places if isinstance(at, dict) and "finishReason" in at), None)


def to_json(value: Any) -> Any:
    """Convert AG-UI's models to plain JSON, with the field names that they have on the wire."""
    return to_jsonable_python(value, by_alias=True)
