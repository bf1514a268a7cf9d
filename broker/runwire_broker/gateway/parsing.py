"""A caller's JSON as our types, or an error that says what is wrong with it."""

import json
from typing import Any

import msgspec

from runwire import RunwireError
from runwire_protocol import wire


def parse(data: bytes | bytearray | str, kind: Any) -> Any:
    return fit(load(data), kind)


def load(data: bytes | bytearray | str) -> Any:
    """The standard parser, because it lets in the half of a surrogate pair that a browser may send."""
    try:
        return json.loads(data)
    except RecursionError:
        raise wire.too_deep() from None
    except ValueError as error:
        raise RunwireError("invalid", f"That is not JSON: {error}.") from None


def fit(value: Any, kind: Any) -> Any:
    if isinstance(value, dict) and isinstance(kind, type):
        for field in msgspec.structs.fields(kind):  # to JSON Schema, 1.0 is an integer
            if field.type is not Any and type(number := value.get(field.name)) is float:
                value[field.name] = int(number) if number.is_integer() else number
    return convert(value, kind)


def convert(value: Any, kind: Any, *, strict: bool = True) -> Any:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RunwireError("invalid", wire.explain(str(error))) from None
