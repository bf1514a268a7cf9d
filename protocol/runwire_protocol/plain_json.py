"""Converts state and events to the JSON that people and HTTP clients read.

Unlike the wire format, this JSON includes the fields that have their default value.
"""

from typing import Any

import msgspec

from runwire_protocol.events import TextAppended
from runwire_protocol.state import Message

_DELTA_TAG = TextAppended.__struct_config__.tag


def plain(value: Any) -> Any:
    """Convert a value to JSON data, with the `type` of each part or event and the `text` of each message."""
    if type(value) is str:
        return value
    if type(value) is TextAppended:  # nearly every event is a delta, and its fields are plain already
        return {"type": _DELTA_TAG, **msgspec.structs.asdict(value)}
    if isinstance(value, msgspec.Struct):
        tag = value.__struct_config__.tag
        fields = ({"type": tag} if tag else {}) | msgspec.structs.asdict(value)
        if isinstance(value, Message):
            fields["text"] = value.text
        return {name: plain(field) for name, field in fields.items()}
    if isinstance(value, (tuple, list)):
        return [plain(item) for item in value]
    return msgspec.to_builtins(value)
