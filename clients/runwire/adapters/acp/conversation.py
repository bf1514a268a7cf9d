"""Keeps one run's ACP process, and keeps the program's memory in step with the run's transcript.

An ACP program remembers a conversation itself, in a *session*, and cannot be made to forget a part of it. But
a transcript can be edited, and a turn can be superseded. So a session is used again only if its last turn
completed and everything that it remembers is still in the history. Otherwise the turn gets a new session,
whose first prompt recaps the history.
"""

import asyncio
from collections.abc import Collection

from runwire.adapters.acp.process import AcpProcess
from runwire.adapters.acp.program import AcpProgram
from runwire.adapters.acp.prompt_relay import PromptRelay
from runwire.adapters.acp.prompts import to_prompt
from runwire.adapters.acp.session_memory import SessionMemory
from runwire.agents.turn import Turn
from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import Message

_FAILURE_BY_STOP_REASON = {
    "cancelled": "gave up its answer. Send again.",
    "max_turn_requests": "reached its limit of requests for one turn. Send again to go on.",
    "refusal": "refused to go on. Reword the message.",
}


class AcpConversation:
    """One run's ACP process, and the session in that process which has followed the run's transcript."""

    def __init__(self) -> None:
        self._process: AcpProcess | None = None
        self._memory: SessionMemory | None = None
        """The session of the last turn that completed, unless another turn has taken it since."""
        self._ending_session: asyncio.Task[None] | None = None

    async def ensure_process(self, program: AcpProgram, allowed_tools: Collection[str] = ()) -> AcpProcess:
        """Return the run's process, starting a new one if the present one cannot be used.

        A process is replaced if it has died, if the run's folder has changed, or if it was told always to
        allow a tool that is not in `allowed_tools`. ACP has no way to change a process's folder, or to take
        back an "always allow".
        """
        if self._ending_session:  # two prompts at once would work on the same files
            await asyncio.shield(self._ending_session)
        process = self._process
        if process and process.alive and process.program == program and process.grants <= set(allowed_tools):
            return process
        await self.close()
        self._memory = None
        self._process = await AcpProcess.start(program)
        return self._process

    async def close(self) -> None:
        if self._process:
            await self._process.close()

    async def answer(self, turn: Turn, program: AcpProgram) -> None:
        """Prompt the program with the messages that it has not seen, and stream its answer into the turn."""
        process = await self.ensure_process(program, turn.allowed_tools)
        history = await turn.history()
        memory = await self._take_session(process, history, turn.silent)
        past, to_answer = memory.split_unseen(history)
        prompt = to_prompt(past, to_answer, process.prompt_capabilities)
        relay = PromptRelay(turn, process.grants)
        reply = process.prompt(memory.session_id, prompt, relay)
        try:
            response = await relay.show_until(reply)
            if failure := _FAILURE_BY_STOP_REASON.get(response.stop_reason):
                raise TurnFailed(f"{process.name} {failure}")
            if not turn.silent:
                memory.record_turn(history, relay.text, relay.call_ids)
                self._memory = memory
        finally:
            if self._memory is not memory:
                self._ending_session = asyncio.create_task(process.end_session(memory.session_id, reply))

    async def _take_session(self, process: AcpProcess, history: list[Message], silent: bool) -> SessionMemory:
        """Take the last turn's session if it matches `history`, and otherwise open a new one.

        The turn gives the session back only if it completes. A silent turn is in no transcript, so it always
        gets a session of its own.
        """
        if self._memory and not silent:
            memory = self._memory
            self._memory = None
            if memory.matches(history):
                return memory
            await process.end_session(memory.session_id)
        return SessionMemory(await process.new_session())
