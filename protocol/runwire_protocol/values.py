"""Users' text and JSON values, made safe to store."""

import json
import math
from typing import Any

import msgspec

from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import DEEPEST_JSON
from runwire_protocol.parts import File

DENIED = "The user denied this call."
"""How the result of a denied call starts."""


def mend(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no encoding can carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def to_json(value: Any, what: str) -> Any:
    """Copy a Python value, such as a dataclass or a pydantic model, as plain JSON."""
    if value is None:
        return None
    try:
        plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_dump_model)
        copy = json.loads(mend(json.dumps(plain, ensure_ascii=False, allow_nan=False)))
        msgspec.msgpack.encode(copy)
    except RecursionError:
        raise RunwireError("too_large", f"{what} is nested deeper than max_json_depth.") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise RunwireError("invalid", f"{what} cannot be encoded as JSON: {error}.") from None
    check_value(copy, DEEPEST_JSON)
    return copy


def _dump_model(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"{type(value).__name__} is not a JSON type")


def as_text(value: Any) -> str:
    """A JSON value as a model or a person reads it."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def check_json(struct: msgspec.Struct, max_depth: int) -> None:
    """Refuse a decoded struct whose free-form values are not JSON, or are nested too deeply."""
    if isinstance(struct, File):
        struct = msgspec.structs.replace(struct, data=None)
    for field in msgspec.structs.astuple(struct):
        for value in field if isinstance(field, tuple) else (field,):
            if isinstance(value, msgspec.Struct):
                check_json(value, max_depth)
            elif not isinstance(value, str | int | msgspec.UnsetType | None):
                check_value(value, max_depth)


def check_value(root: Any, max_depth: int) -> None:
    level = [root]
    for depth in range(max_depth + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, list | dict) and depth == max_depth:
                raise RunwireError("too_large", f"A value is nested deeper than max_json_depth, {max_depth}.")
            if isinstance(value, list | tuple):
                below += value
            elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
                below += value.values()
            elif not (isinstance(value, str | int | None) or (type(value) is float and math.isfinite(value))):
                raise RunwireError("invalid", f"A value holds a {type(value).__name__} that JSON cannot.")
        if not (level := below):
            return
