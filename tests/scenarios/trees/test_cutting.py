"""An edit cuts everything that came of what it cuts, and nothing else."""

import pytest

from runwire import File, ToolCall
from tests.support.frames import eventually
from tests.support.puppet import idle, texts
from tests.support.stage import refusal, until


@pytest.mark.parametrize("how", ["edit", "regenerate"])
@pytest.mark.parametrize("has_reported", [False, True])
async def test_an_edit_ends_the_background_children_of_what_it_cuts(run, stage, root, how, has_reported):
    _, earlier = await stage.spawn(root, "earlier", background=True)
    await run.send("research cats", id="cats")
    _, scout = await stage.spawn(await stage.turn("research cats"), "scout", background=True)
    _, below = await stage.spawn(scout, "below", background=True)
    if has_reported:
        await scout.finish("Cats purr")
        await until(run, lambda state: state.pending)
    text = "never mind" if how == "edit" else "research cats"
    await (run.send(text, replaces="cats") if how == "edit" else run.regenerate())
    assert (await refusal(below.turn.set_title("stale"))).code == "turn_ended"
    await (await stage.turn(text)).finish("Fine")
    await earlier.finish("Still wanted")
    await (await stage.turn("Still wanted")).finish()
    state = await until(run, lambda state: idle(state) and not state.live_below)
    assert (texts(state), state.pending) == (["root", text, "Fine", "Still wanted"], ())


@pytest.mark.parametrize("is_being_answered", [False, True])
async def test_an_edit_takes_back_a_later_message_to_a_child(client, run, stage, root, is_being_answered):
    kid, task = await stage.spawn(root, "kid", background=True)
    await run.send("second", id="second")
    sent = await run.send("@kid delete it all")
    if is_being_answered:
        await task.finish()
        await stage.turn("@kid delete it all")
    await run.send("other", replaces="second")
    assert (await refusal(sent.result())).state == "superseded"
    state = await client.run(kid.run_id).state()
    assert (state.pending, idle(state)) == ((), is_being_answered)


@pytest.mark.parametrize("is_answered", [False, True])
@pytest.mark.parametrize("is_direct", [False, True])
async def test_an_edit_of_a_message_to_a_child_is_made_there_and_the_parent_goes_on(
    client, run, stage, root, is_answered, is_direct
):
    kid, task = await stage.spawn(root, "kid")
    own, call = client.run(kid.run_id), await root.turn.report_call(ToolCall("look", {}))
    sent = await (own.send("Hwo?") if is_direct else run.send("Hwo?", to="kid"))
    typo = (await run.state()).messages[-1].id
    await call.finish("Seen")
    if is_answered:
        await task.finish("Done")
        await (await stage.turn("Hwo?")).finish("What?")
        await sent.result()
    assert (await refusal(run.send("How?", replaces=typo, to="helper"))).code == "invalid"
    assert (await refusal(run.send("@helper no, you", replaces=typo))).code == "invalid"
    for _ in range(2):
        assert (await run.send("How?", replaces=typo, id="fixed")).run_id == kid.run_id
    assert [(m.text, m.to) for m in await run.history()][2:] == [("Seen", None), ("How?", "kid")]
    assert texts(await run.state()) == ["root", "", "Seen", "How?"]
    if not is_answered:
        await task.finish("Done")
    await stage.turn("How?")
    assert (await kid.result(), texts(await own.state())) == ("Done", ["kid", "Done", "How?"])


async def test_the_files_of_a_message_to_a_child_show_in_the_parent_and_go_with_an_edit(
    site, run, stage, root
):
    await stage.spawn(root, "kid")
    kept, dropped = (File("a/b", letter * 100_000) for letter in (b"k", b"d"))
    await run.send("Look", to="kid", id="old", files=[kept, dropped])
    await run.send("Look again", replaces="old", id="new", files=[kept])
    assert (await run.message("new")).parts[1:] == (kept,)
    await eventually(
        lambda: len(site.query("SELECT key FROM records WHERE substr(key, 1, 5) = 'file/'")) == 4
    )


@pytest.mark.parametrize("how", ["edit", "regenerate"])
async def test_a_report_that_came_of_what_stays_is_answered_again(run, stage, root, how):
    _, scout = await stage.spawn(root, "scout", background=True)
    await run.send("weather?", id="weather")
    await (await stage.turn("weather?")).finish("Rain")
    await scout.finish("Cats purr")
    await stage.turn("Cats purr")
    await (run.send("weather?", replaces="weather") if how == "edit" else run.regenerate())
    await (await stage.turn("weather?")).finish("Sun")
    await stage.turn("Cats purr")
    assert texts(await run.state()) == ["root", "weather?", "Sun", "Cats purr"]


async def test_a_child_that_was_cut_while_it_held_a_report_wakes_nobody(client, run, stage, root):
    kid, task = await stage.spawn(root, "kid", background=True)
    await (await stage.spawn(task, "below", background=True))[1].finish("Stale")
    await until(own := client.run(kid.run_id), lambda state: state.pending)
    await own.stop()
    await run.regenerate()
    await run.send("@kid hi")
    for text in ("@kid hi", "Stale"):
        await (await stage.turn(text)).finish("Answer")
    assert not (await until(run, lambda state: not state.live_below)).pending


async def test_an_edit_ends_all_that_came_of_later_messages_to_a_child(client, run, stage, root):
    kid, task = await stage.spawn(root, "kid", background=True)
    await run.send("second", id="second")
    for text in ("@kid one", "@kid two"):
        await run.send(text)
    await task.finish()
    await stage.spawn(await stage.turn("@kid two"), "below", background=True)
    await run.send("other", replaces="second")
    state = await client.run(kid.run_id).state()
    assert (state.activity, state.live_below) == ("idle", 0)


async def test_what_an_edit_cuts_in_a_child_leaves_the_parent_too(run, stage, root):
    await stage.spawn(root, "kid")
    for text in ("one", "two"):
        await run.send(text, to="kid", id=text, mode="supersede")
    await run.send("uno", replaces="one")
    assert texts(await run.state()) == ["root", "uno"]
