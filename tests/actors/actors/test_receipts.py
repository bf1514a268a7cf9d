"""A command takes effect once, however often it is sent."""

import time
from contextlib import asynccontextmanager

import pytest

from runwire_actors.actors.receipts import RECEIPT_S
from runwire_broker import Broker
from runwire_protocol import commands as c
from tests.support.frames import dealer

CREATE = c.CreateRun("chat", ("helper",))
NOTE = c.AddContext("chat", "A note")
SEND = c.SendMessage("chat", "message", "Hello")


@pytest.fixture
def life(tmp_path):
    """One life of a broker on the test's folder."""

    @asynccontextmanager
    async def life():
        async with Broker(data=tmp_path) as broker:
            with dealer(broker.url) as peer:
                await peer.ask(CREATE, "create")
                yield peer.ask, broker._server._store

    return life


@pytest.mark.parametrize("command", [NOTE, SEND, c.Stop("chat"), c.Recall("chat", "missing")], ids=repr)
async def test_a_repeat_gets_the_first_reply_and_changes_nothing_also_after_a_restart(life, command):
    async with life() as (ask, _):
        await ask(c.SendMessage("chat", "earlier", "Start"), "earlier")
        first = await ask(command, "id")
        assert await ask(command, "id") == first
    async with life() as (ask, _):
        before = await ask(c.Sync("run/chat"))
        assert await ask(command, "id") == first
        assert await ask(c.Sync("run/chat")) == before


async def test_the_same_id_with_other_content_is_a_conflict(life):
    async with life() as (ask, _):
        first = await ask(NOTE, "id")
        assert await ask(c.AddContext("chat", "Another"), "id") == "id_conflict"
        assert await ask(NOTE, "id") == first


async def test_receipts_outlive_a_delete(life):
    async with life() as (ask, _):
        await ask(c.DeleteRun("chat"), "delete")
        assert await ask(CREATE, "create") is None
        assert await ask(c.Why("chat")) == "not_found"
        await ask(CREATE, "create-anew")
        assert await ask(c.DeleteRun("chat"), "delete") is None
        assert await ask(c.Why("chat")) == ()


async def test_a_receipt_lasts_a_day_and_a_send_is_known_as_long_as_its_run(life):
    async with life() as (ask, store):
        sent, noted = await ask(SEND, "send"), await ask(NOTE, "note")
        await store.expire(time.time() + RECEIPT_S - 600)
        assert await ask(NOTE, "note") == noted
        await store.expire(time.time() + RECEIPT_S + 600)
        assert await ask(NOTE, "note") != noted
        assert await ask(SEND, "send") == sent


async def test_a_refusal_is_no_receipt_but_for_a_delete(life):
    send, delete = c.SendMessage("new", "message", "Hello", mode="reject"), c.DeleteRun("new")
    async with life() as (ask, _):
        assert [await ask(send, "send"), await ask(delete, "delete")] == ["not_found"] * 2
        await ask(c.CreateRun("new", ("helper",)), "create")
        await ask(c.SendMessage("new", "first", "Busy"), "first")
        assert [await ask(send, "send"), await ask(delete, "delete")] == ["run_busy", "not_found"]
        await ask(c.Stop("new"), "stop")
        assert (await ask(send, "send")).id == "message"
