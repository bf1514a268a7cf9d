import asyncio

import pytest

import runwire
from runwire_actors.records.keys import CHANGES, RECEIPTS
from runwire_actors.rules.run.queries.why import FindQueues
from runwire_actors.rules.run.table import RUN_TABLE
from tests.support.frames import eventually
from tests.support.puppet import idle, texts
from tests.support.stage import refusal, until


@pytest.fixture
def held_up_by(site, broker, monkeypatch):
    """Run commands while one run's actor is stuck in a read. None may be acknowledged until it is freed."""
    stuck, freed, answer = asyncio.Event(), asyncio.Event(), RUN_TABLE[FindQueues].reads

    async def slowly(reader, query):
        stuck.set()
        await freed.wait()
        return await answer(reader, query)

    async def held_up_by(id, *commands):
        monkeypatch.setattr(RUN_TABLE[FindQueues], "reads", slowly)
        async with site.connect(broker) as client:
            reading = asyncio.create_task(client.run(id).why())
            await stuck.wait()
            tasks = [asyncio.create_task(command) for command in commands]
            for _ in range(8):  # more commits than any of the commands needs
                await client.create_run(agents=["helper"])
            early = [task for task in tasks if task.done()]
            freed.set()
            await asyncio.gather(reading, return_exceptions=True)  # its run may have been deleted
        assert not early
        return await asyncio.gather(*tasks, return_exceptions=True)

    return held_up_by


async def endings(client, *ids):
    return [(await client.run(id).state()).turns[0].state for id in ids]


async def test_five_children_of_one_round_give_five_outcomes(run, worker, serve):
    gates = {str(n): asyncio.Event() for n in range(5)}

    @worker.tool
    async def delegate(task: str, call: runwire.Call) -> str:
        try:
            return await (await call.spawn("child", task)).result()
        except runwire.TurnEnded as ended:
            return ended.error

    @worker.agent
    async def child(turn):
        await gates[turn.text].wait()
        if turn.text == "2":
            raise runwire.TurnFailed("failed")
        yield turn.text

    @worker.agent
    async def helper(turn):
        await turn.call_tools([runwire.ToolCall("delegate", {"task": task}) for task in gates])

    await serve(worker)
    sent = await run.send("go")
    for count, task in enumerate("3024", 1):
        gates[task].set()
        await until(run, lambda state, count=count: len(state.pending) == count)
    gates["1"].set()
    await sent.result()
    state = await run.state()
    assert [m.parts[0].output for m in state.messages if m.role == "tool"] == ["0", "1", "failed", "3", "4"]
    assert [child.activity for child in state.children] == ["idle"] * 5
    assert not state.pending


async def test_more_parents_wait_than_there_are_slots(client, serve):
    worker = runwire.Worker(slots=1)

    @worker.agent
    async def helper(turn):
        yield await (await turn.spawn("helper", turn.text[1:])).result() if turn.text else "leaf"

    await serve(worker)
    sends = [await (await client.create_run(agents=["helper"])).send(">>") for _ in range(5)]
    assert [(await sent.result())[0].text for sent in sends] == ["leaf"] * 5


@pytest.mark.parametrize("background", [False, True])
async def test_a_stop_catches_children_that_are_spawning(client, run, worker, serve, background):
    spawned, spreading = [], asyncio.Event()

    @worker.agent
    async def helper(turn):
        children = [await turn.spawn("helper", "more", background=background) for _ in range(2)]
        spawned.extend(children)
        if len(spawned) > 10:
            spreading.set()
        await asyncio.gather(*(child.result() for child in children))

    await serve(worker)
    await run.send("go")
    await spreading.wait()
    await run.stop()
    assert not await run.why()
    assert {row.activity for row in await client.list_runs(limit=1000)} == {"idle"}
    state = await run.state()
    assert (texts(state), state.pending) == (["go"], ())


@pytest.mark.parametrize(
    "end",
    [lambda run: run.stop(), lambda run: run.delete(), lambda run: run.send("again", id="same")],
    ids=["stop", "delete", "supersede"],
)
async def test_neither_an_ending_nor_its_repeat_is_acknowledged_before_the_last_fence(
    site, broker, run, stage, root, held_up_by, end
):
    _, middle = await stage.spawn(root, "middle")
    _, leaf = await stage.spawn(middle, "leaf")
    async with site.connect(broker) as other:
        replies = await held_up_by("chat~1", end(run), end(other.run("chat")))
    assert {reply.code for reply in replies if isinstance(reply, Exception)} <= {"not_found"}
    assert (await refusal(leaf.turn.set_title("stale"))).code == "turn_ended"


async def test_a_stop_reaches_a_finished_grandchild_that_was_just_sent_to(
    client, run, stage, root, held_up_by
):
    child, middle = await stage.spawn(root, "middle")
    grandchild, leaf = await stage.spawn(middle, "leaf")
    for played, spawned in [(leaf, grandchild), (middle, child)]:
        await played.finish()
        await spawned.result()
    await held_up_by("chat~1", client.run("chat~101").send("more"))
    await run.stop()
    assert await endings(client, "chat~101") == ["stopped"]


async def test_a_send_to_a_child_is_acknowledged_only_once_its_parent_shows_it(
    client, stage, root, held_up_by
):
    child, _ = await stage.spawn(root, "child")
    (sent,) = await held_up_by("chat", client.run(child.run_id).send("more"))
    assert sent.run_id == child.run_id


async def test_a_supersede_spares_background_children_and_a_stop_does_not(client, run, stage, root):
    _, front = await stage.spawn(root, "front")
    await stage.spawn(front, "below", background=True)
    await stage.spawn(root, "back", background=True)
    await run.send("next")
    assert await endings(client, "chat~1", "chat~101") == ["stopped"] * 2
    assert (await client.run("chat~2").state()).activity == "working"
    await run.stop()
    assert await endings(client, "chat~2") == ["stopped"]
    assert texts(await run.state()) == ["root", "next"]


@pytest.mark.parametrize("first", [0, 1])
async def test_a_background_child_that_ends_with_its_parents_turn_wakes_it_once(run, stage, root, first):
    _, child = await stage.spawn(root, "back", background=True)
    await child.write("found")
    for played in (root, child)[first:] + (root, child)[:first]:
        await played.finish()
    woken = await stage.turn("found")
    assert (woken.turn.author, child.turn.claims) == ("ada", {"plan": "pro"})
    await woken.finish("thanks")
    state = await until(run, idle)
    assert [(m.role, m.text) for m in state.messages[1:]] == [("context", "found"), ("assistant", "thanks")]
    assert (state.generation, state.pending) == (2, ())


@pytest.mark.parametrize(("end", "reason", "left"), [("stop", "stopped", 1), ("delete", "deleted", 0)])
async def test_a_child_that_is_ended_directly_tells_its_parent(client, run, stage, root, end, reason, left):
    child, _ = await stage.spawn(root, "child")
    await getattr(client.run(child.run_id), end)()
    assert (await refusal(child.result())).reason == reason
    state = await run.state()
    assert (state.activity, len(state.children)) == ("working", left)


async def test_a_repeated_send_stays_with_the_child_that_first_had_the_name(client, run, stage, root):
    first, _ = await stage.spawn(root, "child")
    await run.send("more", to="child", id="once", mode="supersede")
    await first.stop()
    assert (await stage.spawn(root, "child"))[0].name == "child"
    await run.send("more", to="child", id="once", mode="supersede")
    assert [texts(await client.run(id).state()) for id in ("chat", "chat~1", "chat~2")] == [
        ["root", "more"],
        ["child", "more"],
        ["child"],
    ]
    assert (await refusal(run.send("other", id="once"))).code == "id_conflict"


async def test_usage_is_summed_up_the_tree_even_from_a_replaced_turn(client, run, stage, root):
    _, middle = await stage.spawn(root, "middle")
    _, leaf = await stage.spawn(middle, "leaf")
    await root.turn.add_usage(input_tokens=1, output_tokens=2)
    await middle.turn.add_usage(input_tokens=10, output_tokens=20)
    await run.send("next")
    await leaf.turn.add_usage(input_tokens=100, output_tokens=200)
    assert (await until(run, lambda state: state.usage.input_tokens >= 111)).usage.output_tokens == 222
    assert (await client.run("chat~1").state()).usage.input_tokens == 110


async def test_a_delete_leaves_only_receipts(site, client, run, stage, root):
    child, done = await stage.spawn(root, "done")
    await done.finish("text")
    await child.result()
    _, back = await stage.spawn(root, "back", background=True)
    await (await stage.spawn(back, "leaf"))[1].turn.save_checkpoint(1)
    await run.send("queued", to="back", mode="queue")
    await run.delete()
    assert not await client.list_runs()
    await eventually(lambda: {*site.query("SELECT DISTINCT owner FROM records")} == {(CHANGES,), (RECEIPTS,)})


@pytest.mark.settings(max_depth=3, max_live_children=5)
@pytest.mark.parametrize(
    ("text", "setting", "runs"), [("deep", "max_depth", 4), ("wide", "max_live_children", 6)]
)
async def test_a_runaway_spawn_is_refused_and_other_runs_go_on(
    client, run, worker, serve, text, setting, runs
):
    refused = asyncio.Queue()

    @worker.agent
    async def helper(turn):
        try:
            if turn.text == "deep":
                await turn.spawn("helper", "deep")
            while turn.text == "wide":
                await turn.spawn("helper", "wait")
        except runwire.RunwireError as error:
            refused.put_nowait(error)
        if turn.text != "calm":
            await asyncio.Event().wait()
        yield await (await turn.spawn("echo", "fine")).result()

    @worker.agent
    async def echo(turn):
        yield turn.text

    await serve(worker)
    await run.send(text)
    error = await refused.get()
    assert (error.code, setting in error.message) == ("limit_reached", True)
    assert len({wait.run_id for wait in await run.why()}) == runs
    for each in (await client.create_run(agents=["helper"]), run):
        assert (await (await each.send("calm")).result())[0].text == "fine"


@pytest.mark.settings(max_depth=1000)
async def test_a_tree_too_deep_for_its_ids_is_refused_and_its_leaf_can_still_ask(run, worker, serve):
    @worker.agent
    async def helper(turn):
        try:
            child = await turn.spawn("helper", "deeper")
        except runwire.RunwireError as error:
            yield await turn.ask(error.code)
        else:
            yield await child.result()

    await serve(worker)
    sent = await run.send("go")
    (question,) = (await until(run, lambda state: state.questions)).questions
    assert question.prompt == "limit_reached"
    await run.answer(question.id, "enough")
    assert (await sent.result())[0].text == "enough"


async def test_slots_go_round_spaces_and_then_trees(site, client, run, stage, root, serve):
    for _ in range(6):
        await root.turn.spawn("scarce", "tree")
    assert len(await run.why()) == 7
    await (await client.create_run(agents=["scarce"])).send("neighbour")
    await (await client.space(site.neighbour).create_run(agents=["scarce"])).send("space")
    worker, served = runwire.Worker(slots=1), asyncio.Queue()

    @worker.agent
    async def scarce(turn):
        served.put_nowait(turn.text)

    await serve(worker)
    assert [await served.get() for _ in range(4)] == ["tree", "space", "neighbour", "tree"]
