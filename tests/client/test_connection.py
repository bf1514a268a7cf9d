"""A connection to a broker that says what this version does not expect."""

import pytest

import runwire
from runwire_protocol import wire


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda frame: b"\x02" + frame[1:],
        lambda frame: wire.frame(
            wire.pack((r.number, None, 7)) for r in wire.unframe(frame, list[wire.Reply])
        ),
    ],
    ids=["version", "result"],
)
async def test_a_reply_that_cannot_be_read_fails_its_call_with_the_cause(
    broker, client, monkeypatch, rewrite
):
    send = broker._server._send
    monkeypatch.setattr(broker._server, "_send", lambda peer, frame: send(peer, rewrite(frame)))
    with pytest.raises(runwire.RunwireError) as refusal:
        await client.list_runs()
    assert refusal.value.code == "unsupported_version"


async def test_an_unknown_push_is_skipped_and_the_replies_beside_it_arrive(broker, client, monkeypatch):
    send, push = broker._server._send, wire.pack((0, None, {"type": "hologram"}))

    def with_push(peer, frame):
        send(peer, wire.frame([push, *map(wire.pack, wire.unframe(frame, list[wire.Reply]))]))

    monkeypatch.setattr(broker._server, "_send", with_push)
    assert await client.list_runs() == []


async def test_a_closed_connection_says_so(broker):
    async with runwire.connect(broker.url) as client:
        pass
    with pytest.raises(runwire.RunwireError, match="connection is closed"):
        await client.list_runs()
