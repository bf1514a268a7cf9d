import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import pytest

import runwire
from runwire_broker.testing import serving
from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_cli.harness.ports import reserve_port
from runwire_cli.harness.relay import TcpRelay
from tests.support.postgres import LONG_LEASE_S
from tests.support.processes import BrokerProcess
from tests.support.puppet import idle


@pytest.fixture
async def relay(postgres):
    """A way to the database that can fail. A node takes it with `store=relay.url`."""
    with reserve_port() as reserved:
        port = reserved.getsockname()[1]
        async with TcpRelay(port, postgres.port) as relay:
            relay.url = postgres.url.replace(f":{postgres.port}/", f":{port}/") + "?sslmode=disable"
            yield relay


@pytest.fixture
async def start(database, relay, tmp_path, monkeypatch):
    """`await start()` adds a node until the test ends. Give a short lease only to one that is to lose it."""
    monkeypatch.setattr("runwire_broker.cluster.leases.MAX_RENEWAL_INTERVAL_S", 0.05)

    async def start(*, process=False, **settings):
        settings = {"store": database, "node_lease_s": LONG_LEASE_S, "http": "", **settings}
        node = BrokerProcess(tmp_path, **settings) if process else FaultyBroker(**settings)
        return await stack.enter_async_context(node)

    async with AsyncExitStack() as stack:
        yield start
        relay.refuse()  # or a node would wait for a dead connection as it leaves


class Counting:
    """An answer that is being written, and a view of it."""

    def __init__(self, run, view, connections):
        self.run, self.view, self.connections = run, view, connections

    async def goes_on(self):
        """Wait until the view has more of it than the store has now."""
        stored = _answer(await self.run.state())
        await self.view.until(lambda state: len(_answer(state)) > len(stored) and self.view.live)


@pytest.fixture
def counting():
    """`async with counting(url, space)` lasts for one answer, which must be whole and of one attempt."""

    @asynccontextmanager
    async def counting(url, space):
        worker, enough, written = runwire.Worker(), asyncio.Event(), []
        agent = f"counter-{next(numbers)}"

        @worker.agent(name=agent)
        async def counter(turn):
            while not enough.is_set():
                written.append(f"{len(written)} ")
                yield written[-1]
                await asyncio.sleep(0.02)

        async with serving(worker, url), runwire.connect(url, space=space, timeout_s=30) as client:
            run = await client.create_run(agents=[agent])
            async with run.watch() as view:
                sent = await run.send("Count")
                await view.until(_answer)
                yield Counting(run, view, [client._subscriptions.connection, worker._sessions[0]._connection])
                enough.set()
                state = await view.until(idle)
            assert [(turn.state, turn.attempt) for turn in state.turns] == [("completed", 1)]
            assert _answer(state) == (await sent.result())[0].text == "".join(written)
            assert state.messages == (await run.state()).messages
            shown = [event.state async for event in view if event.type == "resynced"]
            assert all(_answer(state).startswith(_answer(each)) for each in shown)

    numbers = count()
    return counting


def _answer(state):
    return "".join(message.text for message in state.messages if message.role == "assistant")
