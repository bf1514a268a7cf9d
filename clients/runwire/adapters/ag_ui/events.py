"""Parses the JSON of one AG-UI event."""

import json

from ag_ui import core
from pydantic import TypeAdapter

_EVENT: TypeAdapter[core.Event] = TypeAdapter(core.Event)
_KNOWN_TYPES = {event_type.value for event_type in core.EventType}


class MalformedStream(Exception):
    """Raised when a server's response breaks AG-UI's rules. Its message describes what was expected."""


def parse_event(data: bytearray) -> core.Event | None:
    """Parse one event. Return None if its type is unknown, as one from another version of AG-UI may be."""
    try:
        fields = json.loads(data)
        return _EVENT.validate_python(fields) if fields["type"] in _KNOWN_TYPES else None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise MalformedStream("an AG-UI event") from None
