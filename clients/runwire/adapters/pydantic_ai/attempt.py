"""One `agent.run`: its arguments, and what its result or its exception means for the turn."""

from typing import Any

import pydantic_ai as ai
from pydantic_ai import exceptions as errors
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import HandleDeferredToolCalls

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.fitting.refusals import RequestRefused
from runwire.adapters.frameworks import MODEL_FAILURES, model_failed
from runwire.adapters.pydantic_ai.event_relay import PydanticAiRelay
from runwire.adapters.pydantic_ai.finishes import finish_reason_of, is_cut_by_length
from runwire.adapters.pydantic_ai.held_round import HeldRound
from runwire.adapters.pydantic_ai.memory import HistoryMemory
from runwire.adapters.pydantic_ai.steps import Steps
from runwire.adapters.pydantic_ai.usage import TurnUsage
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File
from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import Message

_MODEL_ERRORS = (errors.ModelAPIError, ai.UnexpectedModelBehavior, ai.FallbackExceptionGroup)


class StreamBroke(TurnFailed):
    """A model failed in mid-answer, and the agent has a fallback or a retry. The text has been taken back."""


class Attempt:
    """Runs an agent once on a history, and streams what it does into the turn."""

    def __init__(
        self,
        turn: Turn,
        agent: AbstractAgent[Any, Any],
        transcript: list[Message],
        usage: TurnUsage,
        held: HeldRound | None,
    ) -> None:
        self._turn = turn
        self._agent = agent
        self._usage = usage
        self._memory = HistoryMemory(turn, held.added_to(transcript) if held else transcript)
        self._held_calls = held.take_stand_ins(self._memory.history) if held else {}
        self._relay = PydanticAiRelay(turn)
        self._steps = Steps(agent, self._relay, self._memory, usage)

    async def run(self, capabilities: Any = (), **arguments: Any) -> None:
        """Run the agent, with more arguments for `agent.run`."""
        if self._held_calls:
            arguments["deferred_tool_results"] = await self._relay.find_approvals(self._held_calls)
        approvals = HandleDeferredToolCalls(handler=self._ask_approvals)
        try:
            result = await self._agent.run(
                self._memory.prompt,
                message_history=self._memory.history,
                capabilities=[*capabilities, self._steps, approvals],
                event_stream_handler=self._relay.show,
                usage=self._usage.total,
                **arguments,
            )
        except Exception as error:
            if isinstance(error, errors.OutputTokenLimitExceeded) and is_cut_by_length(self._steps.response):
                await self._turn.cut_short()
            else:
                await self._fail(error)
        else:
            await self._finish(result)

    async def _ask_approvals(
        self, context: ai.RunContext[Any], requests: ai.DeferredToolRequests
    ) -> ai.DeferredToolResults:
        await self._usage.report()  # the worker may be gone before the answers come
        return await self._relay.ask_approvals(context, requests)

    async def _finish(self, result: ai.AgentRunResult[Any]) -> None:
        response, message = result.response, self._relay.message
        await self._relay.show_output(result.output, response)
        if is_cut_by_length(response):
            await self._turn.cut_short()
        if message.has_text or any(isinstance(part, File) for part in message.parts):
            await self._memory.save(result, self._relay.written)
        elif isinstance(result.output, str) and not response.tool_calls and not is_cut_by_length(response):
            raise MODEL_FAILURES.no_answer()

    async def _fail(self, error: Exception) -> None:
        """Raise what the user is to be told. A response that came and was not accepted is taken back."""
        response = self._steps.response
        if response and shortfall_of(finish_reason_of(response)) in (None, "length"):
            await self._relay.message.retract()
        if isinstance(error, ai.UsageLimitExceeded):
            raise TurnFailed("The agent reached its usage_limits. Send again to go on.") from None
        if isinstance(error, errors.ContentFilterError) and response and response.provider_url:
            MODEL_FAILURES.check_finish("content_filter")
        if isinstance(error, _MODEL_ERRORS) or (isinstance(error, RuntimeError) and self._steps.is_sending):
            raise await self._model_failed(error) from None
        raise error

    async def _model_failed(self, error: Exception) -> TurnFailed:
        relay, steps = self._relay, self._steps
        error = error.exceptions[-1] if isinstance(error, ExceptionGroup) else error
        is_connection_error = isinstance(error, errors.ModelConnectionError)
        failure = model_failed(
            self._turn, error, is_connection_error=is_connection_error, mid_answer=relay.mid_answer
        )
        if relay.mid_answer and steps.is_sending and steps.can_recover and not relay.calls.open:
            await relay.message.retract()
            return StreamBroke(failure.message)
        if isinstance(error, errors.ContentFilterError) and steps.response and not steps.response.parts:
            failure = MODEL_FAILURES.refused(400, "")  # pydantic-ai makes a response of Azure's refusal
        elif not steps.is_asking_model:  # it may be the model of a tool or a validator
            return TurnFailed(failure.message)
        elif not isinstance(error, _MODEL_ERRORS):  # so a model class refuses a kind of file
            failure = RequestRefused(failure.message, "file")
        if isinstance(failure, RequestRefused):
            failure.may_repeat = not (relay.mid_answer or relay.calls.open or relay.message.parts)
        return failure
