"""The story of a background tab, which must not look dead.

The user leaves a tab before its agent has started, a saved layout loses the tab's binding, and they come
back.
"""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.story import StoryPlayer, answers

START = "Tides follow the Moon, whose gravi"
END = "ty pulls the sea into two bulges."


async def play(player: StoryPlayer) -> None:
    worker = runwire.Worker()
    came_back = asyncio.Event()

    @worker.agent
    async def teacher(turn: runwire.Turn) -> AsyncIterator[str]:
        async for word in player.words(START):
            yield word
        await came_back.wait()
        async for word in player.words(END):
            yield word

    client = await player.connect()
    run = await client.create_run("background-tab", agents=["teacher"])
    workspace = client.workspace("demo")
    tab = await workspace.open_tab("tides", run=run)

    async with tab.watch() as player.view:
        await tab.send("Why are there tides?")
        before = await player.view.until(lambda state: state and state.turns)
        await player.narrate("The agent has not started yet.")
    player.view = None

    await player.narrate("The user switches to another tab.")
    await workspace.save_layout({tab.id: None})
    await player.serve(worker)
    await player.narrate("A saved layout loses the tab's run.")
    async with (await player.connect()).run(run.id).watch() as elsewhere:
        await elsewhere.until(lambda state: answers(state) == [START])

    view = player.view = await player.stack.enter_async_context(tab.watch())
    back = view.state
    await player.narrate("The user comes back in mid-word.")
    came_back.set()
    after = await view.until(lambda state: not state or state.activity == "idle")

    player.check("Spinner never lost", before and back and before.activity == back.activity == "working")
    player.check(
        "The clock ran on", before and back and before.turns[0].started_at == back.turns[0].started_at
    )
    player.check("Text from its start", answers(back) == [START] and answers(after) == [START + END])
