"""A lead gives each topic to a sub-agent. They work at once, and one that fails costs only its own line.

python examples/research.py
"""

import asyncio

import runwire
from runwire_broker.testing import serve

worker = runwire.Worker()
LIBRARY = {"tides": "The Moon pulls the sea.", "seasons": "The Earth's axis is tilted."}


@worker.agent
async def researcher(turn: runwire.Turn):
    if turn.text not in LIBRARY:
        raise runwire.TurnFailed("no sources")
    await turn.add_usage(output_tokens=10)
    yield LIBRARY[turn.text]


@worker.agent
async def lead(turn: runwire.Turn):
    children = {topic: await turn.spawn("researcher", topic) for topic in turn.text.split()}
    for topic, child in children.items():
        try:
            yield f"{topic}: {await child.result()}\n"
        except runwire.TurnEnded as ended:
            yield f"{topic}: {ended.state}, {ended.error}\n"


async def main():
    async with serve(worker) as client:
        run = await client.create_run(agents=["lead"])
        sent = await run.send("tides dragons seasons")
        [report] = await sent.result()
        print(report.text, end="")
        state = await run.state()
        print(f"{len(state.children)} sub-agents used {state.usage.output_tokens} tokens")


if __name__ == "__main__":
    asyncio.run(main())
