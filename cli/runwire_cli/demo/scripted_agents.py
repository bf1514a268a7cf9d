"""The scripted agents and tools that the demo serves after its stories.

Between them they use all that a UI can show.
"""

import asyncio
import re
from typing import Literal

import runwire
from runwire_cli.demo import agent_texts

worker = runwire.Worker()


async def pause(seconds: float) -> None:
    """Sleep. Every agent waits through this function, so that a test can control their pace."""
    await asyncio.sleep(seconds)


async def say(
    turn: runwire.Turn, text: str, *, word_s: float = 0.04, kind: Literal["text", "reasoning"] = "text"
) -> None:
    """Stream `text` a word at a time, as a model would, and report one token of usage for each word."""
    words = re.findall(r"\s*\S+\s*", text)
    for word in words:
        await turn.write(word, kind=kind)
        await pause(word_s)
    await turn.add_usage(input_tokens=len(turn.text.split()), output_tokens=len(words), model="script")


@worker.agent
async def greeter(turn: runwire.Turn) -> None:
    """Repeats the message and then types slowly, so that a visitor can interrupt it."""
    await turn.write(f'You said "{turn.text}". ')
    await say(turn, agent_texts.GREETING, word_s=0.12)


@worker.agent
async def guide(turn: runwire.Turn) -> None:
    """Writes the welcome page, with a title, reasoning and Markdown."""
    await turn.set_title("Start here")
    await say(turn, "A first visit. A table of things to try will do more than a lecture.", kind="reasoning")
    await say(turn, agent_texts.WELCOME)


@worker.agent
async def narrator(turn: runwire.Turn) -> None:
    """Gives a long, slow answer about the send modes, and takes steering between paragraphs."""
    for number, paragraph in enumerate(agent_texts.MODES * 4, 1):
        await say(turn, f"**{number}.** {paragraph}\n\n", word_s=0.3)
        for message in await turn.take_steering():
            await say(turn, f'You steered me: "{message.text}". I go on.\n\n')


@worker.tool
async def read_file(path: str) -> str:
    """Pretend to read a file."""
    return f"{path}: version 2.4 starts faster and mends two faults."


@worker.tool
async def run_tests(call: runwire.Call) -> dict[str, int]:
    """Pretend to run the tests."""
    for done in range(0, 120, 10):
        await call.progress(f"{done} of 120 tests")
        await pause(0.5)
    return {"passed": 120, "failed": 0}


@worker.tool(approval=True)
async def deploy(target: str) -> str:
    """Pretend to deploy."""
    return f"Version 2.4 is on {target}."


@worker.agent
async def engineer(turn: runwire.Turn) -> None:
    """Makes a round of tool calls, asks a question, and then makes a call that needs approval."""
    await say(turn, "Three calls at once. One is to a tool that does not exist, and it gets a result too.")
    await turn.call_tools(
        [
            runwire.ToolCall("read_file", {"path": "CHANGES.md"}),
            runwire.ToolCall("run_tests", {}),
            runwire.ToolCall("read_minds", {"of": "the users"}),
        ]
    )
    await say(turn, "The tests pass.")
    target = await turn.ask("Where shall I deploy it?", choices=["staging", "production"])
    (result,) = await turn.call_tools([runwire.ToolCall("deploy", {"target": target})])
    await say(turn, "I have deployed nothing." if result.is_error else result.output)


@worker.agent
async def planner(turn: runwire.Turn) -> None:
    """Spawns two foreground sub-agents, and a background one whose report wakes it later."""
    if (await turn.history())[-1].role == "context":
        await say(turn, "The background sub-agent woke me with its answer: pack a coat.")
        return
    await say(turn, "Two scouts look now, each with a helper. A third watches the sky in the background.")
    await turn.spawn("forecaster", "Watch the weather", name="weather", background=True)
    scouts = [await turn.spawn("scout", city, name=city) for city in ("Lisbon", "Oslo")]
    for child in scouts:
        await say(turn, f"\n\n{await child.result()}")


@worker.agent
async def scout(turn: runwire.Turn) -> None:
    """A sub-agent of `planner`, which has a sub-agent of its own."""
    child = await turn.spawn("pricer", turn.text, name="fares")
    await say(turn, f"**{turn.text}** has rooms free. {await child.result()}", word_s=0.4)


@worker.agent
async def pricer(turn: runwire.Turn) -> None:
    """The slow sub-agent of `scout`."""
    await say(turn, f"The cheapest flight there costs {15 * len(turn.text)} euros.", word_s=1)


@worker.agent
async def forecaster(turn: runwire.Turn) -> None:
    """The background sub-agent of `planner`."""
    await say(turn, "Clouds gather in the west. " * 6 + "It will rain in both cities.", word_s=1)


@worker.agent
async def clerk(turn: runwire.Turn) -> None:
    """Measures the attached files, and answers with a file, data and a source."""
    sizes = {file.name or file.media_type: len(file.data or b"") for file in turn.files}
    if not sizes:
        await say(turn, "Attach a file, and I will measure it.")
        return
    await say(turn, "I measured what you sent. Here it is as a file, and as data, with a source.")
    report = "".join(f"{size} bytes: {name}\n" for name, size in sizes.items())
    await turn.add_part(runwire.File("text/plain", data=report.encode(), name="sizes.txt"))
    await turn.add_part(runwire.Data("sizes", sizes))
    await turn.add_part(runwire.Source("https://en.wikipedia.org/wiki/Byte", "Byte"))


@worker.agent
async def flaky(turn: runwire.Turn) -> None:
    """Fails in mid-answer every other time, so that a visitor can try a regenerate."""
    await say(turn, "The answer, after some thought, is ")
    if turn.generation % 2:
        raise runwire.TurnFailed("The model is overloaded, as it is every other time. Regenerate.")
    await say(turn, "**42**.")


async def _council_member(turn: runwire.Turn) -> None:
    await say(turn, agent_texts.OPINIONS[turn.agent], word_s=0.2)


for _name in agent_texts.OPINIONS:
    worker.agent(_council_member, name=_name)
