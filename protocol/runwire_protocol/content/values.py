"""Checking and converting the free-form JSON values that users supply, such as metadata and checkpoints."""

import math
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from runwire_protocol.content.parts import File
from runwire_protocol.content.surrogates import mend_value
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import DEEPEST_JSON

_CONTAINERS = {dict, list, tuple}
_SCALARS = {str, int, float, bool, type(None)}
_ALWAYS_VALID = (str, int, msgspec.UnsetType, type(None))


def to_json(value: Any, what: str) -> Any:
    """Copy a Python value, such as a dataclass or a model, as plain JSON. `what` names it in errors."""
    return decode_value(encode_value(value, what, DEEPEST_JSON))


def encode_value(value: Any, what: str, max_depth: int) -> msgspec.Raw | None:
    """Check that a Python value can be JSON, and encode it as MessagePack. `what` names it in errors.

    The result is `Raw`, so a request that holds it does not encode it again.
    """
    if value is None:
        return None
    try:
        with suppress(TypeError, ValueError, OverflowError):  # most values are plain, and need no copy
            return _encode_plain(value, max_depth)
        plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_dump_model)
        with suppress(UnicodeEncodeError, OverflowError):
            return _encode_plain(plain, max_depth)
        return _encode_plain(mend_value(plain), max_depth)
    except RecursionError:
        raise RunwireError("too_large", f"{what} is nested deeper than max_json_depth.") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise RunwireError("invalid", f"{what} cannot be encoded as JSON: {error}.") from None


def decode_value(encoded: msgspec.Raw | None) -> Any:
    """Decode what `encode_value` returned."""
    return None if encoded is None else msgspec.msgpack.decode(encoded)


def is_plain(value: Any) -> bool:
    """Whether a value is JSON as it stands. This takes no Python call for each item."""
    try:
        _encode_plain(value, DEEPEST_JSON)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return False
    return True


def _encode_plain(value: Any, max_depth: int) -> msgspec.Raw:
    """Encode a value that is made only of JSON's types, and raise if it is not."""
    encoded = msgspec.msgpack.encode(value)  # first, because encoding detects a value that contains itself
    _check_levels([value], max_depth)
    return msgspec.Raw(encoded)


def _dump_model(value: Any) -> Any:
    """Convert a pydantic model to JSON data. msgspec calls this for the types that it does not know."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"{type(value).__name__} is not a JSON type")


def as_text(value: Any) -> str:
    """A JSON value as text for a model or a person: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def check_json(struct: msgspec.Struct, max_depth: int) -> None:
    """Refuse a decoded struct whose free-form values are not JSON, or are nested too deeply."""
    values: list[Any] = []
    _gather_values(struct, values)
    try:
        _check_levels(values, max_depth)
    except ValueError as error:
        raise RunwireError("invalid", f"A value is not JSON: {error}.") from None


def _gather_values(struct: msgspec.Struct, values: list[Any]) -> None:
    """Add to `values` every field that needs checking, from a struct and the structs inside it."""
    if isinstance(struct, File):
        struct = msgspec.structs.replace(struct, data=None)
    for field in msgspec.structs.astuple(struct):
        if isinstance(field, _ALWAYS_VALID):
            continue
        items = field if isinstance(field, tuple) else (field,)
        if items and isinstance(items[0], msgspec.Struct):  # no tuple mixes structs with other values
            for item in items:
                _gather_values(item, values)
        else:
            values.extend(items)


def _check_levels(level: list[Any], max_depth: int) -> None:
    """Raise `ValueError` if these values are not JSON, and `RunwireError` if they are nested too deeply.

    It checks one whole level of nesting at a time, which avoids a Python call for each item.
    """
    depth = 0
    while level:
        kinds = set(map(type, level))
        if depth == max_depth and kinds & _CONTAINERS:
            raise RunwireError("too_large", f"A value is nested deeper than max_json_depth, {max_depth}.")
        others = kinds - _CONTAINERS - _SCALARS
        if others:
            raise ValueError(f"it holds a {min(kind.__name__ for kind in others)}")
        dicts, lists, tuples, floats = (
            _of_type(kind, level) if kind in kinds else [] for kind in (dict, list, tuple, float)
        )
        if not all(map(math.isfinite, floats)):
            raise ValueError("it holds a float that is not finite")
        if set(map(type, chain.from_iterable(dicts))) - {str}:
            raise ValueError("it holds a dict with a key that is not a string")
        level = list(chain.from_iterable(chain(map(dict.values, dicts), lists, tuples)))
        depth += 1


def _of_type(kind: type, values: list[Any]) -> list[Any]:
    return [value for value in values if type(value) is kind]
