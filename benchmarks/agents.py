"""The agents that the benchmarks serve with `runwire worker benchmarks.agents:worker`."""

import asyncio
from collections.abc import AsyncIterator

import runwire
from benchmarks import prose

worker = runwire.Worker()


@worker.tool
async def echo(text: str) -> str:
    return text


@worker.agent
async def brief(turn: runwire.Turn) -> AsyncIterator[str]:
    yield "Done."


@worker.agent
async def billed(turn: runwire.Turn) -> AsyncIterator[str]:
    yield "Done."
    await turn.add_usage(input_tokens=1, output_tokens=1, model="small")


@worker.agent
async def reader(turn: runwire.Turn) -> AsyncIterator[str]:
    """Given "Read", counts the messages of its history."""
    yield str(len(await turn.history())) if turn.text == "Read" else "Done."


@worker.agent
async def researcher(turn: runwire.Turn) -> AsyncIterator[str]:
    for _ in range(100):
        await asyncio.sleep(0)
        yield "word "
    (result,) = await turn.call_tools([runwire.ToolCall("echo", {"text": turn.text})])
    yield result.output


@worker.agent
async def endless(turn: runwire.Turn) -> AsyncIterator[str]:
    while True:
        yield "word "
        await asyncio.sleep(0.1)


@worker.agent
async def root(turn: runwire.Turn) -> AsyncIterator[str]:
    """Given "1000 researcher", spawns that many of that agent, and lists the last word of each answer."""
    count, agent = turn.text.split()
    children = await asyncio.gather(*(turn.spawn(agent, str(number)) for number in range(int(count))))
    answers = await asyncio.gather(*(child.result() for child in children))
    yield " ".join(answer.split()[-1] for answer in answers)


@worker.agent
async def asking(turn: runwire.Turn) -> AsyncIterator[str]:
    yield "One moment."
    yield await turn.ask("Go on?")


@worker.agent
async def counted(turn: runwire.Turn) -> AsyncIterator[str]:
    """Given "500 0.01", writes that many deltas of 100 characters, that many seconds apart."""
    count, pause_s = turn.text.split()
    for _ in range(int(count)):
        await asyncio.sleep(float(pause_s))
        yield "word " * 20


@worker.agent
async def recent(turn: runwire.Turn) -> AsyncIterator[str]:
    """Counts the messages of `history(last=50)`."""
    history = await turn.history(last=50)
    assert history[-1].id == turn.message_id
    yield str(len(history))


@worker.agent
async def wordy(turn: runwire.Turn) -> AsyncIterator[str]:
    yield prose.text(100)


@worker.agent
async def planner(turn: runwire.Turn) -> AsyncIterator[str | runwire.Data]:
    """Takes 50 steps, and given "3" updates a plan of 20 KB in the last 3. Its metadata can add to that."""
    for left in reversed(range(50)):
        if left < int(turn.text):
            yield runwire.Data("plan", {"left": left, "notes": prose.text(5000)[:20_000]}, id="plan")
        yield "word "
        if turn.metadata == "with rounds":
            await turn.call_tools([runwire.ToolCall("echo", {"text": "Hello"})], key=str(left))
        await asyncio.sleep(0.02)  # so that each update has a commit of its own
    if turn.metadata == "unfinished":
        await asyncio.Event().wait()
