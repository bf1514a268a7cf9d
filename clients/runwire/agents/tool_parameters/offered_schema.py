"""Makes a tool's JSON Schema one that the broker and the providers take.

Every heartbeat holds every schema, so one that the broker refused would take the whole worker offline.
"""

from typing import Any

from runwire.agents.tool_parameters.definitions import Schema
from runwire_protocol.content.values import decode_value, encode_value, is_plain
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits

_LITERALS = ("const", "default", "enum", "examples")
"""The keywords that hold values, and not schemas."""

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
"""The keywords that hold schemas under names, which may look like keywords."""


def offered_schema(schema: Schema, tool_name: str) -> Schema:
    """Return a mended copy of `schema`. Raises `RunwireError` if it is still not JSON, or is too deep."""
    try:
        encoded = encode_value(_mended(schema), "Its schema", Limits().max_json_depth)
    except RunwireError as error:
        raise RunwireError(error.code, f"The tool {tool_name} cannot be offered. {error.message}") from None
    offered: Schema = decode_value(encoded)
    return offered


def _mended(schema: Any) -> Any:
    """Leave out values that cannot be sent, such as an infinite default, and give each array `items`.

    OpenAI refuses a whole request for one array without them.
    """
    if isinstance(schema, list):
        return list(map(_mended, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for keyword, value in schema.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: _mended(each) for name, each in value.items()}
        elif keyword not in _LITERALS and not isinstance(value, int | float):
            copy[keyword] = _mended(value)
        elif is_plain(value):
            copy[keyword] = value
    types = schema.get("type")
    is_array = types == "array" or (isinstance(types, list) and "array" in types)
    return copy | {"items": {}} if is_array and not isinstance(schema.get("items"), dict | list) else copy
