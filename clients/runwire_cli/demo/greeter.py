"""The scripted agent that stays when the stories are over, and the commands that reach it."""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator

import runwire
from runwire.addresses import DEFAULT_URL

_SCRIPT = (
    "I am a script with no model, and I type slowly so that you can interfere. "
    "Send again while I type, and this answer gives way to the new one. "
    "Start a tail in another terminal, and it shows me from my first word."
)


async def greeter(turn: runwire.Turn) -> AsyncIterator[str]:
    yield f'You said "{turn.text}".'
    for word in _SCRIPT.split():
        await asyncio.sleep(0.12)
        yield f" {word}"


def invitation(url: str) -> str:
    """The commands name the program as it was started, since it may not be on the PATH."""
    where = [] if url == DEFAULT_URL else ["--url", url]
    commands = (["send", "hello", "Hi there", "--agent", "greeter"], ["tail", "hello"], ["ls"])
    lines = "".join(f"  {shlex.join([sys.argv[0], *command, *where])}\n" for command in commands)
    return (
        f"\nStill serving on {url}.\nIn another terminal, from this folder, try:\n\n{lines}\nCtrl-C ends it."
    )
