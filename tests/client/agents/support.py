"""What the tests of the worker library share."""

import asyncio

from tests.support.processes import WorkerProcess


def unruly(url, **env):
    """A worker process whose agents and tools block, hang and use up memory."""
    return WorkerProcess("tests.support.unruly_agents:worker", url, env=env)


async def send(client, agent, text="Go"):
    """Send `text` to `agent` in a new run."""
    return await (await client.create_run(agents=[agent])).send(text)


async def answer(sent):
    """Wait for the text of the last message that answers a send."""
    return (await sent.result())[-1].text


async def ask(run, text="Hello", **options):
    """Send `text`, and wait for the text of the answer."""
    return await answer(await run.send(text, **options))


async def forever():
    await asyncio.Event().wait()
