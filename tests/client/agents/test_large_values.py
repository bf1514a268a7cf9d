"""A large value costs a worker and the broker no Python for each of its items."""

import dataclasses
import datetime
import sys
from contextlib import contextmanager

import msgspec
import pytest

import runwire
from runwire_protocol import wire
from runwire_protocol.commands import UpdateRun
from runwire_protocol.content.values import check_json, to_json

ROWS = [{"id": number, "name": "é", "share": 0.5, "tags": [True, None]} for number in range(20_000)]


@contextmanager
def counting_calls():
    """Count this thread's calls from Python code, which unlike time is the same on any machine."""
    calls = [0]

    def count(frame, event, argument):
        calls[0] += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        yield calls
    finally:
        sys.setprofile(None)


@pytest.mark.settings(search=False)  # long work would index the words of the rows, in this same thread
async def test_rows_go_through_every_kind_of_value_without_a_call_for_each(client, worker, serve):
    @worker.tool
    async def echo(rows: list) -> list:
        return rows

    @worker.agent
    async def agent(turn):
        (result,) = await turn.call_tools([runwire.ToolCall("echo", {"rows": ROWS})])
        await turn.add_part(runwire.Data("rows", result.output))
        await turn.save_checkpoint(ROWS)
        runwire.to_openai(await turn.history())
        with pytest.raises(runwire.RunwireError, match="inline_bytes"):
            await turn.ask("Which?", choices=ROWS)
        return str(result.output == turn.checkpoint == ROWS)

    await serve(worker)
    run = await client.create_run(agents=["agent"])
    with counting_calls() as calls:
        messages = await (await run.send("Go")).result()
    assert messages[-1].text == "True"
    assert calls[0] < 2 * len(ROWS)


@pytest.mark.parametrize(
    "bad", [float("nan"), float("inf"), b"bytes", {1: 2}, msgspec.msgpack.Ext(1, b""), datetime.date.min]
)
def test_the_broker_refuses_one_item_among_many_that_is_not_json(bad):
    with pytest.raises(runwire.RunwireError, match="not JSON"):
        check_json(UpdateRun("run", metadata=[*ROWS[:9], {"tags": [1, bad]}]), 64)


def test_what_is_not_plain_is_made_so():
    point = dataclasses.make_dataclass("Point", ["x"])
    value = [point(1), {1: (2,)}, b"a", datetime.date.min, {3}]
    assert to_json(value, "It") == [{"x": 1}, {"1": [2]}, "YQ==", "0001-01-01", [3]]
    assert to_json({"\ud83d": ["\ud83d\ude00"]}, "It") == {"\ufffd": ["😀"]}


def test_a_value_that_holds_itself_is_refused():
    value = []
    value += [value, value]
    with pytest.raises(runwire.RunwireError, match="max_json_depth"):
        to_json(value, "It")


async def test_half_a_character_is_mended_beside_a_value_that_is_already_encoded(client, worker, serve):
    @worker.agent
    async def agent(turn):
        yield runwire.Data("rows \ud83d", [1])

    await serve(worker)
    run = await client.create_run(agents=["agent"])
    (message,) = await (await run.send("Go")).result()
    assert message.parts == (runwire.Data("rows \ufffd", [1]),)


@pytest.mark.parametrize(
    "act",
    [lambda turn: turn.ask("Which?", data=ROWS), lambda turn: turn.spawn("agent", "Go", metadata=ROWS)],
    ids=["question", "metadata"],
)
async def test_what_is_too_large_to_be_shown_never_reaches_the_broker(
    client, worker, serve, monkeypatch, act
):
    sizes, unframe = [], wire.unframe
    monkeypatch.setattr(
        wire, "unframe", lambda frame, *rest: sizes.append(len(frame)) or unframe(frame, *rest)
    )
    worker.agent(act, name="agent")
    await serve(worker)
    run = await client.create_run(agents=["agent"])
    with pytest.raises(runwire.TurnEnded, match="inline_bytes"):
        await (await run.send("Go")).result()
    assert max(sizes) < 64 * 1024
