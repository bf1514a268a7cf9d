"""The worker of the crash tests. A message is the name of a folder, in which the test and agents signal."""

import asyncio
import os
from itertools import count
from pathlib import Path

import runwire

worker = runwire.Worker()


async def gate(folder):
    while not Path(folder, "go").exists():
        await asyncio.sleep(0.01)


@worker.agent
async def counter(turn):
    for number in count():
        yield f"{number} "
        if Path(turn.text, "go").exists():
            yield f"of {number + 1}"
            return
        await asyncio.sleep(0.005)


@worker.agent
async def stubborn(turn):
    """Signs what it writes, and goes on writing when it is cancelled."""
    await turn.write(f"<{os.getpid()}>")
    try:
        await gate(turn.text)
    finally:
        try:
            await turn.write(f"</{os.getpid()}>")
        finally:
            print("wrote its last")


@worker.tool
async def send_email(folder: str):
    with Path(folder, "emails").open("a") as emails:
        emails.write("sent\n")
    print("email sent")
    await gate(folder)


@worker.tool(approval=True)
async def pay(folder: str):
    with Path(folder, "payments").open("a") as payments:
        payments.write("paid\n")
    return "paid"


def caller_of(tool):
    async def agent(turn):
        (result,) = await turn.call_tools([runwire.ToolCall(tool, {"folder": turn.text})], key="only")
        yield "It failed." if result.is_error else "It worked."

    return agent


worker.agent(name="mailer")(caller_of("send_email"))
worker.agent(name="resumable-mailer", resumable=True)(caller_of("send_email"))
worker.agent(name="payer", resumable=True)(caller_of("pay"))


@worker.agent
async def parent(turn):
    child = await turn.spawn("child", turn.text)
    yield f"The child said: {await child.result()}"


@worker.agent
async def child(turn):
    yield "Hello"
    await gate(turn.text)
