import asyncio

import pytest
import zmq

import runwire
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.limits import MIB
from tests.support.frames import dealer, envelope

pytestmark = pytest.mark.settings(max_message_bytes=MIB)

GOOD = envelope(1, c.GetHeads())


def with_metadata(encoded):
    return wire.pack(c.CreateRun("a", ("helper",), metadata="@")).replace(wire.pack("@"), encoded)


def nested(depth):
    return b"\x91" * depth + b"\xc0"


BAD_FRAMES = {
    "empty": ([b""], "unsupported_version"),
    "unknown version": ([b"\x01" + wire.frame([GOOD])[1:]], "unsupported_version"),
    "garbage": ([wire.VERSION + b"\xc1garbage"], "invalid"),
    "cut short": ([wire.frame([GOOD])[:-1]], "invalid"),
    "claims billions of items": ([wire.VERSION + b"\xdd\xff\xff\xff\xff"], "invalid"),
    "multipart": ([wire.frame([GOOD])] * 2, "invalid"),
    "too large": ([wire.VERSION + bytes(3 * MIB)], "too_large"),
    "too deep": ([wire.frame([envelope(1, with_metadata(nested(100_000)))])], "too_large"),
    "too many": ([wire.frame([GOOD] * (wire.MAX_IN_FLIGHT + 1))], "too_large"),
}
BAD_REQUESTS = {
    "unknown": (envelope(2, {"type": "teleport"}), "invalid"),
    "not a map": (envelope(2, 7), "invalid"),
    "bad run": (envelope(2, c.Why("a/b")), "invalid"),
    "bad space": (envelope(2, c.Why("a"), space="\x00"), "invalid"),
    "no id": (envelope(2, c.Stop("a")), "invalid"),
    "deep": (envelope(2, with_metadata(nested(65)), "id"), "too_large"),
    "not UTF-8": (envelope(2, with_metadata(b"\xa1\xff"), "id"), "invalid"),
    "not JSON": (envelope(2, with_metadata(wire.pack(float("nan"))), "id"), "invalid"),
    "a map as a key": (envelope(2, with_metadata(b"\x81\x80\x01"), "id"), "invalid"),
    "a time out of range": (
        envelope(2, with_metadata(b"\xc7\x0c\xff" + bytes(4) + b"\x7f" * 8), "id"),
        "invalid",
    ),
}


@pytest.fixture
def peer(broker):
    with dealer(broker.url) as peer:
        yield peer


@pytest.mark.parametrize("name", BAD_FRAMES)
async def test_a_bad_frame_is_refused_and_counted_and_everyone_goes_on(broker, client, peer, name):
    parts, code = BAD_FRAMES[name]
    await peer.socket.send_multipart(parts)
    reply = await peer.reply()
    assert (reply.number, reply.failure.code, broker.counts["bad_frames"]) == (0, code, 1)
    assert await peer.ask(c.CreateRun("a", ("helper",)), "id") is None
    assert (await client.run("a").state()).agents == ("helper",)


@pytest.mark.parametrize("name", BAD_REQUESTS)
async def test_a_bad_request_does_not_harm_the_good_ones_in_its_frame(broker, peer, name):
    bad, code = BAD_REQUESTS[name]
    await peer.socket.send(wire.frame([GOOD, bad, envelope(3, c.GetHeads())]))
    replies = [await peer.reply() for _ in range(3)]
    assert {reply.number: reply.failure and reply.failure.code for reply in replies} == {
        1: None,
        2: code,
        3: None,
    }
    assert broker.counts["bad_requests"] == 1


async def test_a_frame_far_too_large_to_read_costs_only_its_own_connection(client, peer):
    with peer.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
        await peer.socket.send(bytes(6 * MIB))
        await monitor.recv_multipart()
        peer.socket.disable_monitor()
    assert await client.list_runs() == []


async def test_a_client_refuses_to_send_what_would_close_its_connection(broker, client):
    run = await client.create_run(agents=["helper"])
    with pytest.raises(runwire.RunwireError, match="max_message_bytes"):
        await run.send("x" * 6 * MIB)
    assert not broker.counts["bad_frames"]


async def test_more_requests_than_may_be_in_flight_all_get_their_answers(client):
    run = await client.create_run(agents=["helper"])
    states = await asyncio.gather(*(run.state() for _ in range(wire.MAX_IN_FLIGHT + 1)))
    assert {state.id for state in states} == {run.id}


async def test_commands_to_one_run_keep_their_order_and_happen_once_when_frames_are_lost(
    broker, client, monkeypatch
):
    run = await client.create_run(agents=["helper"])
    monkeypatch.setattr("runwire.transport.request_queue.RESEND_S", 0)

    def lose_the_first(name):
        works, losses = getattr(broker._server, name), iter([True])
        monkeypatch.setattr(broker._server, name, lambda *given: next(losses, False) or works(*given))

    lose_the_first("_take")
    lose_the_first("_send")
    await asyncio.gather(*map(run.add_context, "abcd"))
    assert [entry.text for entry in (await run.state()).pending] == list("abcd")
