"""The diagnosis of a refused handshake, on a network with latency."""

import asyncio
from contextlib import closing, suppress

import pytest

import runwire
from runwire.config.addresses import Address
from runwire.config.keys import Keys

LATENCY_S = 0.005


async def copy_slowly(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(4096):
            await asyncio.sleep(LATENCY_S)
            writer.write(data)


async def test_a_key_file_for_another_server_is_named_as_the_cause_over_a_slow_network(broker, tmp_path):
    """With latency, a broker hangs up on a ZeroMQ socket of another mechanism before naming its own."""

    async def forward(client_reader, client_writer):
        broker_reader, broker_writer = await asyncio.open_connection(*Address.parse(broker.url))
        await asyncio.gather(
            copy_slowly(client_reader, broker_writer), copy_slowly(broker_reader, client_writer)
        )

    key_file = tmp_path / "foreign.key"
    Keys.new().write(key_file)
    async with asyncio.TaskGroup() as tasks:
        proxy = await asyncio.start_server(lambda *ends: tasks.create_task(forward(*ends)), "127.0.0.1", 0)
        url = f"tcp://127.0.0.1:{proxy.sockets[0].getsockname()[1]}?key={key_file}"
        with closing(proxy), pytest.raises(runwire.RunwireError, match="hangs up on this key file"):
            async with runwire.connect(url, timeout_s=3600):
                pass
