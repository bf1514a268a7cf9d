"""A huge field is refused by its size, by the client and by the broker, and is never decoded."""

import tracemalloc

import pytest
from msgspec import Raw

from runwire import File
from runwire_protocol import commands as c
from runwire_protocol import wire, work
from runwire_protocol.limits import MIB
from tests.support.frames import dealer, envelope

ROWS = Raw(wire.pack([[]] * 5_000_000))
SEND = c.SendMessage("a", "m", "Hi", metadata=ROWS)
FILES = (File("a/b", b"", provider_data=ROWS),)
HUGE = {
    "a run's metadata": c.CreateRun("a", ("helper",), metadata=ROWS),
    "new metadata": c.UpdateRun("a", metadata=ROWS),
    "a send's metadata": SEND,
    "a tab's send": c.UseTab("desk", "one", ("helper",), SEND),
    "claims": c.Regenerate("a", claims=ROWS),
    "an answer": c.Answer("a", "q", ROWS),
    "arguments": c.Answer("a", "q", True, arguments={"rows": ROWS}),
    "a file's provider_data": c.SendMessage("a", "m", "Hi", files=FILES),
    "an earlier file's": c.SendMessage("a", "m", "Hi", earlier=(c.Earlier("e", "Hi", FILES),)),
    "a layout": c.SaveLayout("desk", (("t", None),) * 1_000_000),
    "a worker's tools": work.Heartbeat("w", 1, 1, tools=(work.ToolSpec("t", "", {"enum": ROWS}),)),
    "a worker's jobs": work.Heartbeat("w", 1, 1, holds=(work.Hold("j", 1, 0, "s"),) * 1_000_000),
}


async def refusal_and_copies(broker, frame):
    """The code that a frame gets, and how many times its size was allocated meanwhile."""
    with dealer(broker.url) as peer:
        tracemalloc.start()
        try:
            await peer.socket.send(frame)
            reply = await peer.reply()
            return reply.failure and reply.failure.code, tracemalloc.get_traced_memory()[1] / len(frame)
        finally:
            tracemalloc.stop()


async def test_the_broker_refuses_a_huge_field_without_decoding_it(broker):
    for name, request in HUGE.items():
        code, copies = await refusal_and_copies(broker, wire.frame([envelope(1, request, "id")]))
        assert (code, copies < 3) == ("too_large", True), name


async def test_the_broker_refuses_a_frame_of_countless_requests_without_decoding_them(broker):
    code, copies = await refusal_and_copies(broker, wire.frame([envelope(1, b"\xc0")] * 300_000))
    assert (code, copies < 3) == ("invalid", True)


@pytest.mark.settings(max_message_bytes=MIB)
async def test_a_small_request_is_taken_while_large_ones_fill_the_connection(broker, client):
    await client.create_run("a", agents=["helper"])
    large = [envelope(number, c.AddContext("a", "x" * (MIB - 100)), f"id{number}") for number in (1, 2, 3, 4)]
    for each in [*large, envelope(5, c.Why("a"))]:  # in one turn of the loop, so before any commit
        broker._server.receive(b"gateway", wire.frame([each]))
    assert broker.counts["overloaded"] == 1
