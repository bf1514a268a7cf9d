"""Who gets in, and what the others are told."""

import asyncio
import re
from contextlib import ExitStack, closing, suppress

import pytest
import zmq
import zmq.asyncio
from structlog.testing import capture_logs

import runwire
from runwire.config.addresses import Address
from runwire.config.keys import Keys
from runwire.transport import handshakes
from runwire_broker import Broker, Gateway
from runwire_broker.authorized_keys import LOGGED_KEYS
from runwire_broker.gateway.auth.tokens import Issuer
from runwire_broker.gateway.hosting import hosting
from runwire_broker.listeners import Listeners, url_from_this_process
from runwire_broker.settings import load
from runwire_cli.harness.ports import reserve_port
from runwire_protocol import wire
from tests.support.frames import eventually
from tests.support.keys import Keyring


@pytest.fixture
def ring(tmp_path):
    return Keyring(tmp_path)


@pytest.fixture
def settings(ring):
    return ring.settings()


@pytest.fixture
def at_one_address(tmp_path):
    """Makes brokers that follow one another on the same folder and ports."""
    with reserve_port() as first, reserve_port() as second:
        listen, events = (f"tcp://127.0.0.1:{each.getsockname()[1]}" for each in (first, second))
        yield lambda **settings: Broker(data=tmp_path / "data", listen=listen, events=events, **settings)


@pytest.fixture
def bare():
    """A socket as another language would make it, once its first handshake has ended either way."""
    ended = zmq.Event.HANDSHAKE_SUCCEEDED | zmq.Event.DISCONNECTED
    with zmq.asyncio.Context() as context, ExitStack() as stack:

        async def bare(kind, address, options):
            socket = stack.enter_context(context.socket(kind))
            for name, value in {"linger": 0, **options}.items():
                setattr(socket, name, value)
            with socket.get_monitor_socket(ended) as monitor:
                socket.connect(str(address))
                if kind == zmq.DEALER:
                    with suppress(zmq.Again):  # a socket that has been refused already takes no frame
                        await socket.send(b"request", zmq.NOBLOCK)
                await monitor.recv_multipart()
                socket.disable_monitor()
            return socket

        yield bare


@pytest.mark.parametrize("name", [None, "unlisted", "foreign"])
async def test_a_client_without_a_listed_key_gets_nothing_from_either_socket(ring, settings, bare, name):
    peers = []
    settings = load({"listen": "tcp://127.0.0.1:0", **settings}, {})
    with closing(Listeners(settings, lambda peer, _: peers.append(peer))) as listeners:

        async def connect(name):
            dealer = await bare(zmq.DEALER, listeners.address, ring.options(name))
            subscriber = await bare(zmq.SUB, listeners.events_address, ring.options(name))
            subscriber.subscribe(b"")
            subscriber.subscribe(wire.SUBSCRIPTION_PROBE + str(name).encode())
            return dealer, subscriber

        outsiders, (dealer, subscriber) = await connect(name), await connect("listed")
        while await subscriber.recv() != wire.SUBSCRIPTION_PROBE + b"listed":
            pass
        await eventually(lambda: peers)
        listeners.broadcast(b"news")
        for peer in peers:
            listeners.send(peer, b"reply")
        assert (await subscriber.recv(), await dealer.recv()) == (b"news", b"reply")
        assert ([await socket.poll(0) for socket in outsiders], len(peers)) == ([0, 0], 1)


@pytest.mark.parametrize("name", ["listed", "server"])
async def test_a_listed_key_and_the_servers_own_are_let_in(ring, broker, name):
    async with runwire.connect(ring.url(broker.url, name)) as client:
        await client.create_run("chat", agents=["helper"])
        assert [run.id for run in await client.list_runs()] == ["chat"]


@pytest.mark.parametrize("addresses", ["{0}", "{1},{0}"], ids=["alone", "after a dead one"])
@pytest.mark.parametrize(
    ("name", "said"), [("unlisted", "refused this key"), (None, "needs a key"), ("foreign", "another server")]
)
async def test_a_refused_client_is_told_why_without_waiting(ring, broker, addresses, name, said):
    with (
        reserve_port() as dead,
        pytest.raises(runwire.RunwireError, match=f"{broker.url} .*{said}") as caught,
    ):
        url = addresses.format(broker.url, f"tcp://127.0.0.1:{dead.getsockname()[1]}")
        async with runwire.connect(ring.url(url, name), timeout_s=3600):
            pass
    assert caught.value.code == "unauthorized"


async def test_a_key_file_for_a_broker_that_has_only_the_local_key_is_named_as_the_cause(ring, tmp_path):
    async with Broker(data=tmp_path / "local") as broker:
        with pytest.raises(runwire.RunwireError, match=r"take \?key= off"):
            async with runwire.connect(ring.url(broker.url), timeout_s=3600):
                pass


async def test_a_client_sends_nothing_to_a_socket_that_uses_no_keys():
    with zmq.asyncio.Context() as context, context.socket(zmq.ROUTER) as keyless:
        url = f"tcp://127.0.0.1:{keyless.bind_to_random_port('tcp://127.0.0.1')}"
        for _ in range(30):  # whether ZeroMQ itself names the cause depends on which end hangs up first
            with pytest.raises(runwire.RunwireError, match=r"uses no keys.* Upgrade the broker"):
                async with runwire.connect(url, timeout_s=3600):
                    pass
        assert not await keyless.poll(0)


@pytest.mark.parametrize(("given", "missing"), [("key", "client_keys"), ("client_keys", "key")])
async def test_a_broker_needs_both_its_key_and_its_clients(settings, tmp_path, given, missing):
    with pytest.raises(runwire.RunwireError, match=f"^{given} is set, but {missing} is not"):
        async with Broker(data=tmp_path / "data", **{given: settings[given]}):
            pass


async def test_a_proxy_that_hangs_up_while_its_broker_is_away_is_not_taken_for_a_refusal(ring):
    hang_ups = []

    async def connect(url):
        async with runwire.connect(url, timeout_s=3600):
            pass

    async with await asyncio.start_server(lambda _, to: hang_ups.append(to.close()), "127.0.0.1", 0) as proxy:
        connecting = asyncio.create_task(
            connect(ring.url(f"tcp://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"))
        )
        await eventually(lambda: len(hang_ups) > 4 * handshakes.HANG_UPS or connecting.done())
        assert connecting.cancel()
        await asyncio.wait([connecting])


async def test_a_call_waits_through_a_restart(ring, at_one_address):
    async with asyncio.TaskGroup() as tasks:
        first = await at_one_address(**ring.settings()).__aenter__()
        async with runwire.connect(ring.url(first.url), timeout_s=3600) as client:
            await first.__aexit__()
            creating = tasks.create_task(client.create_run("chat", agents=["helper"]))
            async with at_one_address(**ring.settings()):
                assert (await creating).id == "chat"


async def test_a_revoked_worker_and_view_say_so_and_go_on_once_they_are_listed_again(
    ring, at_one_address, worker
):
    @worker.agent
    async def helper(turn):
        yield "Back"

    first = await at_one_address(**ring.settings()).__aenter__()
    serving = asyncio.create_task(worker.serve(url := ring.url(first.url)))
    async with runwire.connect(url, timeout_s=3600) as client:
        run = await client.create_run(agents=["helper"])
        async with run.watch() as view:
            await first.__aexit__()
            with capture_logs() as logs:
                async with at_one_address(**ring.settings("unlisted")):
                    with pytest.raises(runwire.RunwireError, match="refused this key"):
                        await run.send("Anybody?")
                    await eventually(
                        lambda: sum("refused this" in log.get("reason", "") for log in logs) == 2
                    )
            async with at_one_address(**ring.settings()):
                connection = client._subscriptions.connection
                back_at = connection.loop.time()
                await eventually(lambda: connection.nodes[0].heard_at > back_at)
                await run.send("Hi")
                state = await view.until(lambda state: state.messages and state.activity == "idle")
                assert [message.text for message in state.messages] == ["Hi", "Back"]
                # A view would also catch up by its head checks, so ask its other socket for an echo.
                (receiver,), echoes = client._subscriptions._receivers.values(), []
                receiver._request_queue.sockets._subscriber._on_frame = echoes.append
                receiver._request_queue.sockets.subscribe(wire.SUBSCRIPTION_PROBE + b"again", True)
                await eventually(lambda: wire.SUBSCRIPTION_PROBE + b"again" in echoes)
                serving.cancel()
                await asyncio.wait([serving])


async def test_refused_keys_are_logged_once_each_and_only_a_few_of_them(ring, broker, bare):
    for number in range(LOGGED_KEYS + 3):
        ring.keys[number] = Keys.new(ring.keys["server"].public)
    with capture_logs() as logs:
        for name in ["unlisted", "unlisted", *range(LOGGED_KEYS + 3)]:
            await bare(zmq.DEALER, broker.url, ring.options(name))
    assert [(log["public_key_starts"], log["address"]) for log in logs if log["event"] == "key_refused"] == [
        (ring.keys[name].public.hex()[:8], "127.0.0.1") for name in ["unlisted", *range(LOGGED_KEYS - 1)]
    ]


@pytest.mark.parametrize(
    ("host", "own"), [("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]"), ("10.0.0.1", "10.0.0.1")]
)
def test_with_keys_any_address_will_do_and_a_process_still_reaches_its_own_broker(settings, host, own):
    loaded = load({"listen": f"tcp://{host}:1", **settings}, {})
    assert (
        url_from_this_process(Address.parse(loaded.listen), loaded.key)
        == f"tcp://{own}:1?key={settings['key']}"
    )


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text, ring: "", "it is empty"),
        (lambda text, ring: text[:-20], "not valid TOML"),
        (lambda text, ring: text.rpartition("server_key")[0], "has no server_key"),
        (lambda text, ring: text.replace('secret_key = "', 'secret_key = "0'), "secret_key is not 64 hex"),
        (lambda text, ring: re.sub('(?<=secret_key = ").{64}', "1" * 64, text), "does not belong"),
        (lambda text, ring: text + "\udcff", "not UTF-8"),
        (lambda text, ring: (ring.folder / "listed").read_text(), "is a client's key file"),
    ],
)
async def test_a_bad_key_file_is_refused_with_its_cause_and_changes_nothing(ring, settings, damage, said):
    file = ring.folder / "server"
    file.write_text(damage(file.read_text(), ring), errors="surrogateescape")
    with pytest.raises(runwire.RunwireError, match=said) as caught:
        async with Broker(data=ring.folder / "data", **settings):
            pass
    assert str(file) in caught.value.message and not re.search("[0-9a-f]{16}", caught.value.message)
    assert not (ring.folder / "data").exists()


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("?key=missing.key", "Cannot read the key file missing.key: No such file"),
        ("?key=" + "5e" * 32, "^`key` takes the path of a key file, not a key.$"),
        ("?key=", "goes once, at the end"),
        ("?file=a.key", "goes once, at the end"),
        ("?key=a.key,tcp://127.0.0.1:2?key=a.key", "goes once, at the end"),
    ],
)
async def test_a_bad_key_in_an_address_is_refused_with_its_cause(ending, said):
    with pytest.raises(runwire.RunwireError, match=said):
        async with runwire.connect("tcp://127.0.0.1:1" + ending):
            pass


async def test_a_gateway_whose_key_is_refused_does_not_blame_its_callers_token(ring, broker, monkeypatch):
    monkeypatch.setattr("runwire_broker.gateway.backend.TIMEOUT_S", 1.5)
    async with hosting(Gateway(ring.url(broker.url, "unlisted")), "127.0.0.1:0") as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        with closing(writer):
            token = Issuer.of_keys(ring.keys["unlisted"]).issue("ann")
            writer.write(
                f"GET /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
            )
            response = await reader.readuntil(b"}}")
            assert response.split()[1] == b"503" and b"tcp://" not in response
