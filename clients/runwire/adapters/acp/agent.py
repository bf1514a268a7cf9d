"""The agent that answers each turn with an ACP program, whose process is kept as the run's resource."""

import os
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from runwire.adapters.acp.conversation import AcpConversation
from runwire.adapters.acp.program import AcpProgram
from runwire.adapters.chat_folders import each_path, folder_of, real_folder, requested_folder
from runwire.adapters.fitting.fitter import MAX_CHARS, HistoryFitter
from runwire.adapters.programs import checked_variable_names, parse_command
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.config.state_folder import state_folder
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.state import RunInfo


def offer(
    worker: Worker,
    command: str | Sequence[str],
    *,
    cwd: str | os.PathLike[str] | None = None,
    allow_folders: Iterable[str | os.PathLike[str]] = (),
    env: Iterable[str] = (),
    max_chars: int | None = MAX_CHARS,
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer the program that `command` starts as an agent. `options` go to `worker.agent`.

    Each run has a process of its own, which stays warm between turns. It works in a folder of that run's,
    or in `cwd`, which all runs then share. With `allow_folders`, a chat may name its folder, as for
    `folder_of`. Of the worker's environment the program gets `PATH`, `HOME`, the variables for the locale,
    proxies and certificates, and those that `env` names. No shell reads `command`. Whenever the program's
    memory differs from the transcript, it gets a new ACP session and a recap of the last `max_chars`
    characters of the history, or of less if it refuses that. A failure of the program fails the turn, with a
    message that says what to do.
    """
    arguments = parse_command(command)
    variables = checked_variable_names(env)
    fitter = HistoryFitter(max_chars)
    shared_folder = None if cwd is None else _existing_folder(cwd)
    allowed_folders = [_existing_folder(path) for path in each_path(allow_folders)]

    def program_for(run: RunInfo) -> AcpProgram:
        if allowed_folders and requested_folder(run) is not None:
            return AcpProgram(arguments, folder_of(run, within=allowed_folders), variables)
        return AcpProgram(arguments, shared_folder or state_folder() / "acp" / run.key, variables)

    @asynccontextmanager
    async def keep_warm(run: RunInfo) -> AsyncIterator[AcpConversation]:
        conversation = AcpConversation(fitter, max_chars)
        try:
            with suppress(TurnFailed):  # a turn tries again, and can tell the user why it failed
                await conversation.ensure_process(program_for(run))
            yield conversation
        finally:
            await conversation.close()

    async def answer(turn: Turn) -> None:
        await turn.resource.answer(turn, program_for(turn.run_info))

    worker.agent(answer, name=name, resource=keep_warm, **options)


def _existing_folder(path: str | os.PathLike[str]) -> Path:
    """Return the real path of a folder that the operator named, or raise `invalid` if there is none."""
    folder = real_folder(path)
    if not folder:
        raise RunwireError("invalid", f"There is no folder {os.fspath(path)!r} for the agent to work in.")
    return folder
