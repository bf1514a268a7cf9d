"""The user leaves a tab before its agent has started, a layout loses its binding, and they come back."""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.stage import Stage, answers

START, END = "Tides follow the Moon, whose gravi", "ty pulls the sea into two bulges."


async def play(stage: Stage) -> None:
    worker, came_back = runwire.Worker(), asyncio.Event()

    @worker.agent
    async def teacher(turn: runwire.Turn) -> AsyncIterator[str]:
        async for word in stage.words(START):
            yield word
        await came_back.wait()
        async for word in stage.words(END):
            yield word

    client = await stage.connect()
    run = await client.create_run("background-tab", agents=["teacher"])
    workspace = client.workspace("demo")
    tab = await workspace.open_tab("tides", run=run)

    async with tab.watch() as stage.view:
        await tab.send("Why are there tides?")
        before = await stage.view.until(lambda state: state and state.turns)
        await stage.tell("The agent has not started yet.")
    stage.view = None

    await stage.tell("The user switches to another tab.")
    await workspace.save_layout({tab.id: None})
    await stage.serve(worker)
    await stage.tell("A saved layout loses the tab's run.")
    async with (await stage.connect()).run(run.id).watch() as elsewhere:
        await elsewhere.until(lambda state: answers(state) == [START])

    view = stage.view = await stage.stack.enter_async_context(tab.watch())
    back = view.state
    await stage.tell("The user comes back in mid-word.")
    came_back.set()
    after = await view.until(lambda state: not state or state.activity == "idle")

    stage.check("Spinner never lost", before and back and before.activity == back.activity == "working")
    stage.check(
        "The clock ran on", before and back and before.turns[0].started_at == back.turns[0].started_at
    )
    stage.check("Text from its start", answers(back) == [START] and answers(after) == [START + END])
