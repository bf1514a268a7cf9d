"""What a worker holds is bounded, and one that has run out of memory exits."""

import asyncio
import gc
import sys
import tracemalloc
import weakref
from contextlib import asynccontextmanager

import pytest

import runwire
from runwire.agents.capacity import memory
from runwire.agents.resources import Resources
from runwire_protocol import wire
from runwire_protocol.limits import KIB, MIB
from runwire_protocol.worker_commands import Offered
from tests.client.agents.support import answer, send, unruly
from tests.support.frames import eventually
from tests.support.stage import until

small_pages = pytest.mark.settings(snapshot_bytes=64 * KIB, inline_bytes=KIB)


@pytest.fixture
def readers(monkeypatch):
    """A worker that has room for two histories of `album` in a space, and those who hold one now."""
    monkeypatch.setattr(memory, "GUARANTEED_BYTES", KIB)
    worker, holding, may_end = runwire.Worker(max_history_bytes=2000 * KIB), [], asyncio.Event()
    most = [0]

    @worker.agent
    async def reader(turn):
        if turn.text == "photo":
            return None
        history = await turn.history()
        if turn.text == "spawn":
            await (await turn.spawn("reader", "x" * 500 * KIB)).result()
        if turn.text == "hold":
            holding.append(turn)
            most[0] = max(most[0], len(holding))
            await may_end.wait()
            holding.remove(turn)
        return str(sum(isinstance(part, runwire.File) for message in history for part in message.parts))

    return worker, most, may_end


async def album(client, photos=10):
    run = await client.create_run(agents=["reader"])
    for number in range(photos):
        await run.send("photo", files=[runwire.File("image/png", data=bytes([number]) * 50 * KIB)])
    return run


@small_pages
async def test_histories_wait_for_room_and_other_spaces_do_not(client, serve, readers):
    worker, most, may_end = readers
    await serve(worker)
    greedy, quiet = await album(client), await album(client.space("quiet"), 5)
    sends = [await greedy.send("hold", silent=True, to="reader") for _ in range(20)]
    await eventually(lambda: most[0])
    for _ in range(3):
        assert await answer(await quiet.send("count")) == "5"
    may_end.set()
    assert [await answer(sent) for sent in sends] == ["10"] * 20
    assert most[0] <= 3


@small_pages
async def test_parents_that_fill_the_budget_leave_room_for_their_children(client, serve, readers):
    await serve(readers[0])
    runs = [await album(client) for _ in range(4)]
    assert [await answer(sent) for sent in [await run.send("spawn") for run in runs]] == ["10"] * 4


@small_pages
async def test_a_history_that_is_larger_than_the_budget_fails_its_turn(client, serve, readers):
    await serve(readers[0])
    with pytest.raises(runwire.TurnEnded, match="max_history_bytes"):
        await answer(await (await album(client, 41)).send("count"))


async def test_a_turn_that_goes_over_the_budget_takes_no_room_from_other_spaces():
    budget = memory.HistoryBudget(100 * MIB)
    first, over, quiet = (Offered(job[0], "run", job, 1, "agent", "reader") for job in ("a1", "a2", "b1"))
    for turn, size in [(first, 50), (over, 90), (quiet, 10), (quiet, 10)]:
        async with asyncio.timeout(0):  # it expires only if this waits
            await budget.wait_for_room(turn)
        budget.add(turn, size * MIB)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(budget.wait_for_room(first), 0.01)


@pytest.mark.parametrize("value", [[{"id": n, "name": f"row {n}"} for n in range(9000)], {"a": "x" * MIB}])
def test_a_history_counts_as_about_the_memory_that_it_takes(value):
    encoded = wire.pack([runwire.Message("m", "assistant", (runwire.Data("rows", value),))])
    tracemalloc.start()
    messages = wire.decode(encoded, list[runwire.Message])
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.6 < memory.size_of_messages(messages) / taken < 1.5


async def test_a_runs_silent_turns_hold_only_so_much_of_its_checkpoint(client, worker, serve, monkeypatch):
    monkeypatch.setattr(memory, "SILENT_CHECKPOINT_BYTES", 15 * KIB)
    started, may_end = [], asyncio.Event()

    @worker.agent
    async def agent(turn):
        if turn.silent:
            started.append(turn.text)
            await may_end.wait()
        await turn.save_checkpoint("x" * 10 * KIB)
        return "Done"

    await serve(worker)
    run = await client.create_run(agents=["agent"])
    await answer(await run.send("Save"))
    sends = [await run.send("Title", silent=True, to="agent") for _ in range(6)]
    await eventually(lambda: len(started) >= 2)
    assert await answer(await send(client, "agent")) == "Done"
    assert len(started) == 2
    may_end.set()
    assert [await answer(sent) for sent in sends] == ["Done"] * 6


@pytest.mark.skipif(sys.platform != "linux", reason="It limits its address space.")
@pytest.mark.settings(lease_s=1)
@pytest.mark.parametrize("agent", ["hoarder", "deafener"])
async def test_a_worker_that_is_out_of_memory_exits(broker, client, agent):
    async with unruly(broker.url) as process:
        await send(client, agent, "keep")
        assert "MemoryError" in await process.logged("worker_broken")
        assert await process._process.wait() == 1


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("end", ["finish", "stop", "fail"])
async def test_a_turn_that_has_ended_is_freed_at_once(client, worker, serve, no_collector, end):
    kept = []

    @worker.agent
    async def agent(turn):
        kept.extend(map(weakref.ref, (turn, turn._job)))
        while end == "stop":
            await turn.set_title("Going on")
        if end == "fail":
            raise runwire.TurnFailed("No.")

    await serve(worker)
    run = await client.create_run(agents=["agent"])
    await run.send("Go")
    await eventually(lambda: kept)
    if end == "stop":
        await run.stop()
    await eventually(lambda: not any(each() for each in kept))


class Kitchen:
    """A worker that keeps three resources, and the runs whose resources anything still refers to."""

    def __init__(self, **options):
        self.worker, self.alive = runwire.Worker(max_resources=3, **options), weakref.WeakValueDictionary()
        self.opened, self.most, self.may_end = [], 0, asyncio.Event()
        self.worker.agent(name="cook", resource=self.open)(self.cook)

    @asynccontextmanager
    async def open(self, run):
        value = self.alive[run.id] = asyncio.Event()
        self.opened.append(run.id)
        self.most = max(self.most, len(self.alive))
        yield value

    async def cook(self, turn):
        if turn.text == "long":
            await self.may_end.wait()
        if turn.text == "ask":
            await turn.ask("Go on?")
            return await (await turn.spawn("cook", "short")).result()
        return "Done"

    async def warm(self, client, id):
        run = await client.create_run(id, agents=["cook"])
        await run.warm()
        await eventually(lambda: id in self.opened)
        return run


async def test_the_idlest_resource_of_the_space_with_the_most_goes_first(client, serve):
    kitchen = Kitchen()
    await serve(kitchen.worker)
    await kitchen.warm(client.space("quiet"), "quiet")
    used = await kitchen.warm(client, "used")
    for number in range(5):
        await answer(await used.send("short"))
        await kitchen.warm(client, f"flood-{number}")
    assert (set(kitchen.alive), kitchen.most) == ({"quiet", "used", "flood-4"}, 3)


async def test_warms_get_one_space_only_half_of_the_resources(client, serve):
    kitchen = Kitchen()
    await serve(kitchen.worker)
    for number in range(5):
        await kitchen.warm(client, f"flood-{number}")
    assert (set(kitchen.alive), kitchen.most) == ({"flood-3", "flood-4"}, 2)


async def test_resources_in_use_stay_and_keep_no_turn_waiting(client, serve):
    kitchen = Kitchen(slots=3, spare_slots=1)
    await serve(kitchen.worker)
    runs = [await client.create_run(f"chat-{number}", agents=["cook"]) for number in range(8)]
    sends = [await run.send("long") for run in runs[:2]]
    for run in runs[2:]:
        await run.warm()
    sends += [await run.send("long") for run in runs[2:]]
    assert await answer(await send(client.space("quiet"), "cook")) == "Done"
    assert {"chat-0", "chat-1"} <= set(kitchen.alive)
    kitchen.may_end.set()
    assert [await answer(sent) for sent in sends] == ["Done"] * 8
    assert kitchen.most <= 5


async def test_turns_that_wait_for_people_hold_only_so_many_resources_in_a_space(client, serve):
    kitchen = Kitchen(slots=3)
    await serve(kitchen.worker)
    runs = [await client.create_run(f"chat-{number}", agents=["cook"]) for number in range(6)]
    sends = []
    for run in runs:
        sends.append(await run.send("ask"))
        await until(run, lambda state: state.turns[0].state == "waiting")
    assert await answer(await send(client.space("quiet"), "cook")) == "Done"
    assert [id for id in kitchen.opened if id.startswith("chat")] == ["chat-0", "chat-1", "chat-2"]
    for run, sent in zip(runs, sends, strict=True):
        await run.answer((await until(run, lambda state: state.questions)).questions[0].id, True)
        assert await answer(sent) == "Done"


@pytest.mark.settings(lease_s=0.5)
@pytest.mark.parametrize("told", [True, False], ids=["told", "not told"])
async def test_a_deleted_runs_resource_is_closed_and_freed(client, serve, monkeypatch, no_collector, told):
    if not told:
        monkeypatch.setattr(Resources, "cool_down", lambda *_: None)
    kitchen = Kitchen()
    await serve(kitchen.worker)
    await kitchen.warm(client, "kept")
    run = await kitchen.warm(client, "deleted")
    await answer(await run.send("short"))
    await run.delete()
    await eventually(lambda: set(kitchen.alive) == {"kept"})
