"""The story of a re-send into a run with several agents, which must all start over.

Three agents answer in order. The user sends again while the second speaks and the third waits.
"""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.story import StoryPlayer, answers

OLD = {"optimist": "Yes, the tests pass.", "sceptic": "Never on a", "chair": "Friday is a tie."}
NEW = {"optimist": "Yes, even better.", "sceptic": "Monday I can accept.", "chair": "Agreed: Monday."}


async def play(player: StoryPlayer) -> None:
    worker = runwire.Worker()

    async def member(turn: runwire.Turn) -> AsyncIterator[str]:
        superseded = "Friday" in turn.text
        async for word in player.words((OLD if superseded else NEW)[turn.agent]):
            yield word
        if superseded and turn.agent == "sceptic":
            await asyncio.Event().wait()
        await player.pause(0.5)

    for name in NEW:
        worker.agent(name=name)(member)
    await player.serve(worker)
    run = await (await player.connect()).create_run("council", agents=list(NEW), order="sequential")
    view = await player.watch(run)

    await run.send("Ship on Friday?")
    await player.narrate("Three agents answer in order.")
    await view.until(lambda state: OLD["sceptic"] in answers(state))
    await player.narrate("One has finished, one is speaking, and one is still to come.")
    await player.pause(1.2)

    sent = await run.send("No, on Monday?")
    await player.narrate("The user sends again, and the council starts over.")
    await sent.result()

    head = (await run.state()).position
    said = answers(await view.until(lambda state: state.position.seq >= head.seq))
    player.check("The half answer is gone", OLD["sceptic"] not in said)
    player.check("The old chair never spoke", OLD["chair"] not in said)
    player.check("All three answered anew", said == [OLD["optimist"], *NEW.values()])
