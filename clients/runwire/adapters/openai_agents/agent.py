"""The agent that answers each turn with one streamed run of the SDK."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any, cast

import agents
import openai

from runwire.adapters.fitting.fitter import HistoryFitter
from runwire.adapters.fitting.refusals import OutOfTokens, RequestRefused
from runwire.adapters.frameworks import CHANGED, MODEL_FAILURES, PerTurn, model_failed, per_turn_arguments
from runwire.adapters.openai_agents import approvals, guardrails, sdk_patches
from runwire.adapters.openai_agents.history import to_input
from runwire.adapters.openai_agents.memory import AgentsMemory, agent_named
from runwire.adapters.openai_agents.run_arguments import for_run
from runwire.adapters.openai_agents.run_relay import RunRelay
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import Message


def offer(
    worker: Worker,
    agent: agents.Agent[Any],
    *,
    name: str = "assistant",
    per_turn: PerTurn | None = None,
    max_chars: int | None = None,
    **options: Any,
) -> None:
    """Offer an agent of the OpenAI Agents SDK. Each turn is one run, whose input is the run's transcript.

    `per_turn` takes the `Turn` and gives more arguments for `Runner.run_streamed`, such as
    `{"context": ...}`. It may be async. `max_chars` bounds the history. `options` go to `worker.agent`, and
    `resumable` is true unless they say otherwise.
    """
    if not isinstance(agent, agents.Agent):
        raise TypeError(f"offer takes an Agent of the OpenAI Agents SDK, not {type(agent).__name__}")
    fitter = HistoryFitter(max_chars)

    async def answer(turn: Turn) -> None:
        sdk_patches.apply_to_this_task()
        try:
            await fitter.ask(turn, _Answer(turn, agent, await per_turn_arguments(turn, per_turn)).give)
        except OutOfTokens:
            await turn.cut_short()

    worker.agent(answer, name=name, **{"resumable": True, **options})


class _Answer:
    """One attempt at a turn. It makes one run of the SDK for each history that the fitter tries."""

    def __init__(self, turn: Turn, first_agent: agents.Agent[Any], arguments: dict[str, Any]) -> None:
        self._turn = turn
        self._first_agent = first_agent
        self._arguments = arguments
        self._memory = AgentsMemory(turn)
        self._was_refused = False

    async def give(self, history: list[Message]) -> None:
        """Answer from `history`, or go on from where an earlier attempt waited for approvals."""
        if self._was_refused:
            await self._turn.retract()  # any reasoning that came before the failure
        history = guardrails.without_blocked(history, self._memory)
        pause = self._memory.pause
        agent = agent_named(pause.first_agent if pause else self._memory.speaker, self._first_agent)
        arguments = for_run(self._arguments, agent, is_mid_turn=not pause and self._has_made_calls(history))
        relay = RunRelay(self._turn, self._memory, arguments)
        pauses = approvals.Pauses(self._turn, self._memory, relay, agent, history)
        start = await pauses.resume(pause, arguments.get("context")) if pause else to_input(history)
        try:
            await self._run(agent, start, relay, pauses, history)
        except RequestRefused as refusal:
            self._was_refused = True
            refusal.may_repeat = not (relay.has_handed_off or relay.calls.open or relay.response.has_answered)
            raise

    async def _run(
        self,
        agent: agents.Agent[Any],
        start: Any,
        relay: RunRelay,
        pauses: approvals.Pauses,
        history: list[Message],
    ) -> None:
        while True:
            result = relay.start(agent, start)
            try:
                await _follow(result, relay)
            except Exception as error:
                return await self._end_early(error, result, relay, history)
            finally:
                await relay.usage.report(sdk_patches.take_unfinished_usage())
            if not result.interruptions:
                return await relay.end()
            start = await pauses.wait(result)

    def _has_made_calls(self, history: list[Message]) -> bool:
        return any(message.turn_id == self._turn.id and message.role == "tool" for message in history)

    async def _end_early(
        self, error: Exception, result: agents.RunResultStreaming, relay: RunRelay, history: list[Message]
    ) -> None:
        """Raise what a user is told of `error`, unless it only says that the token limit cut the answer."""
        if isinstance(error, agents.OutputGuardrailTripwireTriggered):
            await relay.withhold()
            raise TurnFailed(guardrails.ANSWER_BLOCKED) from None
        await relay.show_results()
        if isinstance(error, agents.InputGuardrailTripwireTriggered):
            await self._turn.retract()
            await guardrails.block_input(error, result, history, self._memory, self._turn.message_id)
            raise TurnFailed(guardrails.MESSAGE_BLOCKED) from None
        if not await relay.response.keep_if_cut_short():
            raise _explained(error, self._turn, relay, is_models=result.failure_stage == "model")


async def _follow(result: agents.RunResultStreaming, relay: RunRelay) -> None:
    """Show a run's events. The SDK runs in a task of its own, which must not outlive this."""
    async with aclosing(cast(AsyncGenerator[agents.StreamEvent, None], result.stream_events())) as events:
        try:
            async for event in events:
                if isinstance(event, agents.RawResponsesStreamEvent):
                    await relay.show(event.data)
                guardrails.raise_if_tripped(result)
        finally:
            if not result.is_complete:
                result.cancel()


def _explained(error: Exception, turn: Turn, relay: RunRelay, *, is_models: bool) -> Exception:
    """Return the error that a user is shown for an exception of the SDK, or else the exception."""
    failed = partial(model_failed, turn, error, mid_answer=relay.response.has_output)
    match error:
        case agents.MaxTurnsExceeded():
            return TurnFailed("The agent reached its max_turns. Send again to go on.")
        case agents.ToolInputGuardrailTripwireTriggered() | agents.ToolOutputGuardrailTripwireTriggered():
            return TurnFailed(guardrails.CALL_BLOCKED)
        case agents.ModelRefusalError():
            return TurnFailed("The model refused to answer. Reword the message.")
        case agents.UserError() if is_models:  # this model's API has no form for an item of the history
            return RequestRefused(str(failed(is_connection_error=False)), "content")
        case agents.ModelBehaviorError() if is_models and not relay.response.has_ended:
            return MODEL_FAILURES.cut_off()
        case agents.ModelBehaviorError() if not relay.response.has_ended and "not found" in str(error):
            return TurnFailed(CHANGED)  # no model has been asked, so a stored state named the tool
        case agents.ModelBehaviorError() if not is_models:  # as for an unknown tool: less would not help
            return TurnFailed(failed(is_connection_error=False).message)
    return failed(is_connection_error=isinstance(error, openai.APIConnectionError)) if is_models else error
