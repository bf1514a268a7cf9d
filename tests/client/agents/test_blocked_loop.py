"""Code that blocks a worker's loop costs no other turn its lease."""

import asyncio
import time

import pytest

import runwire
from runwire_broker import testing
from tests.client.agents.support import answer, send, unruly
from tests.support.postgres import LONG_LEASE_S, cluster, map_of, space_on
from tests.support.processes import ROOT

pytestmark = pytest.mark.settings(lease_s=1, no_worker_s=0.5)

AGENTS = ROOT / "tests/support/unruly_agents.py"
BLOCKING_LINE = f"unruly_agents.py:{AGENTS.read_text().splitlines().index('    time.sleep(BLOCK_S)') + 1}"


@pytest.mark.parametrize(
    ("agent", "said", "culprit"),
    [("caller", "blocked", "tool=blocking_tool"), ("opener", "attempt 1", "agent=opener")],
)
async def test_a_blocked_worker_loses_nothing_and_logs_the_line(broker, client, agent, said, culprit):
    async with unruly(broker.url) as process:
        bystander = await send(client.space("other"), "caller", "until_blocked")
        await process.logged("called")
        blocker = await send(client, agent, "blocking_tool")
        line = await process.logged("worker_blocked")
        queued = await send(client.space("late"), "where")
        assert [await answer(sent) for sent in (bystander, blocker, queued)] == ["waited", said, "unruly"]
    assert culprit in line
    assert BLOCKING_LINE in line
    assert (process.log.count("blocking\n"), process.log.count(culprit)) == (1, 1)


async def test_a_blocked_worker_gets_no_turns_and_exits_past_the_limit(broker, client, worker, serve):
    @worker.agent
    async def where(turn):
        return "elsewhere"

    @worker.agent
    async def sleeper(turn):
        return f"attempt {turn.attempt}"

    async with unruly(broker.url, BLOCK_S="600", MAX_BLOCKED_S="1") as process:
        blocker = await send(client, "sleeper")
        await process.logged("blocking")
        offered = await send(client, "where")
        await serve(worker)
        assert await answer(offered) == "elsewhere"
        assert "agent=sleeper" in await process.logged("worker_blocked")
        assert await answer(blocker) == "attempt 2"
        await process.logged("worker_blocked_too_long")
        assert await process._process.wait() == 1


@pytest.mark.needs("postgres")
async def test_a_blocked_worker_keeps_its_leases_on_every_node(database):
    async with (
        cluster(database, node_lease_s=LONG_LEASE_S, lease_s=1) as nodes,
        unruly(nodes[0].url) as process,
        runwire.connect(nodes[0].url) as client,
    ):
        near, far = (client.space(space_on(map_of(node), node.url)) for node in nodes[:2])
        bystander = await send(far, "caller", "until_blocked")
        await process.logged("called")
        blocker = await send(near, "sleeper")
        assert [await answer(sent) for sent in (bystander, blocker)] == ["waited", "attempt 1"]


async def test_a_task_that_blocks_the_brokers_own_loop_loses_nothing_and_is_named(worker, caplog):
    @worker.agent
    async def spinner(turn):
        async def spin():
            while "worker_blocked" not in caplog.text or time.monotonic() < until:
                pass
            await turn.write(f"attempt {turn.attempt}")

        until = time.monotonic() + 1.5
        await asyncio.gather(spin())

    async with testing.serve(worker, lease_s=1) as client:
        assert await answer(await send(client, "spinner")) == "attempt 1"
    assert "agent=spinner" in caplog.text
