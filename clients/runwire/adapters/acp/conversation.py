"""Keeps one run's ACP process, and keeps the program's memory in step with the run's transcript.

An ACP program remembers a conversation itself, in a *session*, and cannot be made to forget a part of it. But
a transcript can be edited, and a turn can be superseded. So a session is used again only if its last turn
completed and everything that it remembers is still in the transcript. Otherwise, or if that session refuses
the prompt, the turn gets a new session, whose first prompt recaps as much history as the program takes.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

from runwire.adapters.acp.process import AcpProcess
from runwire.adapters.acp.program import AcpProgram
from runwire.adapters.acp.prompt_relay import PromptRelay
from runwire.adapters.acp.prompts import split_unanswered, to_prompt
from runwire.adapters.acp.session_memory import SessionMemory
from runwire.adapters.fitting.fitter import HistoryFitter
from runwire.adapters.fitting.refusals import OutOfTokens, RequestRefused
from runwire.agents.turn import Turn
from runwire_protocol.errors import RunwireError
from runwire_protocol.messages.bounds import HistoryBound, chars_of
from runwire_protocol.state import Message

_HARDLY_AN_ANSWER_CHARS = 100


class AcpConversation:
    """One run's ACP process, and the session in that process which has followed the run's transcript."""

    def __init__(self, fitter: HistoryFitter, max_chars: int | None) -> None:
        self._fitter = fitter
        self._bound = HistoryBound(max_chars=max_chars)
        self._process: AcpProcess | None = None
        self._memory: SessionMemory | None = None
        """The session of the last turn that completed, unless another turn has taken it since."""
        self._was_cut = False
        """Whether a token limit cut the last answer. After a second such, the session counts as full."""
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
        if self._ending_session:  # it may have tokens to report
            await asyncio.shield(self._ending_session)

    async def answer(self, turn: Turn, program: AcpProgram) -> None:
        """Prompt the program with the messages that it has not seen, and stream its answer into the turn."""
        try:
            if not await self._answer_in_last_session(turn, program):
                await self._fitter.ask(turn, partial(self._answer_in_new_session, turn, program))
        except OutOfTokens:
            await turn.cut_short()

    async def _answer_in_last_session(self, turn: Turn, program: AcpProgram) -> bool:
        """Answer in the last turn's session, or return False if that has to be done in a new one.

        The turn gives the session back only if it completes. A silent turn is in no transcript, so it always
        gets a session of its own.
        """
        process = await self.ensure_process(program, turn.allowed_tools)
        memory = self._memory
        if not memory or turn.silent:
            return False
        latest = await memory.latest_messages(turn)
        new = memory.to_answer(latest)
        self._memory = None
        if not new or not self._bound.allows(len(new), chars_of(new)):
            await process.end_session(memory.session_id)
            return False
        try:
            await self._prompt(turn, process, memory, to_prompt([], new, process.prompt_capabilities), latest)
        except RequestRefused as refusal:
            if refusal.may_repeat:
                return False
            raise
        return True

    async def _answer_in_new_session(self, turn: Turn, program: AcpProgram, history: list[Message]) -> None:
        await turn.retract()  # what a session wrote before it was refused
        process = await self.ensure_process(program, turn.allowed_tools)
        prompt = to_prompt(*split_unanswered(history), process.prompt_capabilities)
        await self._prompt(turn, process, SessionMemory(await process.new_session()), prompt, history)

    async def _prompt(
        self, turn: Turn, process: AcpProcess, memory: SessionMemory, prompt: list[Any], seen: list[Message]
    ) -> None:
        """Stream the answer to a prompt into the turn, and keep the session for the next turn or end it."""
        relay = PromptRelay(turn, process.grants, memory.usage)
        reply = process.prompt(memory.session_id, prompt, relay)
        try:
            response = await relay.show_until(reply)
            _check_answer(process, relay, response.stop_reason)
            is_cut = response.stop_reason == "max_tokens"
            if is_cut:
                await turn.cut_short()
            seems_full, self._was_cut = is_cut and self._was_cut, is_cut
            if seems_full and len(relay.text) < _HARDLY_AN_ANSWER_CHARS:
                raise OutOfTokens("length")  # so that the next recap is shorter
            if not (turn.silent or seems_full):
                await memory.record_turn(turn, seen, relay.text, relay.call_ids)
                self._memory = memory
        except RequestRefused as refusal:
            # A program that died at work may have run a tool that it never got to report.
            is_kept = isinstance(refusal, OutOfTokens) and relay.has_answered
            refusal.may_repeat = not (relay.has_called or is_kept) and (
                process.alive or not relay.has_written
            )
            raise
        finally:
            if self._memory is not memory:
                self._ending_session = asyncio.create_task(_end_session(turn, process, memory, reply))


async def _end_session(
    turn: Turn, process: AcpProcess, memory: SessionMemory, reply: asyncio.Task[Any]
) -> None:
    """End a session, and report the tokens of its last prompt, even if the turn is over by then."""
    await process.end_session(memory.session_id, reply)
    with suppress(RunwireError):  # the run is deleted, or the worker has left
        await memory.usage.report_all(turn)


def _check_answer(process: AcpProcess, relay: PromptRelay, stop_reason: str) -> None:
    """Raise `TurnFailed` unless a prompt ended with an answer, or with one that a token limit cut.

    Many programs end a prompt that their model refused as if all were well, and say nothing.
    """
    match stop_reason:
        case "cancelled":
            raise process.failure("gave up its answer. Send again.")
        case "max_turn_requests":
            raise process.failure("reached its limit of requests for one turn. Send again to go on.")
        case "refusal":
            raise process.refusal("refused to go on. Reword the message.")
        case "max_tokens" if not relay.has_answered:
            raise OutOfTokens("unknown" if relay.has_written else "length")
        case "end_turn" if not relay.has_answered:
            raise process.refusal("gave no answer. Send again, or look at the worker's log.")
