"""Derives a JSON Schema from a tool's signature, and converts a model's arguments to its types."""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from runwire.agents.turn import Call

_META_FIELDS = ("description", "gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length")
"""The fields of `msgspec.Meta` that pydantic's `Field` and constraints have under the same names."""


class ToolParameters:
    """The parameters of a tool's function, as a struct that gives their `schema` and checks arguments.

    A parameter of the type `Call` is left out of the schema: the worker supplies it.
    """

    def __init__(self, function: Callable[..., Any], tool_name: str) -> None:
        try:
            hints = get_type_hints(function, include_extras=True)
        except NameError as error:
            raise TypeError(
                f"The annotations of the tool {tool_name} need {error.name}. "
                "Define or import it in the module."
            ) from None
        parameters = inspect.signature(function).parameters.values()
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise TypeError(
                f"A model passes arguments by name, so the tool {tool_name} needs named parameters only"
            )
        self._call_parameters = [p.name for p in parameters if _takes_call(hints.get(p.name))]
        fields = [
            _struct_field(parameter, hints.get(parameter.name, Any))
            for parameter in parameters
            if parameter.name not in self._call_parameters
        ]
        self._struct = msgspec.defstruct("Arguments_", fields, kw_only=True, forbid_unknown_fields=True)
        self.schema = _json_schema(self._struct)

    def bind(self, call: Call) -> dict[str, Any]:
        """Convert a call's arguments to keyword arguments for the function.

        Raises `msgspec.ValidationError` if they do not fit its parameters.
        """
        given = msgspec.convert(call.arguments, self._struct, str_keys=True, dec_hook=_to_pydantic_model)
        return msgspec.structs.asdict(given) | dict.fromkeys(self._call_parameters, call)


def _takes_call(hint: Any) -> bool:
    """Whether a type hint is `Call`, or is made from it, as `Call | None` is."""
    return Call in (hint, *get_args(hint))


def _struct_field(parameter: inspect.Parameter, hint: Any) -> Any:
    """Describe a parameter as `msgspec.defstruct` wants a field: its name, its type, and any default."""
    name = parameter.name
    default = parameter.default
    if get_origin(hint) is Annotated:
        hint, *annotations = get_args(hint)
        for meta in _to_metas(annotations):
            hint = Annotated[hint, meta]
    if default is parameter.empty:
        return name, hint
    is_pydantic_field = hasattr(default, "default_factory") and hasattr(default, "metadata")
    if is_pydantic_field:
        raise TypeError(f"Write the parameter as `{name}: Annotated[type, Field(...)]`, with a plain default")
    is_json_scalar = isinstance(default, str | int | None) or (
        isinstance(default, float) and math.isfinite(default)
    )
    if is_json_scalar:
        return name, hint, default
    return name, hint, msgspec.field(default_factory=lambda: default)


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


def _to_pydantic_model(model: Any, value: Any) -> Any:
    return model.model_validate(value)


def _json_schema(struct: type) -> dict[str, Any]:
    """Make the JSON Schema of a tool's arguments, with the types that they nest under `$defs`."""
    definitions: dict[str, Any] = {}

    def schema_of_pydantic_model(model: Any) -> dict[str, Any]:
        if not hasattr(model, "model_json_schema"):
            raise TypeError(f"A tool's parameter cannot be a {model.__name__}: it has no JSON Schema")
        schema: dict[str, Any] = model.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    _, components = msgspec.json.schema_components([struct], schema_hook=schema_of_pydantic_model)
    schema: dict[str, Any] = components.pop(struct.__name__)
    del schema["title"]
    definitions |= components
    return schema | ({"$defs": definitions} if definitions else {})
