"""What a tool may return, and what the model then gets."""

import itertools
import math
import sqlite3
import threading
from collections import Counter, deque
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Network
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import Annotated, Any
from uuid import UUID

import msgspec
import numpy
import pydantic
import pytest

import runwire
from runwire import File, ToolCall
from runwire.agents.tool_results import plain_result
from tests.support.rounds import answer, calling
from tests.support.sample_files import PNG

PICTURE = File("image/png", PNG)


class Size(Enum):
    SMALL = "s"


@dataclass
class Box:
    content: Any


class Model(pydantic.BaseModel):
    content: Any
    key: pydantic.SecretStr = pydantic.SecretStr("secret")
    hidden: str = pydantic.Field("secret", exclude=True)


class Tagged(msgspec.Struct, tag="tagged", rename="camel"):
    its_content: Any


class Timestamp(datetime): ...


class Table:
    """Has the methods of a pandas table."""

    columns = ["mean"]

    def __init__(self, index_name):
        self.index = SimpleNamespace(name=index_name, names=[index_name], dtype=SimpleNamespace(kind="i"))
        self.row = {"mean": math.nan}

    def reset_index(self, allow_duplicates):
        self.row[self.index.name] = 2030
        return self

    def to_dict(self, orient):
        return [self.row]


class Array:
    def tolist(self):
        return [1.5, math.inf]


class Client:
    def __repr__(self):
        return "Client(key='secret')"


def its_own_content():
    box = Box([])
    box.content.append(box)
    return box


def in_model(content):
    return {"content": content, "key": "**********"}


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (math.nan, None),
        ([{"a": -math.inf}, Decimal("NaN"), Box(math.nan)], [{"a": None}, None, {"content": None}]),
        ([Decimal("0.10"), Fraction(1, 3), 1j], ["0.10", "1/3", "1j"]),
        ([2**64 - 1, 2**64, 10**5000], [2**64 - 1, "18446744073709551616", "1" + "0" * 5000]),
        ([date(2030, 1, 2), time(12), timedelta(seconds=90)], ["2030-01-02", "12:00:00", "PT90S"]),
        (datetime(2030, 1, 2, tzinfo=UTC), "2030-01-02T00:00:00Z"),
        (Timestamp(2030, 1, 2), "2030-01-02T00:00:00"),
        ([Size.SMALL, Path("a/b"), UUID(int=0)], ["s", "a/b", "00000000-0000-0000-0000-000000000000"]),
        ([{1}, (2,), deque([3]), range(1), iter([4]), {5: 6}.values()], [[1], [2], [3], [0], [4], [6]]),
        ({None: 1, (1, 2): 2, Size.SMALL: 3, date.min: 4}, {"null": 1, "[1,2]": 2, "s": 3, "0001-01-01": 4}),
        ({1: "a", "1": "b"}, {"1": "a", "1 (1)": "b"}),
        ([Counter("a"), MappingProxyType({"b": 1}), SimpleNamespace(c=1)], [{"a": 1}, {"b": 1}, {"c": 1}]),
        (
            Box(Model(content=[Box(math.nan), Array()])),
            {"content": in_model([{"content": None}, [1.5, None]])},
        ),
        (Tagged(math.nan), {"type": "tagged", "itsContent": None}),
        ([Table(None), Table("year")], [[{"mean": None}], [{"mean": None, "year": 2030}]]),
        ("Un café crème, s'il vous plaît.".encode("cp1252"), "Un café crème, s'il vous plaît."),
        (b"", ""),
        (IPv4Network("10.0.0.0/8"), "10.0.0.0/8"),
        ({"out": b"ok\n", "hash": b"\xff\x01\x02"}, {"out": "ok\n", "hash": "/wEC"}),
        ([1, Client(), OSError("secret")], [1, "[A Client, which cannot be JSON]", "[OSError]"]),
        (its_own_content(), {"content": ["[The Box that holds this]"]}),
        ([[1]] * 2, [[1], [1]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_becomes_the_nearest_json(value, plain):
    assert plain_result(value) == (plain, [])


@pytest.mark.parametrize("picture", [PICTURE, PNG], ids=["file", "bytes"])
def test_files_at_any_depth_leave_a_note_in_the_json(picture):
    value = [Box(picture), Tagged(picture), Model(content=[PICTURE, picture])]
    notes = [f"[File {number}: image/png]" for number in range(1, 5)]
    plain = [{"content": notes[0]}, {"type": "tagged", "itsContent": notes[1]}, in_model(notes[2:])]
    assert plain_result(value) == (plain, [PICTURE] * 4)


async def test_a_table_with_a_nan_and_a_picture_reach_the_transcript(worker, serve, client):
    worker.tool(lambda: {"rows": [[1, math.nan]], "chart": PICTURE}, name="report")
    calling(worker, ToolCall("report", {}))
    await serve(worker)
    result, file = (await answer(client)).messages[2].parts
    assert (result.output, file) == ({"rows": [[1, None]], "chart": "[File 1: image/png]"}, PICTURE)


async def test_other_values_than_a_tools_result_stay_strict(client):
    with pytest.raises(runwire.RunwireError, match="not finite"):
        await client.create_run(agents=["helper"], metadata=[math.nan])


async def test_generators_and_cursors_are_read_where_their_tool_runs(worker, serve, client):
    @worker.tool
    def rows():
        with closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            yield database.execute("select 1 as one")
        yield threading.current_thread().name

    @worker.tool
    async def lines():
        yield "a"
        yield math.nan

    results = calling(worker, ToolCall("rows", {}), ToolCall("lines", {}))
    await serve(worker)
    await answer(client)
    assert [result.output for result in results] == [[[{"one": 1}], "runwire-tool"], ["a", None]]


async def test_a_generator_without_an_end_gives_an_error(worker, serve, client, monkeypatch):
    monkeypatch.setattr("runwire.agents.tool_results.MAX_VALUES", 100)
    worker.tool(lambda: itertools.count(), name="plain")

    @worker.tool
    async def endless():
        while True:
            yield 1

    results = calling(worker, ToolCall("plain", {}), ToolCall("endless", {}))
    await serve(worker)
    await answer(client)
    assert [result.output for result in results] == ["The tool's result has more than 100 values."] * 2


Masked = Annotated[str, pydantic.PlainSerializer(lambda card: f"*{card[-1]}", when_used="json")]


@pydantic.dataclasses.dataclass(frozen=True)
class Card:
    number: Masked
    scan: bytes = b""


class Payment(pydantic.BaseModel, frozen=True):
    payer: Masked = pydantic.Field("4111", alias="from")
    cards: list[Card] = []
    key: Annotated[bytes, pydantic.PlainSerializer(len, when_used="json")] = PNG


def test_binary_fields_leave_a_models_json_serializers_and_aliases_in_force():
    payment = Payment(cards=[Card("4112", PNG)])
    cards = [{"number": "*2", "scan": "[File 1: image/png]"}]
    plain = [{"from": "*1", "cards": cards, "key": len(PNG)}, {"number": "*3", "scan": "/w=="}]
    assert plain_result([payment, Card("4113", b"\xff")]) == (plain, [PICTURE])
    assert payment.cards[0].scan is PNG


def test_a_field_whose_serializer_fails_is_not_shown_as_it_is():
    plain = {"number": "[A value that cannot be JSON]", "scan": "[File 1: image/png]"}
    assert plain_result(Card("", PNG)) == (plain, [PICTURE])


def test_numpys_missing_time_is_null():
    times = numpy.array(["2030-01-02", "NaT"], "datetime64[D]")
    assert plain_result([times, numpy.timedelta64("NaT")]).output == [["2030-01-02", None], None]
