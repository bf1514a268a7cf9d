"""An agent that is answered by a program that speaks the Agent Client Protocol, such as a coding agent."""

import asyncio
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.extras import needs
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.state import Message

with needs("acp"):
    from runwire.adapters.acp_process import Process
    from runwire.adapters.acp_prompts import Memory, to_prompt
    from runwire.adapters.acp_relay import Relay

__all__ = ["offer"]

_UNFINISHED = {
    "cancelled": "gave up its answer. Send again.",
    "max_turn_requests": "reached its limit of requests for one turn. Send again to go on.",
    "refusal": "refused to go on. Reword the message.",
}


def offer(
    worker: Worker,
    command: str | Sequence[str],
    *,
    cwd: str | os.PathLike[str] = ".",
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer the program that `command` starts as an agent. `options` go to `worker.agent`.

    Each run has a process of its own, which works in `cwd` and stays warm between turns. No shell reads
    `command`. Whenever what the program remembers is not the transcript, it gets a new session and the
    history. What goes wrong with it fails the turn, with a message that says what to do.
    """
    arguments, folder = _arguments(command), os.path.abspath(cwd)
    if not os.path.isdir(folder):
        raise RunwireError("invalid", f"There is no folder {folder!r} for the agent to work in.")

    @asynccontextmanager
    async def keep_warm(run_id: str) -> AsyncIterator[_Conversation]:
        conversation = _Conversation(arguments, folder)
        try:
            with suppress(TurnFailed):  # a turn tries again, and can tell the user why it failed
                await conversation.running()
            yield conversation
        finally:
            await conversation.close()

    async def answer(turn: Turn) -> None:
        await turn.resource.answer(turn)

    worker.agent(answer, name=name, resource=keep_warm, **options)


def _arguments(command: str | Sequence[str]) -> list[str]:
    try:
        program, *rest = shlex.split(command) if isinstance(command, str) else command
    except ValueError:
        raise RunwireError("invalid", "The agent's command is empty, or has a quote that is open.") from None
    if not (path := shutil.which(program)):
        raise RunwireError("invalid", f"There is no program {program!r}. Install it, or give its whole path.")
    return [os.path.abspath(path), *rest]


class _Conversation:
    """One run's process, and the session in it that has followed the transcript."""

    def __init__(self, arguments: list[str], folder: str) -> None:
        self._arguments, self._folder = arguments, folder
        self._process: Process | None = None
        self._memory: Memory | None = None
        self._ending: asyncio.Task[None] | None = None

    async def running(self) -> Process:
        if self._ending:  # two prompts at once would work on the same files
            await asyncio.shield(self._ending)
        if not (self._process and self._process.alive):
            await self.close()
            self._memory = None
            self._process = await Process.start(self._arguments, self._folder)
        return self._process

    async def close(self) -> None:
        if self._process:
            await self._process.close()

    async def answer(self, turn: Turn) -> None:
        process = await self.running()
        history = await turn.history()
        memory = await self._recall(process, history, turn.silent)
        prompt = to_prompt(*memory.divide(history), process.accepts)
        relay = Relay(turn)
        reply = process.prompt(memory.session, prompt, relay)
        try:
            response = await relay.follow(reply)
            if usage := response.usage:
                await turn.add_usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
            if advice := _UNFINISHED.get(response.stop_reason):
                raise TurnFailed(f"{process.name} {advice}")
            if not turn.silent:
                memory.learn(history, relay.text, relay.calls)
                self._memory = memory
        finally:
            if self._memory is not memory:
                self._ending = asyncio.create_task(process.end_session(memory.session, reply))

    async def _recall(self, process: Process, history: list[Message], silent: bool) -> Memory:
        """Take the session for this turn, which gives it back only if it completes.

        A silent turn is in no transcript, so it gets a session of its own.
        """
        if self._memory and not silent:
            memory, self._memory = self._memory, None
            if memory.matches(history):
                return memory
            await process.end_session(memory.session)
        return Memory(await process.new_session())
