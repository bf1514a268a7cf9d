"""State and events as people and HTTP clients read them. The wire leaves out defaults; this does not."""

from typing import Any

import msgspec

from runwire_protocol.state import Message


def plain(value: Any) -> Any:
    """JSON data with the Python types' field names, each part's `type` and each message's `text`."""
    if type(value) is str:
        return value
    if isinstance(value, msgspec.Struct):
        tag = value.__struct_config__.tag
        fields = ({"type": tag} if tag else {}) | msgspec.structs.asdict(value)
        if isinstance(value, Message):
            fields["text"] = value.text
        return {name: plain(field) for name, field in fields.items()}
    if isinstance(value, (tuple, list)):
        return [plain(item) for item in value]
    return msgspec.to_builtins(value)
