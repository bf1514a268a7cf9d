"""One process serves all of a run's turns. It cannot be interrupted, yet no old line enters a new answer.

python examples/warm_process.py
"""

import asyncio
import contextlib
import sys
from asyncio.subprocess import PIPE

import runwire
from runwire_broker.testing import serve

# For each line that it reads, it slowly prints one word a line, and then an empty line.
PROGRAM = """
import sys, time
for number, request in enumerate(sys.stdin, 1):
    for word in [f"Request {number}:", *request.upper().split(), ""]:
        print(word, flush=True)
        time.sleep(0.1)
"""

worker = runwire.Worker()


@contextlib.asynccontextmanager
async def open_process(run: runwire.RunInfo):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", PROGRAM, stdin=PIPE, stdout=PIPE)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def read_word(process) -> str:
    """The answer's next word, or nothing at its end. A turn that fails has its resource closed."""
    if not (line := await process.stdout.readline()):
        raise runwire.TurnFailed("The process has ended. Send again to start a new one.")
    return line.decode().strip()


@worker.agent(resource=open_process)
async def shouter(turn: runwire.Turn):
    process = turn.resource
    process.stdin.write(" ".join(turn.text.split()).encode() + b"\n")
    word = True
    try:
        while word := await read_word(process):
            yield word + " "
    finally:
        while word:  # the turn was cut short: what the process still prints belongs to no one
            word = await read_word(process)


async def main():
    async with serve(worker) as client:
        run = await client.create_run(agents=["shouter"])
        await run.warm()
        async with run.watch() as view:
            await run.send("old words that go on and on and on")
            await view.until(lambda state: "OLD" in state.messages[-1].text)
        sent = await run.send("new words")
        [answer] = await sent.result()
        print(answer.text)


if __name__ == "__main__":
    asyncio.run(main())
