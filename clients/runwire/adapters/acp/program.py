"""Starts an ACP program as a child process, with only the environment variables that it is meant to have."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from runwire.adapters.programs import environment_with
from runwire_protocol.limits import MIB

LONGEST_LINE_BYTES = 64 * MIB

READ_AFTER_EXIT_S = 0.25
"""How long a program's pipes stay open after it has exited, so that its last output can be read."""


class AcpProgram(NamedTuple):
    """How to start an ACP program: its command line, its working folder and its environment."""

    arguments: list[str]
    folder: Path
    extra_variables: frozenset[str]
    """The names of the worker's environment variables that the program gets besides the usual ones."""


async def spawn(program: AcpProgram) -> asyncio.subprocess.Process:
    """Start the program in a process group of its own, with pipes for its standard input and output."""
    program.folder.mkdir(0o700, parents=True, exist_ok=True)
    loop = asyncio.get_running_loop()
    transport, streams = await loop.subprocess_exec(
        lambda: _StreamsClosedAtExit(LONGEST_LINE_BYTES, loop),
        *program.arguments,
        stderr=None,
        cwd=program.folder,
        env=environment_with(program.extra_variables),
        start_new_session=True,  # so that whatever the program starts can be ended with it
    )
    return asyncio.subprocess.Process(transport, streams, loop)


class _StreamsClosedAtExit(asyncio.subprocess.SubprocessStreamProtocol):
    """Closes a child's pipes soon after it exits, even if a process that it started still holds them open."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._close_pipes = transport.close

    def process_exited(self) -> None:
        super().process_exited()
        asyncio.get_running_loop().call_later(READ_AFTER_EXIT_S, self._close_pipes)
