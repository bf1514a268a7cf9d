"""The sockets, and what they rely on in ZeroMQ."""

from contextlib import closing
from itertools import product

import pytest
import zmq

import runwire
from runwire.config.local_key import keys_of
from runwire.transport.node_sockets import NodeSockets
from runwire_broker import Broker
from runwire_broker.listeners import Listeners
from runwire_broker.settings import Settings
from runwire_cli.harness.ports import reserve_port
from runwire_protocol import wire
from runwire_protocol.limits import MIB
from tests.support.frames import dealer, eventually
from tests.support.processes import BrokerProcess


@pytest.mark.parametrize("setting", ["listen", "events"])
@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "eth0"])
async def test_the_broker_refuses_to_listen_off_loopback_before_it_binds(
    tmp_path, monkeypatch, setting, host
):
    monkeypatch.setattr(zmq.Socket, "bind", lambda *_: pytest.fail("it tried to bind"))
    with pytest.raises(runwire.RunwireError, match="off loopback the broker needs key and client_keys"):
        async with Broker(data=tmp_path, **{setting: f"tcp://{host}:0"}):
            pass


@pytest.mark.parametrize("setting", ["listen", "events"])
async def test_a_busy_port_is_named_and_leaves_the_folder_unlocked(broker, tmp_path, setting):
    with pytest.raises(runwire.RunwireError, match=f"{broker.url}: address already in use.*--{setting}"):
        async with Broker(data=tmp_path / "second", **{setting: broker.url}):
            pass
    async with Broker(data=tmp_path / "second") as second:
        assert second.url != broker.url


@pytest.fixture
def requests():
    return []


@pytest.fixture
async def listeners(requests):
    settings = Settings(listen="tcp://127.0.0.1:0", snapshot_bytes=MIB, connection_queue_bytes=MIB)
    listeners = Listeners(settings, lambda *frames: requests.append(frames))
    yield listeners
    listeners.close()


async def test_sending_to_a_peer_that_has_gone_says_so(listeners):
    assert not listeners.send(b"nobody", b"frame")


@pytest.mark.parametrize("size", [wire.FRAGMENT_BYTES, MIB])
async def test_a_peer_that_does_not_read_gets_a_bounded_queue_and_never_blocks(listeners, requests, size):
    with dealer(str(listeners.address), rcvhwm=1, rcvbuf=4096) as peer:
        await peer.socket.send(b"hello")
        await eventually(lambda: requests)
        identity = requests[0][0]
        taken = sum(size * listeners.send(identity, bytes(size)) for _ in range(64 * MIB // size))
        assert MIB <= taken < 24 * MIB  # the queue, and the kernel's buffers
        for _ in range(taken // size):
            await peer.socket.recv()
        await eventually(lambda: listeners.send(identity, bytes(size)))


async def test_the_echo_of_a_probe_shows_that_thousands_of_subscriptions_are_in_effect(listeners):
    heard = []
    link = NodeSockets(str(listeners.address), keys_of(None), heard.append, lambda: None, heard.append)
    link.listen(listeners.events_address.port, heard.append)
    prefixes = [wire.prefix("space", f"run/{number}") for number in range(3000)]
    try:
        for prefix in (*prefixes, wire.SUBSCRIPTION_PROBE + b"probe"):
            link.subscribe(prefix, True)
        await eventually(lambda: heard)
        for prefix in prefixes[::30]:
            listeners.broadcast(prefix)
        await eventually(lambda: len(heard) > 100)
        assert heard == [wire.SUBSCRIPTION_PROBE + b"probe", *prefixes[::30]]
    finally:
        link.close()


@pytest.fixture
def told(monkeypatch):
    """Every subscription, and every end of one, that reaches a broker."""
    monkeypatch.setattr("runwire.transport.node_sockets.UNHEARD_UNSUBSCRIBES", 10)
    told, take = [], Listeners._on_subscription
    monkeypatch.setattr(Listeners, "_on_subscription", lambda *both: (told.append(both[1]), take(*both)))
    return told


def link_to(url, events_port, heard):
    link = NodeSockets(url, keys_of(None), heard.append, lambda: None, heard.append)
    link.listen(events_port, heard.append)
    return closing(link)


async def test_subscriptions_that_have_ended_do_not_pile_up_for_a_broker_that_is_away(told):
    heard, kept, probe = [], wire.prefix("space", "run/kept"), wire.SUBSCRIPTION_PROBE + b"last"
    with reserve_port() as requests, reserve_port() as events:
        listen, events_url = (f"tcp://127.0.0.1:{each.getsockname()[1]}" for each in (requests, events))
        with link_to(listen, events.getsockname()[1], heard) as link:
            link.subscribe(kept, True)
            for number, on in product(range(105), (True, False)):
                link.subscribe(wire.prefix("space", f"run/{number}"), on)
            link.subscribe(probe, True)
            with closing(Listeners(Settings(listen=listen, events=events_url), print)):
                await eventually(lambda: heard)
    assert (told[0], len(told)) == (b"\1" + kept, 1 + 2 * 5 + 1)


async def test_a_subscriber_that_hears_its_broker_keeps_its_connection(told, listeners):
    heard, kept = [], wire.prefix("space", "run/kept")
    with link_to(str(listeners.address), listeners.events_address.port, heard) as link:
        link.subscribe(kept, True)
        for number in range(30):
            link.subscribe(probe := wire.SUBSCRIPTION_PROBE + b"%02d" % number, True)
            await eventually(lambda probe=probe: probe in heard)
            link.subscribe(probe, False)
    assert [frame for frame in told if frame[1:] == kept] == [b"\1" + kept]


async def test_a_command_that_timed_out_while_the_broker_was_away_is_never_sent(tmp_path):
    async with BrokerProcess(tmp_path) as broker, runwire.connect(broker.url) as client:
        connection = client._subscriptions.connection
        await broker.kill()
        await eventually(lambda: not connection.nodes[0].sockets._dealer.raw.get(zmq.EVENTS) & zmq.POLLOUT)
        connection.timeout_s = 0.05
        with pytest.raises(runwire.RunwireError, match="No broker answered"):
            await client.create_run(agents=["helper"])
        connection.timeout_s = 30
        await broker.start()
        await client.create_run("later", agents=["helper"])
        assert [run.id for run in await client.list_runs()] == ["later"]


async def test_a_node_that_has_lost_its_store_does_not_serve_an_empty_one(tmp_path):
    with pytest.raises(runwire.RunwireError, match="store is not set"):
        async with Broker(data=tmp_path / "data", advertise="tcp://127.0.0.1:1"):
            pass
    assert not (tmp_path / "data").exists()
