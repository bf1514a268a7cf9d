"""Large workspaces, and runs that many workspaces follow."""

import asyncio

import pytest

import runwire
from runwire_actors.services.journal import Batch
from tests.support.work import counting


@pytest.fixture
def written(monkeypatch):
    """The size of each value that is stored."""
    sizes, add = [], Batch.add

    def counted(batch, space, change):
        sizes.append(len(getattr(change, "value", b"")))
        add(batch, space, change)

    monkeypatch.setattr(Batch, "add", counted)
    return sizes


async def test_a_tab_costs_the_broker_and_a_view_the_same_in_a_large_workspace(client, written):
    first, second = [await client.create_run(id, agents=["helper"]) for id in "ab"]

    async def cost(size):
        desk = client.workspace(f"desk-{size:03}")
        await desk.save_layout(dict.fromkeys(range(size), first))
        async with desk.tab(size - 1).watch(), desk.watch() as view:
            written.clear()
            with counting("rules/workspace", "runwire/views.py") as work:
                tab = await desk.open_tab("new", run=first)
                await tab.bind(second)
                await tab.mark_read()
                await tab.close()
                await view.until(lambda state: len(state.tabs) == size)
        return work.lines, sum(written)

    (few_lines, few_bytes), (many_lines, many_bytes) = await cost(50), await cost(500)
    assert many_lines < 1.5 * few_lines
    assert many_bytes < 1.5 * few_bytes


@pytest.mark.settings(max_run_workspaces=2)
async def test_a_bind_past_the_limit_of_workspaces_is_refused_and_changes_nothing(client, worker, serve):
    @worker.agent
    async def helper(turn):
        yield "Hello"

    await serve(worker)
    shared, own = [await client.create_run(id, agents=["helper"]) for id in ("shared", "own")]
    first, second, late = map(client.workspace, ("first", "second", "late"))
    await asyncio.gather(first.open_tab("tab", run=shared), second.open_tab("tab", run=shared))
    tab = await late.open_tab("tab", run=own)
    await (await shared.send("Hi")).result()

    for bind in (tab.bind(shared), late.open_tab("new", run=shared), late.save_layout({"new": shared})):
        with pytest.raises(runwire.RunwireError, match="'shared', and max_run_workspaces is 2") as raised:
            await bind
        assert raised.value.code == "limit_reached"
    async with late.watch() as view:
        assert view.state.tabs == (runwire.TabState("tab", "own"),)

    await first.open_tab("another", run=shared)
    await second.tab("tab").close()
    await (await shared.send("Hi")).result()
    await tab.bind(shared)
    async with first.watch() as view:
        await view.until(lambda state: all(tab.unread for tab in state.tabs))


@pytest.mark.settings(max_run_workspaces=10)
async def test_binds_that_come_all_at_once_do_not_pass_the_limit_of_workspaces(client):
    run = await client.create_run("shared", agents=["helper"])
    binds = [client.workspace(name).open_tab(run=run) for name in range(100)]
    async with run.watch():  # keeps it awake
        replies = await asyncio.gather(*binds, return_exceptions=True)
    assert [reply.code for reply in replies if isinstance(reply, Exception)] == ["limit_reached"] * 90
