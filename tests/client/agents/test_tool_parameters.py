"""What a tool's signature may hold. Every annotation here is a string until the worker resolves it."""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, make_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Generic, Literal, NamedTuple, NewType, TypedDict, TypeVar
from uuid import UUID

import jsonschema_rs
import msgspec
import pydantic
import pytest
import typing_extensions
from pydantic import AfterValidator, BaseModel, Field, PositiveInt

import runwire
from runwire.agents.tool_parameters.signature import SignatureParameters

T = TypeVar("T")


@dataclass
class Point:
    x: int


@dataclass
class Circle:
    radius: float


class Size(Enum):
    SMALL = "s"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    home: Point | None = None


class Tree(BaseModel):
    children: list[Tree] = []


class Page(BaseModel, Generic[T]):
    items: list[T]


class Booking(BaseModel, strict=True):
    day: date = Field(alias="on")

    @pydantic.field_validator("day")
    @classmethod
    def is_no_sunday(cls, day):
        assert day.weekday() != 6, "closed on Sundays"
        return day


@dataclass
class Home:
    pet: Cat | Dog
    rooms: int = Field(1, gt=0)


@pydantic.dataclasses.dataclass
class Checked:
    count: PositiveInt


class Row(TypedDict):
    tree: Tree


class Newer(typing_extensions.TypedDict):
    pet: Cat | Dog


class Span(NamedTuple):
    start: int
    end: int = 9


class Record(msgspec.Struct):
    dog: Dog
    path: Path


OtherCat = pydantic.create_model("Cat", lives=(int, ...))
OtherPoint = make_dataclass("Point", [("y", int)])
Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
NOON = datetime(2030, 1, 2, 12, tzinfo=UTC)
DOG = {"kind": "dog", "home": {"x": 1}}
A_DOG = Dog(home=Point(1))


def taking(**hints):
    """A function with these parameters. A pair is a hint and a default."""
    defaults = {name: hint[1] for name, hint in hints.items() if type(hint) is tuple}
    function = eval(f"lambda *, {', '.join(hints)}: locals()")
    function.__annotations__ = {name: hint[0] if name in defaults else hint for name, hint in hints.items()}
    function.__kwdefaults__ = defaults
    return function


def schema_of(function):
    return SignatureParameters(function, "tool").schema


def call(function, **arguments):
    return SignatureParameters(function, "tool").bind(function, SimpleNamespace(arguments=arguments))()


STANDARD = [
    (Point, {"x": 1}, Point(1), {"x": "a"}),
    (Size, "s", Size.SMALL, "m"),
    (Literal["r", "w"], "w", "w", "x"),
    (Span, [1], Span(1), []),
    (date, "2030-01-02", NOON.date(), "soon"),
    (datetime, "2030-01-02T12:00:00Z", NOON, "noon"),
    (list[time] | None, ["12:00:00Z"], [NOON.timetz()], ["noon"]),
    (timedelta, "PT90S", timedelta(seconds=90), []),
    (Decimal, "0.10", Decimal("0.10"), []),
    (UUID, str(UUID(int=1)), UUID(int=1), "1"),
    (list[Path] | None, ["a/b"], [Path("a/b")], [1]),
    (Iterable[int], [1], [1], ["a"]),
    (set[int], [1, 2], {1, 2}, ["a"]),
    (tuple[int, str], [1, "a"], (1, "a"), [1]),
    (dict[int, Point], {"1": {"x": 2}}, {1: Point(2)}, {"1": 2}),
]
WITH_PYDANTIC = [
    (Dog | None, DOG, A_DOG, {"kind": "cat"}),
    (Cat | Dog | str, DOG, A_DOG, 1),
    (dict[str, list[Pet]], {"a": [DOG]}, {"a": [A_DOG]}, {"a": [{"kind": "cow"}]}),
    (Tree, {"children": [{}]}, Tree(children=[Tree()]), {"children": [1]}),
    (Page[Dog], {"items": [DOG]}, Page[Dog](items=[A_DOG]), {"items": [1]}),
    (tuple[Cat, OtherCat], [{}, {"lives": 9}], (Cat(), OtherCat(lives=9)), [{}, {}]),
    (Booking, {"on": "2030-01-02"}, Booking(on=NOON.date()), {"day": "2030-01-02"}),
    (Home, {"pet": DOG}, Home(A_DOG, 1), {"pet": DOG, "rooms": 0}),
    (Checked, {"count": 1}, Checked(1), {"count": 0}),
    (Row, {"tree": {"children": [{}]}}, {"tree": Tree(children=[Tree()])}, {"tree": {"children": 1}}),
    (Newer, {"pet": DOG}, {"pet": A_DOG}, {"pet": 1}),
    (Record, {"dog": DOG, "path": "a"}, Record(A_DOG, Path("a")), {"dog": {"home": 1}, "path": "a"}),
    (list[PositiveInt], [1], [1], [0]),
    (deque[int], [1], deque([1]), ["a"]),
    (NewType("Count", PositiveInt), 1, 1, 0),
    (typing_extensions.TypeAliasType("Counts", list[PositiveInt]), [1], [1], [0]),
    (Annotated[str, AfterValidator(str.upper)], "a", "A", 1),
    (pydantic.RootModel[list[int]], [1], pydantic.RootModel[list[int]]([1]), {}),
    (pydantic.HttpUrl, "http://a.test/", pydantic.HttpUrl("http://a.test/"), 1),
    (Point | Circle, {"radius": 1}, Circle(1), {}),
    (IPv4Address, "127.0.0.1", IPv4Address("127.0.0.1"), "home"),
]


@pytest.mark.parametrize(("hint", "given", "value", "wrong"), STANDARD + WITH_PYDANTIC)
def test_the_schema_and_the_conversion_agree_on_what_fits_a_type(hint, given, value, wrong):
    function = taking(it=hint)
    validator = jsonschema_rs.validator_for(schema_of(function), validate_formats=True)
    assert (validator.is_valid({"it": given}), validator.is_valid({"it": wrong})) == (True, False)
    assert call(function, it=given) == {"it": value}
    with pytest.raises(runwire.TurnFailed, match="do not fit"):
        call(function, it=wrong)


def test_the_standard_librarys_types_need_no_pydantic(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic", None)
    for hint, given, value, _ in STANDARD:
        assert call(taking(it=hint), it=given) == {"it": value}
    with pytest.raises(TypeError, match=r"parameter it.*pip install pydantic"):
        schema_of(taking(it=Point | Circle))


def test_types_with_one_name_are_kept_apart_across_parameters():
    schema = schema_of(taking(a=Cat, b=OtherCat, c=Point, d=OtherPoint, e=Cat))
    fitting = {"a": {}, "b": {"lives": 9}, "c": {"x": 1}, "d": {"y": 1}, "e": {}}
    assert jsonschema_rs.is_valid(schema, fitting)
    assert not jsonschema_rs.is_valid(schema, fitting | {"b": {}})
    assert list(schema["$defs"]) == ["Cat", "Cat_2", "Point", "Point_2"]


def plain(path: str, call: runwire.Call, anything, mode: Literal["r", "w"] = "r", most: float = math.inf):
    return mode, most, call.arguments["path"]


def test_the_schema_has_types_and_defaults_and_does_not_ask_for_the_call():
    assert schema_of(plain) == {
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
    assert call(plain, path="a", anything=1) == ("r", math.inf, "a")


noted = taking(
    a=Annotated[str, "In words"],
    b=Annotated[int, msgspec.Meta(ge=1), Field(description="By both")],
    c=(Annotated[int, Field(le=9), "By pydantic"], 3),
    d=(int, Field(4, description="As a default", alias="from")),
)


def test_annotated_and_field_describe_and_bound_a_parameter():
    assert schema_of(noted)["properties"] == {
        "a": {"type": "string", "description": "In words"},
        "b": {"type": "integer", "minimum": 1, "description": "By both"},
        "c": {"type": "integer", "maximum": 9, "description": "By pydantic", "default": 3},
        "from": {"type": "integer", "description": "As a default", "default": 4},
    }
    assert call(noted, a="", b=1, **{"from": 5}) == {"a": "", "b": 1, "c": 3, "d": 5}


def test_any_default_and_any_name_will_do():
    function = taking(
        json=(list[Cat], Field(default_factory=list)),
        model_config=(Cat, Cat()),
        _rows=(list[Row], Field(default_factory=list)),
        _size=(Annotated[int, Field(default=2)]),
        schema=(Cat, None),
    )
    assert schema_of(function)["required"] == []
    assert call(function) == {"json": [], "model_config": Cat(), "_rows": [], "_size": 2, "schema": None}


@pytest.mark.parametrize(
    ("function", "arguments", "says"),
    [
        (plain, {"anything": 1}, "path"),
        (plain, {"path": "a", "anything": 1, "call": "forged"}, "no parameter `call`"),
        (noted, {"a": "", "b": 1, "c": 10}, r"equal to 9 - at `\$.c`"),
        (taking(pets=list[Dog]), {"pets": [{"home": {}}]}, r"required - at `\$.pets.0.home.x`"),
        (taking(it=Booking), {"it": {"on": "2030-01-06"}}, "closed on Sundays"),
    ],
)
def test_arguments_that_do_not_fit_are_refused_by_name(function, arguments, says):
    with pytest.raises(runwire.TurnFailed, match=says):
        call(function, **arguments)


def unnamed(**anything): ...
def unresolved(value: Missing): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (unnamed, "named parameters"),
        (unresolved, "Missing"),
        (taking(it=list[SimpleNamespace]), "(?s)parameter it.*SimpleNamespace"),
        (taking(it=Annotated[Record, AfterValidator(print)]), "validator would not run"),
        (taking(it=msgspec.defstruct("Order", [("n", PositiveInt)])), "constraint"),
        (taking(it=msgspec.defstruct("Order", [("n", int, Field(gt=0))])), "constraint"),
        (taking(it=tuple[Record, Annotated[int, Field(gt=0)]]), "constraint"),
        (taking(it=tuple[Record, deque[int]]), "deque"),
    ],
)
def test_a_signature_that_has_no_schema_is_refused_when_it_is_offered(worker, function, says):
    with pytest.raises(TypeError, match=says):
        worker.tool(function)


class Order(TypedDict):
    count: PositiveInt


def test_a_constraint_in_a_typed_dict_is_never_ignored():
    with pytest.raises((TypeError, runwire.TurnFailed), match=r"would not run|greater than 0"):
        call(taking(it=Order), it={"count": 0})


@dataclass
class Range:
    default: float = math.inf


class Bounds(BaseModel):
    most: list[float] = [math.inf]
    count: int = Field(10**30, le=10**30)


async def test_values_that_cannot_be_sent_hold_but_are_left_out_of_the_schema(worker, serve):
    function = taking(a=Range, b=Bounds, c=(float, Field(math.inf)), d=(int, 10**30))
    worker.tool(function, name="tool")
    assert schema_of(function)["$defs"]["Range"]["properties"] == {"default": {"type": "number"}}
    assert call(function, a={}, b={}) == {"a": Range(), "b": Bounds(), "c": math.inf, "d": 10**30}
    await serve(worker)


def test_a_whole_float_fits_an_integer_and_stays_a_float_elsewhere():
    values = call(taking(a=int, b=list[Point], c=dict), a=3.0, b=[{"x": 1.0}], c={"x": 1.0})
    assert repr(values) == repr({"a": 3, "b": [Point(1)], "c": {"x": 1.0}})
    with pytest.raises(runwire.TurnFailed, match="Expected `int`"):
        call(taking(a=int), a=3.5)


def test_a_field_that_only_describes_may_be_inside_a_struct():
    described = msgspec.defstruct("Described", [("n", Annotated[int, Field(description="How many")])])
    assert call(taking(it=described), it={"n": 1}) == {"it": described(1)}
