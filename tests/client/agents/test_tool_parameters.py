"""Every annotation here is a string until the worker resolves it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Literal

import msgspec
import pydantic
import pytest

import runwire
from runwire.agents.tool_parameters import ToolParameters


@dataclass
class Point:
    x: int


class Owner(pydantic.BaseModel):
    name: str


class Pet(pydantic.BaseModel):
    owner: Owner


def plain(path: str, call: runwire.Call, anything, mode: Literal["r", "w"] = "r", most: float = math.inf): ...


def noted(
    a: Annotated[str, "In words"],
    b: Annotated[int, msgspec.Meta(ge=1, description="By msgspec")],
    c: Annotated[int, pydantic.Field(le=9, description="By pydantic")] = 3,
): ...


def nested(point: Point, pets: list[Pet], best: Pet | None = None): ...


def bind(function, **arguments):
    return ToolParameters(function, "tool").bind(SimpleNamespace(arguments=arguments))


def test_the_schema_has_types_and_defaults_and_does_not_ask_for_the_call():
    assert ToolParameters(plain, "tool").schema == {
        "type": "object",
        "properties": {
            "path": {"type": "string"},
            "anything": {},
            "mode": {"enum": ["r", "w"], "default": "r"},
            "most": {"type": "number"},
        },
        "required": ["path", "anything"],
        "additionalProperties": False,
    }
    bound = bind(plain, path="a", anything=1)
    assert (bound["mode"], bound["most"], bound["call"].arguments["path"]) == ("r", math.inf, "a")


def test_annotated_describes_and_bounds_a_parameter():
    assert ToolParameters(noted, "tool").schema["properties"] == {
        "a": {"type": "string", "description": "In words"},
        "b": {"type": "integer", "minimum": 1, "description": "By msgspec"},
        "c": {"type": "integer", "maximum": 9, "description": "By pydantic", "default": 3},
    }


def test_dataclasses_and_models_are_defined_in_the_schema_and_arrive_as_objects():
    schema = ToolParameters(nested, "tool").schema
    assert schema["properties"]["pets"]["items"]["properties"] == {"owner": {"$ref": "#/$defs/Owner"}}
    assert set(schema["$defs"]) == {"Point", "Owner"}
    given, pet = {"owner": {"name": "A"}}, Pet(owner=Owner(name="A"))
    assert bind(nested, point={"x": 1}, pets=[given], best=None) == {
        "point": Point(1),
        "pets": [pet],
        "best": None,
    }


@pytest.mark.parametrize(
    ("function", "arguments", "names"),
    [
        (plain, {"anything": 1}, "path"),
        (plain, {"path": "a", "anything": 1, "call": "forged"}, "call"),
        (noted, {"a": "", "b": 1, "c": 10}, "<= 9"),
        (nested, {"point": {"x": 1}, "pets": [{}]}, "owner"),
    ],
)
def test_arguments_that_do_not_fit_are_refused_by_name(function, arguments, names):
    with pytest.raises(msgspec.ValidationError, match=names):
        bind(function, **arguments)


def unnamed(**anything): ...
def opaque(value: complex): ...
def unresolved(value: Missing): ...  # noqa: F821
def misplaced(value: int = pydantic.Field(3)): ...


@pytest.mark.parametrize(
    ("function", "says"),
    [(unnamed, "named parameters"), (opaque, "complex"), (unresolved, "Missing"), (misplaced, "Annotated")],
)
def test_a_signature_that_has_no_schema_is_refused_when_it_is_offered(worker, function, says):
    with pytest.raises(TypeError, match=says):
        worker.tool(function)
