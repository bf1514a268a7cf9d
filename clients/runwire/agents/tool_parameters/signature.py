"""The parameters of a tool that is a Python function, which its signature gives."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_args, get_type_hints

from runwire.agents.call import Call
from runwire.agents.tool_parameters.converters import Converter, converter_for
from runwire.agents.tool_parameters.definitions import Definitions
from runwire.agents.tool_parameters.misfit import misfit
from runwire.agents.tool_parameters.offered_schema import offered_schema


class SignatureParameters:
    """Derives a `schema` from a function's signature, and converts a model's arguments to its types.

    A parameter of the type `Call` is left out of the schema: the worker supplies it.
    """

    def __init__(self, function: Callable[..., Any], tool_name: str) -> None:
        hints = _hints_of(function, tool_name)
        definitions = Definitions()
        self._call_parameters: list[str] = []
        self._converters: dict[str, Converter] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(
                    f"A model passes arguments by name, so the tool {tool_name} needs named parameters only"
                )
            if _takes_call(hint):
                self._call_parameters.append(name)
                continue
            try:
                self._converters[name] = converter_for(parameter.replace(annotation=hint), definitions)
            except (TypeError, NameError) as error:
                raise TypeError(f"The tool {tool_name} cannot take its parameter {name}. {error}") from None
        schemas = [converter.schema for converter in self._converters.values()]
        self.schema = offered_schema(_joined(schemas, definitions), tool_name)

    def bind(self, function: Callable[..., Any], call: Call) -> Callable[[], Any]:
        """Give `function` the call's arguments, converted. Raises `TurnFailed` if they do not fit."""
        if unknown := [name for name in call.arguments if name not in self.schema["properties"]]:
            raise misfit([((), f"There is no parameter `{name}`") for name in unknown])
        values = {name: converter.convert(call.arguments) for name, converter in self._converters.items()}
        return partial(function, **values, **dict.fromkeys(self._call_parameters, call))


def _hints_of(function: Callable[..., Any], tool_name: str) -> dict[str, Any]:
    try:
        return get_type_hints(function, include_extras=True)
    except NameError as error:
        raise TypeError(
            f"The annotations of the tool {tool_name} need {error.name}. Define or import it in the module."
        ) from None


def _takes_call(hint: Any) -> bool:
    """Whether a type hint is `Call`, or is made from it, as `Call | None` is."""
    return Call in (hint, *get_args(hint))


def _joined(schemas: list[dict[str, Any]], definitions: Definitions) -> dict[str, Any]:
    """Join the schemas of objects that each have one parameter into the schema of all the arguments."""
    joined = {
        "type": "object",
        "properties": {name: each for schema in schemas for name, each in schema["properties"].items()},
        "required": [name for schema in schemas for name in schema.get("required", ())],
        "additionalProperties": False,
    }
    return joined | ({"$defs": definitions.by_name} if definitions.by_name else {})
