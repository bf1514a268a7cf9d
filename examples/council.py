"""Three agents answer one message in order, and each reads those before it. `@name` addresses one alone.

python examples/council.py
"""

import asyncio

import runwire
from runwire_broker.testing import serve

worker = runwire.Worker()


@worker.agent
async def optimist(turn: runwire.Turn):
    yield "Yes, the tests pass."


@worker.agent
async def sceptic(turn: runwire.Turn):
    yield "No, it is Friday."


@worker.agent
async def chair(turn: runwire.Turn):
    votes = [message.text for message in await turn.history() if message.role == "context"]
    yield f"{sum(vote.startswith('Yes') for vote in votes)} of {len(votes)} in favour."


async def main():
    async with serve(worker) as client:
        run = await client.create_run(
            agents=["optimist", "sceptic", "chair"], order="sequential", mentions=True
        )
        for text in ["Shall we ship?", "@sceptic Are you sure?"]:
            print(f"user: {text}")
            sent = await run.send(text)
            for message in await sent.result():
                print(f"{message.agent}: {message.text}")


if __name__ == "__main__":
    asyncio.run(main())
