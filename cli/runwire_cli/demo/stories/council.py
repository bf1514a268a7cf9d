"""Three agents answer in order. The user sends again while the second speaks and the third waits."""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.stage import Stage, answers

OLD = {"optimist": "Yes, the tests pass.", "sceptic": "Never on a", "chair": "Friday is a tie."}
NEW = {"optimist": "Yes, even better.", "sceptic": "Monday I can accept.", "chair": "Agreed: Monday."}


async def play(stage: Stage) -> None:
    worker = runwire.Worker()

    async def member(turn: runwire.Turn) -> AsyncIterator[str]:
        superseded = "Friday" in turn.text
        async for word in stage.words((OLD if superseded else NEW)[turn.agent]):
            yield word
        if superseded and turn.agent == "sceptic":
            await asyncio.Event().wait()
        await stage.pause(0.5)

    for name in NEW:
        worker.agent(name=name)(member)
    await stage.serve(worker)
    run = await (await stage.connect()).create_run("council", agents=list(NEW), order="sequential")
    view = await stage.watch(run)

    await run.send("Ship on Friday?")
    await stage.tell("Three agents answer in order.")
    await view.until(lambda state: OLD["sceptic"] in answers(state))
    await stage.tell("One has finished, one is speaking, and one is still to come.")
    await stage.pause(1.2)

    sent = await run.send("No, on Monday?")
    await stage.tell("The user sends again, and the council starts over.")
    await sent.result()

    head = (await run.state()).position
    said = answers(await view.until(lambda state: state.position.seq >= head.seq))
    stage.check("The half answer is gone", OLD["sceptic"] not in said)
    stage.check("The old chair never spoke", OLD["chair"] not in said)
    stage.check("All three answered anew", said == [OLD["optimist"], *NEW.values()])
