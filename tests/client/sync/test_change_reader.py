"""A reader of the change log, against a node whose every reply the test gives."""

import asyncio
from contextlib import aclosing

import pytest

from runwire.sync.change_reader import ChangeReader
from runwire_protocol import admin_commands as a
from runwire_protocol.changes import LogEntry


class Node:
    """Stands in for a connection."""

    nodes = ("node",)

    def __init__(self):
        self.loop = asyncio.get_running_loop()
        self.reads, self.acks = asyncio.Queue(), []

    async def request(self, space, request, **options):
        if not isinstance(request, a.ReadChanges):
            return "id"
        self.reads.put_nowait(reply := self.loop.create_future())
        return await reply

    def submit(self, space, request, on_result):
        self.acks.append(on_result)

    def answer_acks(self):
        while self.acks:
            self.acks.pop()(None)

    async def give(self, *positions, continues=True):
        entries = tuple(LogEntry("run_updated", 0, space="s", position=each) for each in positions)
        (await self.reads.get()).set_result(a.ChangeBatch(entries, "mark", continues, 1000))


@pytest.mark.parametrize("ack_returns_first", [True, False])
async def test_a_reply_that_crosses_an_acknowledgement_repeats_nothing_that_it_covers(ack_returns_first):
    """The acknowledgement may free the space, and another reader then has it."""
    node = Node()
    reader = ChangeReader(node, "billing", None)
    async with aclosing(reader.entries()) as entries:
        await asyncio.gather(anext(entries), node.give(1))
        acking = asyncio.create_task(reader.ack("id", "s", 1))
        await node.give()
        node.reads.put_nowait(await node.reads.get())  # so the next read has been sent
        if ack_returns_first:
            node.answer_acks()
        (_, entry), _ = await asyncio.gather(anext(entries), node.give(1, 2, continues=False))
        assert node.acks, "it is acknowledged again, or a node that ignored the first would wait for ever"
        node.answer_acks()
        await acking
    await reader.close()
    assert entry.position == 2


async def test_an_acknowledgement_drops_the_repeats_that_are_in_hand():
    node = Node()
    reader = ChangeReader(node, "billing", None)
    async with aclosing(reader.entries()) as entries:
        await asyncio.gather(anext(entries), node.give(1, 2))
        await anext(entries)
        await asyncio.gather(anext(entries), node.give(1, 2, 3, continues=False))
        await reader.ack("id", "s", 2)
        _, entry = await anext(entries)
        node.answer_acks()
    await reader.close()
    assert entry.position == 3


async def test_an_acknowledgement_that_gets_no_reply_does_not_hold_the_reader_for_ever(monkeypatch):
    monkeypatch.setattr("runwire.sync.change_reader.ACK_S", 0)
    node = Node()
    reader = ChangeReader(node, "billing", None)
    await reader.ack("id", "s", 1)
    assert len(node.acks) == 1
