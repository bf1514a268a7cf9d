"""The story of a stale answer, which must not reach the run.

The user sends again in mid-answer, and the old turn ignores its cancellation and writes on.
"""

import asyncio
from contextlib import suppress

import runwire
from runwire_cli.demo.story import StoryPlayer, answers

OLD = "Paris: start at the Louvre, then walk along the"
NEW = "Rome: see the Forum early, then lunch in Trastevere."


async def play(player: StoryPlayer) -> None:
    worker = runwire.Worker()
    wrote_late = asyncio.Event()

    @worker.agent
    async def planner(turn: runwire.Turn) -> None:
        superseded = "Paris" in turn.text
        async for word in player.words(OLD if superseded else NEW):
            await turn.write(word)
        if superseded:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            with suppress(runwire.TurnEnded):
                await turn.write(" Seine.")
                await turn.set_title("Paris")  # unlike a delta, this waits for the broker's reply
            wrote_late.set()

    await player.serve(worker)
    run = await (await player.connect()).create_run("stale-answer", agents=["planner"])
    view = await player.watch(run)

    await run.send("A day in Paris?")
    await player.narrate("An agent is answering.")
    await view.until(lambda state: answers(state) == [OLD])

    await player.narrate("The user sends again.")
    sent = await run.send("No, Rome!")
    await wrote_late.wait()
    await player.narrate("The old task ignores its cancel, and writes on.")
    await sent.result()

    head = (await run.state()).position
    state = await view.until(lambda state: state.position.seq >= head.seq)
    player.check("Only the new answer", answers(state) == [NEW])
    player.check("Late writes refused", state.title != "Paris" and "Seine" not in "".join(answers(state)))
    player.check("The run is idle", state.activity == "idle")
