"""A child's task is its parent's, whatever people send to the child."""

import asyncio

import pytest

from runwire import ToolCall
from runwire_protocol.operations import FinishTurn
from tests.support.puppet import idle, texts
from tests.support.stage import refusal, until

ADA = {"author": "ada", "claims": {"plan": "pro"}}


def at_rest(state):
    return idle(state) and not state.live_below


@pytest.mark.parametrize("way", ["mention", "to", "direct"])
async def test_a_message_to_a_child_waits_for_its_task_and_shows_in_the_parent(client, run, stage, root, way):
    kid, task = await stage.spawn(root, "kid")
    await root.write("So ")
    text = "@KID, how is it going?"
    target = client.run(kid.run_id) if way == "direct" else run
    sent = await target.send(text, to="Kid" if way == "to" else None, **ADA)
    shown = (await run.state()).messages[-1]
    assert (shown.role, shown.text, shown.author) == ("user", text, "ada")
    assert (shown.to, shown.to_run_id, sent.run_id, sent.generation) == ("kid", "chat~1", "chat~1", None)
    await task.finish("3 boxes")
    await (await stage.turn(text)).finish("Fine")
    assert (await kid.result(), (await sent.result())[0].text) == ("3 boxes", "Fine")
    assert [m.role for m in await root.turn.history()] == ["user", "context"]
    await root.finish("3")
    state = await until(run, at_rest)
    assert (state.generation, texts(state)) == (1, ["root", "So 3", text])
    await run.regenerate()
    await stage.turn("root")


async def test_one_id_sent_to_a_parent_and_to_its_children_makes_three_messages(client, run, stage, root):
    for name in ("one", "two"):
        await client.run((await stage.spawn(root, name))[0].run_id).send(f"To {name}", id="same")
    await run.send("To the lead", id="same")
    assert [message.text for message in await run.history()] == ["root", "To one", "To two", "To the lead"]


async def test_a_message_that_the_child_refuses_shows_nowhere(run, stage, root):
    await stage.spawn(root, "kid")
    assert (await refusal(run.send("@kid now", mode="reject"))).code == "run_busy"
    assert texts(await run.state()) == ["root"]


async def test_a_steer_is_part_of_the_task(run, stage, root):
    kid, task = await stage.spawn(root, "kid")
    await run.send("@kid in French", mode="steer", **ADA)
    assert [message.text for message in await task.turn.take_steering()] == ["@kid in French"]
    await task.finish("3 boîtes")
    assert await kid.result() == "3 boîtes"


@pytest.mark.parametrize("how", ["supersede", "interrupt", "edit", "regenerate"])
async def test_a_task_that_is_replaced_has_no_result(client, run, stage, root, how):
    kid, _ = await stage.spawn(root, "kid")
    own = client.run(kid.run_id)
    if how == "regenerate":
        sent = await own.regenerate()
    elif how == "edit":
        sent = await run.send("kid", to="kid", replaces=(await own.state()).messages[0].id)
    else:
        sent = await run.send("kid", to="kid", mode=how)
    assert (await refusal(kid.result())).state == "superseded"
    await (await stage.turn("kid")).finish("Small talk")
    await sent.result()
    assert not (await until(run, lambda state: not state.live_below)).pending


@pytest.mark.parametrize("end", ["finish", "supersede"])
@pytest.mark.parametrize("task_is_done", [False, True])
async def test_a_persons_exchange_outlives_the_parents_turn_and_wakes_nobody(
    run, stage, root, end, task_is_done
):
    kid, task = await stage.spawn(root, "kid")
    if task_is_done:
        await task.finish("Done")
        await kid.result()
    sent = await run.send("@kid why?")
    if end == "supersede":
        await run.send("next")
        root = await stage.turn("next")
    await root.finish()
    await until(run, idle)
    await (await stage.turn("@kid why?")).finish("Because")
    assert (await sent.result())[0].text == "Because"
    state = await until(run, at_rest)
    assert (state.pending, "Because" in texts(state)) == ((), False)


@pytest.mark.parametrize(
    "text", ["@kdi how is it going?", " @kdi, well?", "@kïd\nwell?", "@kid's progress?", "@kdi"]
)
async def test_a_mistyped_name_is_refused_with_the_names_and_stops_nobody(run, stage, root, text):
    await stage.spawn(root, "kid")
    error = await refusal(run.send(text))
    assert (error.code, "helper" in error.message, "kid" in error.message) == ("not_found", True, True)
    state = await run.state()
    assert (state.generation, state.live_below, texts(state)) == (1, 1, ["root"])


@pytest.mark.parametrize("options", [{"mode": "supersede"}, {"to": "helper"}, None])
async def test_a_word_that_names_nobody_passes_where_that_is_meant_or_no_child_is_live(
    run, stage, root, options
):
    kid, _ = await stage.spawn(root, "kid")
    if options is None:
        await kid.stop()
    assert (await run.send("@property is a decorator", **options or {})).generation == 2


async def test_a_name_in_use_gets_a_number(run, root):
    names = ["kid", "KID", "kid-2", "Helper", "x" * 128, "x" * 128, "helper-8", None]
    children = [await root.turn.spawn("helper", "Work", name=name) for name in names]
    given = ["kid", "KID-2", "kid-2-3", "Helper-4", "x" * 128, "x" * 100 + "-6", "helper-8", "helper-9"]
    assert (
        [child.name for child in children] == [child.name for child in (await run.state()).children] == given
    )
    assert [(await run.send("Hi", to=name.upper())).run_id for name in given] == [c.run_id for c in children]


@pytest.mark.parametrize("answer", ["3 boxes", ""])
async def test_a_result_is_the_last_message_and_never_the_narration(stage, root, answer):
    kid, task = await stage.spawn(root, "kid")
    await task.write("Checking shelf 1")
    await task.turn.call_tools([ToolCall("count", {})])
    await task.finish(answer)
    assert await kid.result() == answer


@pytest.mark.parametrize("background", [False, True])
async def test_what_a_child_makes_of_a_report_goes_up_as_a_report(client, run, stage, root, background):
    kid, task = await stage.spawn(root, "kid", background=background)
    _, below = await stage.spawn(task, "below", background=True)
    await task.finish("Started")
    assert await kid.result() == "Started"
    await root.finish()
    if background:
        await (await stage.turn("Started")).finish()
    async with client.watch_runs() as feed:
        state = await until(run, lambda state: idle(state) and state.children[0].activity == "idle")
        await feed.until(lambda feed: {row.id: row.live_below for row in feed.runs}["chat"] == 1)
    assert (state.live_below, state.children[0].live_below) == (1, 1)
    await below.finish("Found")
    await (await stage.turn("Found")).finish("It found it")
    woken = await stage.turn("It found it")
    assert (woken.turn.run_id, woken.turn.author) == ("chat", "ada")
    await woken.finish()
    await until(run, at_rest)


@pytest.mark.parametrize("mode", ["queue", "supersede"])
async def test_a_report_and_a_persons_message_are_answered_apart(client, run, stage, root, mode):
    kid, task = await stage.spawn(root, "kid")
    _, below = await stage.spawn(task, "below", background=True)
    await task.finish()
    await kid.result()
    await run.send("@kid one", **ADA)
    first = await stage.turn("@kid one")
    await below.finish("Found")
    await until(client.run(kid.run_id), lambda state: state.pending)
    await run.send("@kid two", mode=mode, **ADA)
    await first.finish("Chat")

    async def answer(text, answer):
        await (await stage.turn(text)).finish(answer)

    await asyncio.gather(answer("@kid two", "More chat"), answer("Found", "It found it"))
    state = await until(run, lambda state: not state.live_below)
    assert [entry.text for entry in state.pending] == ["It found it"]


async def test_what_comes_of_a_persons_exchange_stays_in_the_child(run, stage, root):
    kid, task = await stage.spawn(root, "kid")
    await task.finish()
    await kid.result()
    await run.send("@kid look")
    _, below = await stage.spawn(asked := await stage.turn("@kid look"), "below", background=True)
    await asked.finish()
    await below.finish("Found")
    await (await stage.turn("Found")).finish("It found it")
    assert not (await until(run, lambda state: not state.live_below)).pending


@pytest.mark.parametrize("end", ["supersede", "stop", "regenerate"])
async def test_a_task_that_is_ended_takes_the_reports_that_wait_in_it(client, run, stage, root, end):
    kid, task = await stage.spawn(root, "kid")
    await (await stage.spawn(task, "below", background=True))[1].finish("Found")
    await until(client.run(kid.run_id), lambda state: state.pending)
    await (run.send("next") if end == "supersede" else getattr(run, end)())
    state = await client.run(kid.run_id).state()
    assert (state.activity, state.pending, texts(state)) == ("idle", (), ["kid"])


async def test_a_report_that_waits_behind_a_task_that_fails_still_goes_up(client, run, stage, root):
    kid, task = await stage.spawn(root, "kid")
    await (await stage.spawn(task, "below", background=True))[1].finish("Found")
    await until(client.run(kid.run_id), lambda state: state.pending)
    await task.turn._job.operations.execute(FinishTurn("agent_error"))
    assert (await refusal(kid.result())).state == "failed"
    assert not (await client.run(kid.run_id).state()).held
    await (await stage.turn("Found")).finish("It found it")
    await until(run, lambda state: [entry.text for entry in state.pending] == ["It found it"])


@pytest.mark.parametrize("change", ["recall", "edit_pending", "edit"])
async def test_the_parent_follows_a_change_to_a_message_that_waits_in_its_child(
    client, run, stage, root, change
):
    kid, task = await stage.spawn(root, "kid")
    await task.finish()
    await kid.result()
    first, own = await run.send("@kid one"), client.run(kid.run_id)
    await run.send("@kid pay 100", mode="queue", id="pay")
    if change == "edit":
        await run.send("pay 10", replaces="pay")
    else:
        await (own.recall("pay") if change == "recall" else own.edit_pending("pay", "pay 10"))
    left = [] if change == "recall" else ["pay 10"]
    assert texts(await run.state()) == ["root", "@kid one", *left]
    assert [entry.text for entry in (await own.state()).pending] == left
    await (await stage.turn("@kid one")).finish("Still answered")
    assert (await first.result())[0].text == "Still answered"
