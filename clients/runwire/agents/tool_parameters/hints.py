"""Looks through a type hint, to find out which library it was written for."""

import dataclasses
import sys
import typing
from collections.abc import Iterable
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

_PYDANTIC_PACKAGES = {"pydantic", "pydantic_core", "annotated_types"}


def parts_of(*hints: Any) -> list[Any]:
    """List all the types, annotations and `Field`s that hints are made of, but not what is inside a model."""
    parts: dict[int, Any] = {}
    unvisited = list(hints)
    while unvisited:
        part = unvisited.pop()
        if id(part) not in parts:
            parts[id(part)] = part
            unvisited += _parts_within(part)
    return list(parts.values())


def _parts_within(part: Any) -> Iterable[Any]:
    if origin := get_origin(part):
        return origin, *get_args(part)
    if isinstance(part, typing.NewType):
        return [part.__supertype__]
    if type(part).__name__ == "TypeAliasType":  # of `typing` from Python 3.12, or of `typing_extensions`
        return [part.__value__]
    if not isinstance(part, type) or is_for_pydantic(part):
        return []
    if dataclasses.is_dataclass(part):
        defaults = [field.default for field in dataclasses.fields(part)]
    elif issubclass(part, dict | tuple) or is_for_msgspec(
        part
    ):  # a TypedDict is a dict, a NamedTuple a tuple
        defaults = list(getattr(part, "__struct_defaults__", ()))
    else:
        return []
    return *get_type_hints(part, include_extras=True).values(), *filter(is_pydantic_field, defaults)


def is_for_pydantic(part: Any) -> bool:
    """Whether only pydantic understands a part: a model, a `Field`, a constraint or a validator, say."""
    kind = part if isinstance(part, type) else type(part)
    return (
        kind.__module__.partition(".")[0] in _PYDANTIC_PACKAGES
        or hasattr(kind, "__get_pydantic_core_schema__")
        or hasattr(kind, "__pydantic_validator__")
    )


def is_for_msgspec(part: Any) -> bool:
    """Whether only msgspec understands a part. Before Python 3.12, pydantic refuses `typing.TypedDict`."""
    return (
        isinstance(part, msgspec.Meta | msgspec.StructMeta)
        or hasattr(part, "__attrs_attrs__")
        or (typing.is_typeddict(part) and sys.version_info < (3, 12))
    )


def is_pydantic_field(value: Any) -> bool:
    """Whether `value` is what `pydantic.Field(...)` returns."""
    return is_for_pydantic(value) and hasattr(value, "is_required")


def is_pydantic_rule(part: Any) -> bool:
    """Whether a part is a constraint, a validator, or a `Field` that does more than describe."""
    if isinstance(part, type):
        return False
    if is_pydantic_field(part):
        return bool(part.metadata or part.validation_alias or not part.is_required())
    return is_for_pydantic(part)


def is_pydantic_validator(part: Any) -> bool:
    """Whether a part is an annotation with code for pydantic to run, such as an `AfterValidator`."""
    return hasattr(type(part), "__get_pydantic_core_schema__")
