import asyncio
from contextlib import AsyncExitStack

import pytest

import runwire
from runwire_broker.testing import serving
from runwire_cli.harness.ports import reserve_port
from tests.broker.store.places import Database
from tests.support.frames import eventually

SPACES = [f"space-{number}" for number in range(6)]
WORDS = [f"{number} " for number in range(10)]
LIMITS = {"lease_s": 1, "max_attempts": 100}


def talking_worker(backed_up, restored):
    worker = runwire.Worker()

    @worker.agent(resumable=True)
    async def talker(turn):
        for word in WORDS:
            yield word
            await asyncio.sleep(0.002)

    @worker.agent
    async def waiter(turn):
        yield "Half "
        await backed_up.wait()
        yield "and "  # the restore loses this, and the worker lives on
        await restored.wait()
        yield "half."

    return worker


async def chat(run, acknowledged):
    while True:
        sent = await run.send("Talk", mode="queue")
        acknowledged.append(sent.id)
        await sent.result()


async def converges(view, run):
    """It waits on the view itself, because `until` would ask the broker."""
    async with run.watch() as fresh:
        await fresh.until(lambda state: state.activity == "idle")
    state = await run.state()
    await eventually(lambda: view.state == state)
    return state


async def test_a_backup_under_load_restores_whole_and_open_views_converge_on_it(place, target, tmp_path):
    file, acknowledged = tmp_path / "backup", {space: [] for space in SPACES}
    backed_up, restored = asyncio.Event(), asyncio.Event()
    async with AsyncExitStack() as stack:
        url = f"tcp://127.0.0.1:{stack.enter_context(reserve_port()).getsockname()[1]}"
        before = await stack.enter_async_context(AsyncExitStack())
        await before.enter_async_context(place.broker(listen=url, **LIMITS))
        if isinstance(place, Database):
            await before.enter_async_context(place.broker(**LIMITS))
        await stack.enter_async_context(serving(talking_worker(backed_up, restored), url))
        client = await stack.enter_async_context(runwire.connect(url, timeout_s=50))
        ui = await stack.enter_async_context(runwire.connect(url, timeout_s=50))

        def watch(thing):
            return stack.enter_async_context(thing.watch())

        runs = {space: await client.space(space).create_run("chat", agents=["talker"]) for space in SPACES}
        views = {space: await watch(ui.space(space).run("chat")) for space in SPACES}
        unfinished = await client.create_run("unfinished", agents=["waiter"])
        halves = await watch(ui.run("unfinished"))
        feed = await stack.enter_async_context(ui.watch_runs())
        await unfinished.send("Wait")
        await halves.until(lambda state: state.messages and state.messages[-1].text == "Half ")

        chats = [asyncio.create_task(chat(runs[space], acknowledged[space])) for space in SPACES]
        await eventually(lambda: min(map(len, acknowledged.values())) >= 3)
        promised = {space: list(ids) for space, ids in acknowledged.items()}
        await place.back_up(file)
        lost = {space: len(ids) + 1 for space, ids in acknowledged.items()}
        await eventually(lambda: all(len(acknowledged[space]) > lost[space] for space in SPACES))
        for task in chats:
            assert task.cancel(), task.exception()
        await asyncio.wait(chats)
        backed_up.set()
        await halves.until(lambda state: state.messages[-1].text == "Half and ")
        await (await client.create_run("later", agents=["talker"])).send("Hi")
        await client.workspace("desk").open_tab("tab", run="later")
        later, tab = await watch(ui.run("later")), await watch(ui.workspace("desk").tab("tab"))
        await eventually(lambda: len(feed.state.runs) == 2 and tab.state)
        await before.aclose()

        await target.restore(file, resume=True)
        async with target.broker(listen=url, **LIMITS):
            restored.set()
            for space in SPACES:
                messages = (await converges(views[space], runs[space])).messages
                asked = [message.id for message in messages[::2]]
                assert len(promised[space]) <= len(asked) <= lost[space]
                assert asked == acknowledged[space][: len(asked)]
                assert [message.text for message in messages] == ["Talk", "".join(WORDS)] * len(asked)
            state = await converges(halves, unfinished)
            assert [message.text for message in state.messages] == ["Wait", "Half and half."]
            async for _ in later:  # it ends by itself
                pass
            with pytest.raises(runwire.RunwireError, match="no run 'later'"):
                await later.until(lambda state: False)
            await eventually(lambda: [run.id for run in feed.state.runs] == ["unfinished"] and not tab.state)
