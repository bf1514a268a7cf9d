"""Gives one `agent.run` the history that the agent's last run left, and stores what this one leaves."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import pydantic_ai as ai
from pydantic_ai import messages as m
from pydantic_ai.agent import AbstractAgent

from runwire.adapters.pydantic_ai.messages import Prompt, to_pydantic_ai
from runwire.adapters.pydantic_ai.records import Exchange, to_record
from runwire.adapters.pydantic_ai.rewrites import rewritten, save_rewrite
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import Part
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log
from runwire_protocol.state import Message


class HistoryMemory:
    """The history of one run. `history` and `prompt` are the arguments for `agent.run`."""

    def __init__(self, turn: Turn, transcript: list[Message]) -> None:
        self._turn = turn
        self._transcript = transcript
        whole, prompt = to_pydantic_ai(transcript)
        self.history_has_prompt = prompt is None
        """Whether the history has the prompt already, as the turn goes on after a round of calls."""
        self.prompt = _last_prompt(whole) if prompt is None else prompt
        self.history = rewritten(whole, turn.checkpoint)
        self._has_first_message = bool(whole and self.history) and self.history[0] is whole[0]
        self._system_prompt: list[m.ModelRequestPart] = []
        self._made: dict[int, m.ModelMessage] = {}
        """The messages that the run has made, by their `id`. A processor may since have dropped some."""

    async def add_system_prompt(
        self, agent: AbstractAgent[Any, Any], ctx: ai.RunContext[Any], request: m.ModelRequest
    ) -> None:
        """Put the agent's system prompt in the first message, as pydantic-ai does only in a first `request`.

        It is made anew for each turn and not stored, because it may be made for the person who sent. The
        exception has a `context_id`: pydantic-ai adds each change of that to the history.
        """
        messages = ctx.messages
        if (
            self._has_first_message
            and isinstance(first := messages[0], m.ModelRequest)
            and not _opening(first)
        ):
            model: Any = ctx.model
            parts = await agent.system_prompt_parts(
                deps=ctx.deps, model=model, message_history=messages, prompt=ctx.prompt, usage=ctx.usage
            )
            messages[0] = replace(first, parts=[*parts, *first.parts])
        opening = _opening(messages[0] if messages else request)
        if not any(part.context_id for part in opening):
            self._system_prompt = [*opening]

    def note_latest(self, messages: list[m.ModelMessage], run_id: str | None) -> None:
        """Note the response that a history ends with, and this run's requests just before it."""
        start = len(messages) - isinstance(messages[-1], m.ModelResponse)
        while (
            start and isinstance(messages[start - 1], m.ModelRequest) and messages[start - 1].run_id == run_id
        ):
            start -= 1
        self._made |= {id(message): message for message in messages[start:]}

    async def save(self, result: ai.AgentRunResult[Any], written: list[Part]) -> None:
        """Store the turn's record, and any rewrite. Without them the next turn has the transcript alone."""
        asked = self._transcript[-1]
        has_begun_earlier = any(message.turn_id == self._turn.id for message in self._transcript)
        if self.history_has_prompt or asked.role == "assistant" or has_begun_earlier or self._turn.silent:
            return
        left = result.all_messages()
        self.note_latest(left, result.run_id)
        made = [kept for message in self._made.values() if (kept := self._to_keep(message)).parts]
        try:
            await self._turn.add_part(to_record(made, asked.id, Exchange(self.prompt, written)))
            await self._save_rewrite(made, m.repair_messages(left))
        except (RunwireError, ValueError) as error:
            if isinstance(error, RunwireError) and error.code not in ("invalid", "too_large"):
                raise
            log.warning("history_not_kept", run=self._turn.run_id, agent=self._turn.agent, exc_info=error)

    async def _save_rewrite(self, made: list[m.ModelMessage], left: list[m.ModelMessage]) -> None:
        earlier, _ = to_pydantic_ai(self._transcript)  # anew, since a processor may change messages in place
        whole = m.repair_messages([*earlier, *made])
        if self._to_keep(left[0]) == whole[0]:
            left[0] = whole[0]
        await save_rewrite(self._turn, whole, left)

    def _to_keep(self, message: m.ModelMessage) -> m.ModelMessage:
        """A message without the system prompt or a summary. A delete erases a summary in the checkpoint."""
        parts: Any = [
            part
            for part in message.parts
            if not isinstance(part, m.CompactionPart) and part not in self._system_prompt
        ]
        return replace(message, parts=parts)


def _last_prompt(history: list[m.ModelMessage]) -> Prompt:
    parts = (part for message in reversed(history) for part in reversed(message.parts))
    content = next((part.content for part in parts if isinstance(part, m.UserPromptPart)), "")
    return content if isinstance(content, str) else list(content)


def _opening(message: m.ModelMessage) -> list[m.SystemPromptPart]:
    parts: Any = takewhile(lambda part: isinstance(part, m.SystemPromptPart), message.parts)
    return list(parts)
