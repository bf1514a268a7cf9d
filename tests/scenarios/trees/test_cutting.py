"""An edit cuts everything that came of what it cuts, and nothing else."""

import pytest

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


async def test_an_edited_message_to_a_child_goes_to_that_child(client, run, stage, root):
    kid, _ = await stage.spawn(root, "kid", background=True)
    await run.send("Hwo?", to="kid", id="typo")
    await run.send("later")
    for _ in range(2):
        assert (await run.send("How?", replaces="typo", id="fixed")).run_id == kid.run_id
    assert [(m.text, m.to) for m in (await run.state()).messages] == [("root", None), ("How?", "kid")]
    assert [entry.text for entry in (await client.run(kid.run_id).state()).pending] == ["How?"]
    await run.regenerate()
    await stage.turn("root")
