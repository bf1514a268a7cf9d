"""The user sends again in mid-answer, and the old task ignores its cancellation and writes."""

import asyncio
from contextlib import suppress

import runwire
from runwire_cli.demo.stage import Stage, answers

OLD = "Paris: start at the Louvre, then walk along the"
NEW = "Rome: see the Forum early, then lunch in Trastevere."


async def play(stage: Stage) -> None:
    worker, wrote_late = runwire.Worker(), asyncio.Event()

    @worker.agent
    async def planner(turn: runwire.Turn) -> None:
        superseded = "Paris" in turn.text
        async for word in stage.words(OLD if superseded else NEW):
            await turn.write(word)
        if superseded:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            with suppress(runwire.TurnEnded):
                await turn.write(" Seine.")
                await turn.set_title("Paris")  # unlike a delta, this waits for the broker's verdict
            wrote_late.set()

    await stage.serve(worker)
    run = await (await stage.connect()).create_run("stale-answer", agents=["planner"])
    view = await stage.watch(run)

    await run.send("A day in Paris?")
    await stage.tell("An agent is answering.")
    await view.until(lambda state: answers(state) == [OLD])

    await stage.tell("The user sends again.")
    sent = await run.send("No, Rome!")
    await wrote_late.wait()
    await stage.tell("The old task ignores its cancel, and writes on.")
    await sent.result()

    head = (await run.state()).position
    state = await view.until(lambda state: state.position.seq >= head.seq)
    stage.check("Only the new answer", answers(state) == [NEW])
    stage.check("Late writes refused", state.title != "Paris" and "Seine" not in "".join(answers(state)))
    stage.check("The run is idle", state.activity == "idle")
