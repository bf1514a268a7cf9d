"""An agent that is answered by a program that speaks the Agent Client Protocol, such as a coding agent."""

import asyncio
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from runwire.adapters.chat_folders import each_path, folder_of, named_folder, real_folder
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.config.extras import needs
from runwire.config.state_folder import state_folder
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.state import Message, RunInfo

with needs("acp"):
    from runwire.adapters.acp.pipes import Program
    from runwire.adapters.acp.process import Process
    from runwire.adapters.acp.prompts import Memory, to_prompt
    from runwire.adapters.acp.relay import Relay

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
    cwd: str | os.PathLike[str] | None = None,
    allow_folders: Iterable[str | os.PathLike[str]] = (),
    env: Iterable[str] = (),
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer the program that `command` starts as an agent. `options` go to `worker.agent`.

    Each run has a process of its own, which stays warm between turns. It works in a folder of that run's,
    or in `cwd`, which all runs then share. With `allow_folders`, a chat may name its folder, as for
    `folder_of`. Of the worker's environment it gets `PATH`, `HOME`, the locale's, proxy and certificate
    variables, and those that `env` names. No shell reads `command`. Whenever what the program remembers is
    not the transcript, it gets a new session and the history. What goes wrong with it fails the turn, with
    a message that says what to do.
    """
    arguments, variables = _arguments(command), _variables(env)
    shared = None if cwd is None else _folder(cwd)
    allowed = list(map(_folder, each_path(allow_folders)))

    def program_for(run: RunInfo) -> Program:
        if allowed and named_folder(run) is not None:
            return Program(arguments, folder_of(run, within=allowed), variables)
        return Program(arguments, shared or state_folder() / "acp" / run.key, variables)

    @asynccontextmanager
    async def keep_warm(run: RunInfo) -> AsyncIterator[_Conversation]:
        conversation = _Conversation()
        try:
            with suppress(TurnFailed):  # a turn tries again, and can tell the user why it failed
                await conversation.running(program_for(run))
            yield conversation
        finally:
            await conversation.close()

    async def answer(turn: Turn) -> None:
        await turn.resource.answer(turn, program_for(turn.run_info))

    worker.agent(answer, name=name, resource=keep_warm, **options)


def _folder(path: str | os.PathLike[str]) -> Path:
    if not (folder := real_folder(path)):
        raise RunwireError("invalid", f"There is no folder {os.fspath(path)!r} for the agent to work in.")
    return folder


def _arguments(command: str | Sequence[str]) -> list[str]:
    try:
        program, *rest = shlex.split(command) if isinstance(command, str) else command
    except ValueError:
        raise RunwireError("invalid", "The agent's command is empty, or has a quote that is open.") from None
    if not (path := shutil.which(program)):
        raise RunwireError(
            "invalid",
            f"There is no program {program!r}. Install it, give its whole path, or make it executable.",
        )
    return [os.path.abspath(path), *rest]


def _variables(env: Iterable[str]) -> frozenset[str]:
    names = frozenset([env] if isinstance(env, str) else env)
    if isinstance(env, Mapping) or any("=" in name for name in names):
        raise RunwireError("invalid", "`env` takes the names of variables. Set their values for the worker.")
    if unset := names - os.environ.keys():
        log.warning("variables_not_set", names=sorted(unset))
    return names


class _Conversation:
    """One run's process, and the session in it that has followed the transcript."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._memory: Memory | None = None
        self._ending: asyncio.Task[None] | None = None

    async def running(self, program: Program, allowed_tools: Collection[str] = ()) -> Process:
        """A process can neither move to another folder nor forget a grant, so then another takes over."""
        if self._ending:  # two prompts at once would work on the same files
            await asyncio.shield(self._ending)
        process = self._process
        if process and process.alive and process.program == program and process.grants <= {*allowed_tools}:
            return process
        await self.close()
        self._memory = None
        self._process = await Process.start(program)
        return self._process

    async def close(self) -> None:
        if self._process:
            await self._process.close()

    async def answer(self, turn: Turn, program: Program) -> None:
        process = await self.running(program, turn.allowed_tools)
        history = await turn.history()
        memory = await self._recall(process, history, turn.silent)
        prompt = to_prompt(*memory.divide(history), process.accepts)
        relay = Relay(turn, process.grants)
        reply = process.prompt(memory.session, prompt, relay)
        try:
            response = await relay.follow(reply)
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
