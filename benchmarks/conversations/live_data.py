"""The bytes that one update of a `Data` with an id leaves in the store, and those that fifty leave."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

import runwire
from benchmarks.conversations.comparing import Pair
from benchmarks.conversations.servers import Server, server

TITLES = {
    "finished": "Stored for one streamed message, KiB",
    "with rounds": "The same, with a tool round after each step",
    "unfinished": "The same, with no rounds, while it still streams",
}


async def measure(store: str, shrink: int) -> AsyncIterator[Pair]:
    async with server(store) as one, server(store) as fifty:
        for manner, title in TITLES.items():
            figures = await _stored_kib(one, 1, manner), await _stored_kib(fifty, 50, manner)
            yield Pair("1 update of a `Data`, and 50", title, *figures)


async def _stored_kib(server: Server, updates: int, manner: str) -> float:
    before = await _stored_bytes(server)
    run = await server.client.create_run(agents=["planner"])
    async with run.watch() as view:
        sent = await run.send(str(updates), metadata=manner)
        await view.until(lambda state: [plan["left"] for plan in _plans(state.messages)] == [0])
    if manner != "unfinished":
        await sent.result()
    await server.finish_long_work()
    messages = await run.history(limit=200)
    assert [plan["left"] for plan in _plans(messages)] == [0], "the transcript has not only the last plan"
    assert sum(each.role == "tool" for each in messages) == (50 if manner == "with rounds" else 0)
    return (await _stored_bytes(server) - before) / 1024


def _plans(messages: Iterable[runwire.Message]) -> list[Any]:
    return [part.value for message in messages for part in message.parts if isinstance(part, runwire.Data)]


async def _stored_bytes(server: Server) -> int:
    records = await server.number("SELECT sum(length(key) + length(value)) FROM records")
    return records + await server.number("SELECT sum(length(appends)) FROM append_log")
