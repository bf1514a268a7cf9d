"""Versions in a child, whose parent shows what people have sent to it."""

from tests.support.puppet import texts


async def test_selecting_an_asides_earlier_version_in_the_child_shows_it_in_the_parent_again(
    client, run, stage
):
    await run.send("Start")
    child, _ = await stage.spawn(await stage.turn("Start"), "kid", background=True)
    kid = client.run(child.run_id)
    first = await kid.send("Aside", mode="supersede")
    await kid.send("Edited aside", replaces=first.id)
    assert texts(await run.state()) == ["Start", "Edited aside"]
    await kid.select_version(first.id)
    assert texts(await run.state()) == ["Start", "Aside"]
