"""Gives one parameter of a tool its JSON Schema, and converts a model's argument to its type.

A library does both. msgspec takes the standard library's types, so that they need nothing beyond the base
install. pydantic takes a parameter that names anything of its own, and one that msgspec cannot take, such as
a union of dataclasses. A parameter that needs both is msgspec's, which hands pydantic the models inside it.
Either library is given the parameter as a dataclass with one field.
"""

import dataclasses
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import partial
from pathlib import PurePath
from types import UnionType
from typing import Annotated, Any, Protocol, Union, get_args, get_origin

import msgspec

from runwire.agents.tool_parameters.definitions import Definitions, Schema
from runwire.agents.tool_parameters.hints import (
    is_for_msgspec,
    is_for_pydantic,
    is_pydantic_field,
    is_pydantic_rule,
    is_pydantic_validator,
    parts_of,
)
from runwire.agents.tool_parameters.misfit import misfit

_HOLDER_NAME = "Arguments_"

_RULE_WOULD_NOT_RUN = (
    "A pydantic constraint or validator would not run beside msgspec's types, attrs or `typing.TypedDict`. "
    "Use a pydantic model, `typing_extensions.TypedDict` or `msgspec.Meta`."
)

_META_FIELDS = ("description", "gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length")
"""The fields of `msgspec.Meta` that pydantic's `Field` and constraints have under the same names."""


class Converter(Protocol):
    schema: Schema
    """The schema of an object whose only property is the parameter."""

    def convert(self, arguments: dict[str, Any]) -> Any:
        """Return the parameter's value, from all of a call's arguments, or raise `TurnFailed`."""


def converter_for(parameter: inspect.Parameter, definitions: Definitions) -> Converter:
    """Choose the library for a parameter. Raises `TypeError` if neither can take it."""
    parts = parts_of(parameter.annotation)
    if any(map(is_for_msgspec, parts)):
        hint, annotations = _split(parameter.annotation)
        if any(map(is_pydantic_validator, annotations)) or any(map(is_pydantic_rule, parts_of(hint))):
            raise TypeError(_RULE_WOULD_NOT_RUN)
        return _MsgspecConverter(parameter, definitions)
    if not (any(map(is_for_pydantic, parts)) or is_pydantic_field(parameter.default)):
        with suppress(TypeError):
            return _MsgspecConverter(parameter, definitions)
    return _PydanticConverter(parameter, definitions)


class _MsgspecConverter:
    def __init__(self, parameter: inspect.Parameter, definitions: Definitions) -> None:
        self._name = parameter.name
        self._definitions = definitions
        self._foreign_types: dict[type, _PydanticType] = {}
        hint, annotations = _split(parameter.annotation)
        default = _default_field(parameter.default)
        if is_pydantic_field(parameter.default):
            annotations.append(parameter.default)
            default = _default_field_from(parameter.default)
        hint = _for_msgspec(hint)
        self._generics = [get_origin(part) for part in parts_of(hint)]
        for meta in _to_metas(annotations):
            hint = Annotated[hint, meta]
        self._holder = _holder(parameter.name, hint, default)
        self.schema = definitions.add(self._make_schema)

    def _make_schema(self, ref_template: str) -> Schema:
        _, components = msgspec.json.schema_components(
            [self._holder], schema_hook=self._foreign_schema, ref_template=ref_template.format("{name}")
        )
        return {**components.pop(_HOLDER_NAME), "$defs": components}

    def _foreign_schema(self, kind: type) -> Schema:
        if issubclass(kind, PurePath):
            return {"type": "string"}
        if kind in self._generics:  # msgspec gives this hook the class without its type arguments
            raise TypeError(f"`{kind.__name__}[...]` cannot be converted beside msgspec's types.")
        self._foreign_types[kind] = _PydanticType(kind, self._definitions)
        return self._foreign_types[kind].schema

    def convert(self, arguments: dict[str, Any]) -> Any:
        with suppress(msgspec.ValidationError):
            return self._convert(arguments)
        try:  # to a schema 3.0 is an integer, but not to msgspec
            return self._convert(_whole_floats_as_ints(arguments))
        except msgspec.ValidationError as error:
            raise misfit([((), str(error))]) from None

    def _convert(self, arguments: dict[str, Any]) -> Any:
        holder: Any = msgspec.convert(arguments, self._holder, str_keys=True, dec_hook=self._to_foreign)
        return getattr(holder, self._name)

    def _to_foreign(self, kind: type, value: Any) -> Any:
        return kind(value) if issubclass(kind, PurePath) else self._foreign_types[kind].convert(value)


class _PydanticConverter:
    def __init__(self, parameter: inspect.Parameter, definitions: Definitions) -> None:
        self._name = parameter.name
        default = parameter.default
        field = dataclasses.field(default=default) if is_pydantic_field(default) else _default_field(default)
        self._holder = _PydanticType(_holder(parameter.name, parameter.annotation, field), definitions)
        self.schema = self._holder.schema
        _, annotations = _split(parameter.annotation)
        for described in self.schema["properties"].values():
            described.pop("title", None)  # it only repeats the parameter's name
            described.update(("description", text) for text in annotations if isinstance(text, str))

    def convert(self, arguments: dict[str, Any]) -> Any:
        return getattr(self._holder.convert(arguments), self._name)


class _PydanticType:
    """A type whose `schema` pydantic makes, and to which it converts JSON values."""

    def __init__(self, kind: type, definitions: Definitions) -> None:
        try:
            import pydantic
        except ModuleNotFoundError:
            raise TypeError("Its type needs pydantic. Run: pip install pydantic") from None
        self._validation_error = pydantic.ValidationError
        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            self.schema = definitions.add(self._make_schema)
        except pydantic.PydanticUserError as error:
            raise TypeError(error.message) from None

    def _make_schema(self, ref_template: str) -> Schema:
        return self._adapter.json_schema(ref_template=ref_template.format("{model}"))

    def convert(self, value: Any) -> Any:
        try:  # from JSON, since a strict model takes a date or an enum as a string only there
            return self._adapter.validate_json(msgspec.json.encode(value))
        except self._validation_error as error:
            raise misfit([(problem["loc"], problem["msg"]) for problem in error.errors()]) from None


def _holder(name: str, hint: Any, field: Any) -> type:
    return dataclasses.make_dataclass(_HOLDER_NAME, [(name, hint, field)])


def _split(hint: Any) -> tuple[Any, list[Any]]:
    """Split a hint into its type and the extras that `Annotated` gives it."""
    kind, *annotations = get_args(hint) if get_origin(hint) is Annotated else [hint]
    return kind, annotations


def _for_msgspec(hint: Any) -> Any:
    """Mark the times in a hint, which msgspec's schema would give as any string. An `Iterable` is a list."""
    if hint in (datetime, time):
        format = "time" if hint is time else "date-time"
        return Annotated[hint, msgspec.Meta(extra_json_schema={"format": format})]
    origin: Any = {UnionType: Union, Iterable: list}.get(get_origin(hint), get_origin(hint))
    if origin in (Union, list, set, tuple, dict) and get_args(hint):
        return origin[tuple(map(_for_msgspec, get_args(hint)))]
    return hint


def _whole_floats_as_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole_floats_as_ints(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole_floats_as_ints, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _default_field(default: Any) -> Any:
    """Make a dataclass's field with a parameter's default. The schema shows it only if it is plain JSON."""
    if default is inspect.Parameter.empty:
        return dataclasses.field()
    if isinstance(default, str | int | float | None):
        return dataclasses.field(default=default)
    return dataclasses.field(default_factory=lambda: default)


def _default_field_from(field: Any) -> Any:
    """Make a dataclass's field with the default of a pydantic `Field`."""
    if field.is_required():
        return dataclasses.field()
    return dataclasses.field(default_factory=partial(field.get_default, call_default_factory=True))


def _to_metas(annotations: list[Any]) -> Iterator[msgspec.Meta]:
    """Convert the extras of an `Annotated` type to `msgspec.Meta`, since msgspec ignores any other kind.

    A string becomes a description, and pydantic's `Field` and constraints are copied.
    """
    for annotation in annotations:
        if isinstance(annotation, msgspec.Meta):
            yield annotation
        elif isinstance(annotation, str):
            yield msgspec.Meta(description=annotation)
        else:
            values = {name: getattr(annotation, name, None) for name in _META_FIELDS}
            given: dict[str, Any] = {name: value for name, value in values.items() if value is not None}
            if given:
                yield msgspec.Meta(**given)
            yield from _to_metas(getattr(annotation, "metadata", []))
