"""A round has a call to a tool that does not exist, and the broadcasts that end it are all lost."""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.stage import Stage, answers

ANSWER = "Sunny, and the train is at 9:10."


async def play(stage: Stage) -> None:
    worker, train_found = runwire.Worker(), asyncio.Event()
    lost: list[runwire.Step] = []

    @worker.tool
    async def weather() -> str:
        return "sunny"

    @worker.tool
    async def trains() -> str:
        await train_found.wait()
        return "9:10"

    @worker.agent
    async def clerk(turn: runwire.Turn) -> AsyncIterator[str]:
        await turn.call_tools([runwire.ToolCall(name, {}) for name in ("weather", "teleport", "trains")])
        async for word in stage.words(ANSWER):
            yield word

    def lose(step: runwire.Step) -> bool:
        """The first step leaves a gap to see. The last ones leave none."""
        if dropped := not lost or train_found.is_set():
            lost.append(step)
        return dropped

    await stage.serve(worker)
    run = await (await stage.connect()).create_run("pending-row", agents=["clerk"])
    view = await stage.watch(run)
    stage.network.lose(run, lose)

    sent = await run.send("Can I go today?")
    await stage.tell("Three calls. No tool is named teleport.")
    await view.until(lambda state: len(state.pending) == 2)
    await stage.tell("Two results wait for the third.")

    train_found.set()
    await stage.tell("From now on, every broadcast is dropped.")
    await sent.result()
    truth = await run.state()
    state = await view.until(lambda state: state.position.seq >= truth.position.seq)
    await stage.tell(f"{len(lost)} broadcasts dropped. The view caught up.")

    failed = [
        p.name for m in state.messages for p in m.parts if isinstance(p, runwire.ToolResult) and p.is_error
    ]
    stage.check("No row is left", not state.pending and not state.calls)
    stage.check("Bad call answered", failed == ["teleport"])
    stage.check(
        "Lost ending found",
        truth.position.seq in [step.seq for step in lost] and state == truth and ANSWER in answers(state),
    )
