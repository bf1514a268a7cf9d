"""Dumps a pydantic model or dataclass in a tool's result.

Its values come only from pydantic's JSON mode, because a serializer for that mode may hide a secret.
"""

import copy
import dataclasses
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runwire_protocol.content.parts import File
from runwire_protocol.logs import log


def is_model(value: Any) -> bool:
    return hasattr(type(value), "model_dump") or hasattr(type(value), "__pydantic_serializer__")


def dump_model(model: Any, fallback: Callable[[Any], Any], files: list[File]) -> Any:
    """Dump `model` as JSON data. `fallback` converts what pydantic cannot, and may add to `files`."""

    def as_json(model: Any, **options: Any) -> Any:
        earlier_files = len(files)
        try:
            return _dump(model, mode="json", by_alias=True, fallback=fallback, warnings=False, **options)
        except (TypeError, ValueError):
            del files[earlier_files:]
            raise

    try:
        return as_json(model)
    except TypeError:  # pydantic before 2.11, or a `model_dump` of the class's own
        return _dump(model, mode="json")
    except ValueError:
        with suppress(RecursionError):
            model = _with_binary_as_views(model)
    with suppress(ValueError):
        return as_json(model)
    fields: dict[str, Any] = {}
    for name in (*_attributes(model), *getattr(type(model), "model_computed_fields", ())):
        try:
            fields |= as_json(model, include={name})
        except (TypeError, ValueError):
            log.warning("tool_value_left_out", type=type(model).__name__, field=name)
            fields[name] = "[A value that cannot be JSON]"
    return fields


def _dump(model: Any, **options: Any) -> Any:
    if hasattr(model, "model_dump"):
        return model.model_dump(**options)
    return model.__pydantic_serializer__.to_python(model, **options)


def _attributes(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return {**vars(value), **(getattr(value, "model_extra", None) or {})}


def _with_binary_as_views(value: Any) -> Any:
    """Copy a value, with a `memoryview` for bytes that are not text.

    pydantic fails on such bytes. A view it hands to the fallback, or to the field's own serializer.
    """
    if isinstance(value, bytes | bytearray):
        return value if value.decode(errors="ignore").encode() == value else memoryview(value)
    if isinstance(value, dict):
        return {key: _with_binary_as_views(item) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map(_with_binary_as_views, value))
    if hasattr(type(value), "model_copy"):
        return value.model_copy(update=_with_binary_as_views(_attributes(value)))
    if dataclasses.is_dataclass(type(value)):
        value = copy.copy(value)
        for name, item in _attributes(value).items():
            object.__setattr__(value, name, _with_binary_as_views(item))
    return value
