"""A tool's parameters: their JSON Schema, and a model's arguments as the types that they ask for."""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from runwire.agents.turn import Call

_META = ("description", "gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length")


class Parameters:
    def __init__(self, function: Callable[..., Any], tool: str) -> None:
        try:
            hints = get_type_hints(function, include_extras=True)
        except NameError as error:
            raise TypeError(
                f"The annotations of the tool {tool} need {error.name}. Define or import it in the module."
            ) from None
        parameters = inspect.signature(function).parameters.values()
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise TypeError(
                f"A model passes arguments by name, so the tool {tool} needs named parameters only"
            )
        self._supplied = [p.name for p in parameters if Call in (hint := hints.get(p.name), *get_args(hint))]
        fields = [_field(p, hints.get(p.name, Any)) for p in parameters if p.name not in self._supplied]
        self._struct = msgspec.defstruct("Arguments_", fields, kw_only=True, forbid_unknown_fields=True)
        self.schema = _schema(self._struct)

    def bind(self, call: Call) -> dict[str, Any]:
        """The function's keyword arguments. Raises `msgspec.ValidationError` where the model's don't fit."""
        given = msgspec.convert(call.arguments, self._struct, str_keys=True, dec_hook=_validate)
        return msgspec.structs.asdict(given) | dict.fromkeys(self._supplied, call)


def _field(parameter: inspect.Parameter, kind: Any) -> Any:
    name, default = parameter.name, parameter.default
    if get_origin(kind) is Annotated:
        kind, *notes = get_args(kind)
        for meta in _metas(notes):
            kind = Annotated[kind, meta]
    if default is parameter.empty:
        return name, kind
    if hasattr(default, "default_factory") and hasattr(default, "metadata"):
        raise TypeError(f"Write the parameter as `{name}: Annotated[type, Field(...)]`, with a plain default")
    if isinstance(default, str | int | None) or (isinstance(default, float) and math.isfinite(default)):
        return name, kind, default
    return name, kind, msgspec.field(default_factory=lambda: default)


def _metas(notes: list[Any]) -> Iterator[msgspec.Meta]:
    """msgspec skips all notes but its own. A string describes, and pydantic's have the same names as its."""
    for note in notes:
        if isinstance(note, msgspec.Meta):
            yield note
        elif isinstance(note, str):
            yield msgspec.Meta(description=note)
        else:
            if known := {name: value for name in _META if (value := getattr(note, name, None)) is not None}:
                yield msgspec.Meta(**known)
            yield from _metas(getattr(note, "metadata", []))


def _validate(kind: Any, value: Any) -> Any:
    return kind.model_validate(value)


def _schema(arguments: type) -> dict[str, Any]:
    definitions: dict[str, Any] = {}

    def of_model(kind: Any) -> dict[str, Any]:
        if not hasattr(kind, "model_json_schema"):
            raise TypeError(f"A tool's parameter cannot be a {kind.__name__}: it has no JSON Schema")
        schema: dict[str, Any] = kind.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    _, components = msgspec.json.schema_components([arguments], schema_hook=of_model)
    schema: dict[str, Any] = components.pop(arguments.__name__)
    del schema["title"]
    definitions |= components
    return schema | ({"$defs": definitions} if definitions else {})
