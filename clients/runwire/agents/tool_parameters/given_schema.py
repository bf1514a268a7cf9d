"""The parameters of a tool that comes with its own JSON Schema."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import jsonschema_rs

from runwire.agents.call import Call
from runwire.agents.tool_parameters.misfit import Problem, misfit
from runwire.agents.tool_parameters.offered_schema import offered_schema
from runwire.arguments import as_object
from runwire_protocol.errors import RunwireError

NO_PARAMETERS = {"type": "object", "properties": {}}


class SchemaParameters:
    """Checks a call's arguments against `schema`. A schema that cannot do so is refused as `invalid`."""

    def __init__(self, schema: Mapping[str, Any], tool_name: str) -> None:
        what = f"The parameters of the tool {tool_name}"
        given = as_object(schema, what)
        if not isinstance(given, dict) or given.get("type", "object") != "object":
            raise RunwireError("invalid", f"{what} must be the JSON Schema of an object.")
        self.schema = offered_schema(given, tool_name)
        try:
            self._validator = jsonschema_rs.validator_for(given, retriever=_refuse_to_fetch, mask="the value")
        except jsonschema_rs.ValidationError as error:
            raise RunwireError("invalid", f"{what} are not a valid JSON Schema: {error.message}.") from None

    def problems(self, arguments: Any) -> list[Problem]:
        """Return where and how arguments do not fit the schema."""
        return [(error.instance_path, error.message) for error in self._validator.iter_errors(arguments)]

    def bind(self, handler: Callable[..., Any], call: Call) -> Callable[[], Any]:
        """Give `handler` the call. Raises `TurnFailed` if its arguments do not fit the schema."""
        if problems := self.problems(call.arguments):
            raise misfit(problems)
        return partial(handler, call)


def _refuse_to_fetch(uri: str) -> NoReturn:
    """Keep the validator from reading a file or URL that a `$ref` names, as by default it would."""
    raise LookupError("only references within the schema are followed")
