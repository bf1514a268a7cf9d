"""The story of a pending row, which must not stay on screen.

A round has a call to a tool that does not exist, and the broadcasts that end the round are all lost.
"""

import asyncio
from collections.abc import AsyncIterator

import runwire
from runwire_cli.demo.story import StoryPlayer, answers

ANSWER = "Sunny, and the train is at 9:10."


async def play(player: StoryPlayer) -> None:
    worker = runwire.Worker()
    train_found = asyncio.Event()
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
        async for word in player.words(ANSWER):
            yield word

    def lose(step: runwire.Step) -> bool:
        """Return whether to drop a step. The first is dropped, and all of them once the train is found.

        The view notices the first loss as a gap in the numbers. Only its head check can find the others.
        """
        dropped = not lost or train_found.is_set()
        if dropped:
            lost.append(step)
        return dropped

    await player.serve(worker)
    run = await (await player.connect()).create_run("pending-row", agents=["clerk"])
    view = await player.watch(run)
    player.network.lose(run, lose)

    sent = await run.send("Can I go today?")
    await player.narrate("Three calls. No tool is named teleport.")
    await view.until(lambda state: len(state.pending) == 2)
    await player.narrate("Two results wait for the third.")

    train_found.set()
    await player.narrate("From now on, every broadcast is dropped.")
    await sent.result()
    truth = await run.state()
    state = await view.until(lambda state: state.position.seq >= truth.position.seq)
    await player.narrate(f"{len(lost)} broadcasts dropped. The view caught up.")

    parts = [part for message in state.messages for part in message.parts]
    failed = [part.name for part in parts if isinstance(part, runwire.ToolResult) and part.is_error]
    player.check("No row is left", not state.pending and not state.calls)
    player.check("Bad call answered", failed == ["teleport"])
    player.check(
        "Lost ending found",
        truth.position.seq in [step.seq for step in lost] and state == truth and ANSWER in answers(state),
    )
