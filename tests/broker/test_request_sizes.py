"""A huge field is refused by its size, by the client and by the broker, and is never decoded."""

import tracemalloc
from contextlib import AsyncExitStack

import pytest
from msgspec import Raw

import runwire
from runwire import File
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.limits import MIB
from tests.support.frames import dealer, envelope, eventually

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
    "topics": c.GetHeads((("s", "feed"),) * 1_000_000),
    "a worker's tools": w.Heartbeat("w", 1, 1, tools=(w.ToolSpec("t", "", {"enum": ROWS}),)),
    "a worker's jobs": w.Heartbeat("w", 1, 1, holds=(w.Hold("j", 1, 0, "s"),) * 1_000_000),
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
        assert (code, copies < 3) == ("invalid" if name == "topics" else "too_large", True), name


async def test_the_broker_refuses_a_frame_of_countless_requests_without_decoding_them(broker):
    code, copies = await refusal_and_copies(broker, wire.frame([envelope(1, b"\xc0")] * 300_000))
    assert (code, copies < 3) == ("invalid", True)


async def test_the_client_does_not_send_a_huge_field(broker, client, monkeypatch):
    sizes, receive = [], broker._server.receive
    monkeypatch.setattr(
        broker._server, "receive", lambda peer, frame: (sizes.append(len(frame)), receive(peer, frame))
    )
    with pytest.raises(runwire.RunwireError, match=r"The metadata .* inline_bytes"):
        await client.create_run(agents=["helper"], metadata="x" * MIB)
    with pytest.raises(runwire.RunwireError, match="max_tabs") as raised:
        await client.workspace("desk").save_layout(dict.fromkeys(range(200_000)))
    assert (raised.value.code, max(sizes, default=0) < MIB) == ("too_large", True)


@pytest.mark.settings(max_message_bytes=MIB)
async def test_a_small_request_is_taken_while_large_ones_fill_the_connection(broker, client):
    await client.create_run("a", agents=["helper"])
    large = [envelope(number, c.AddContext("a", "x" * (MIB - 100)), f"id{number}") for number in (1, 2, 3, 4)]
    for each in [*large, envelope(5, c.Why("a"))]:  # in one turn of the loop, so before any commit
        broker._server.receive(b"gateway", wire.frame([each]))
    assert broker.counts["overloaded"] == 1


async def test_the_heads_of_more_topics_than_one_request_takes_are_all_checked(broker, client, monkeypatch):
    monkeypatch.setattr("runwire.sync.receiver.MAX_HEADS", 2)
    asked, answer = [], broker._server._answer_at_once
    monkeypatch.setattr(
        broker._server,
        "_answer_at_once",
        lambda space, request: asked.append(getattr(request, "topics", ())) or answer(space, request),
    )
    async with AsyncExitStack() as stack:
        for name in "abc":
            await stack.enter_async_context(client.workspace(name).watch())
        await eventually(lambda: len({topic for topics in asked for topic in topics}) == 3)
    assert max(map(len, asked)) == 2
