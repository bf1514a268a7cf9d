"""The agent that answers each turn with one `run` of a pydantic-ai agent."""

from typing import Any

import pydantic_ai as ai
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, ReinjectSystemPrompt
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError
from pydantic_ai.messages import ModelResponse

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.frameworks import (
    PerTurn,
    call_cut_short,
    model_failed,
    per_turn_arguments,
    to_plain_json,
)
from runwire.adapters.pydantic_ai.event_relay import PydanticAiRelay
from runwire.adapters.pydantic_ai.messages import to_pydantic_ai
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import TurnFailed


def offer(
    worker: Worker,
    agent: AbstractAgent[Any, Any],
    *,
    name: str = "assistant",
    per_turn: PerTurn | None = None,
    **options: Any,
) -> None:
    """Offer a pydantic-ai agent. Each turn is one `agent.run`, whose history is the run's transcript.

    `per_turn` takes the `Turn` and gives more arguments for `agent.run`, such as `{"deps": ...}`. It may be
    async. `options` go to `worker.agent`.
    """
    if not isinstance(agent, AbstractAgent):
        raise TypeError(f"offer takes a pydantic-ai Agent, not {type(agent).__name__}")

    async def answer(turn: Turn) -> None:
        await _answer(turn, agent, await per_turn_arguments(turn, per_turn))

    worker.agent(answer, name=name, **options)


async def _answer(turn: Turn, agent: AbstractAgent[Any, Any], arguments: dict[str, Any]) -> None:
    """Run `agent` on the turn's history, with the extra `arguments`, and stream its events into the turn."""
    history, prompt = to_pydantic_ai(await turn.history())
    relay = PydanticAiRelay(turn)
    usage = ai.RunUsage()
    capabilities = [
        *arguments.pop("capabilities", ()),
        ReinjectSystemPrompt(),  # given a history, pydantic-ai assumes that the system prompt is in it
        _WholeCallsOnly(),
        HandleDeferredToolCalls(handler=relay.ask_approvals),
    ]
    try:
        result = await agent.run(
            prompt,
            message_history=history,
            capabilities=capabilities,
            event_stream_handler=relay.show,
            usage=usage,
            **arguments,
        )
    except ai.UsageLimitExceeded:
        raise TurnFailed("The agent reached its usage_limits. Send again to go on.") from None
    except (ModelAPIError, ai.UnexpectedModelBehavior, ai.FallbackExceptionGroup) as error:
        last = error.exceptions[-1] if isinstance(error, ExceptionGroup) else error
        raise model_failed(
            turn,
            last,
            is_connection_error=isinstance(last, ModelConnectionError),
            mid_answer=relay.mid_answer,
        ) from None
    finally:
        if usage.input_tokens or usage.output_tokens:
            await turn.add_usage(
                input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, model=relay.model_name
            )
    # An output that came through an output tool has not been streamed.
    if result.output is not None and not (result.response.text or result.response.files):
        await turn.write(as_text(to_plain_json(result.output)))


class _WholeCallsOnly(AbstractCapability[Any]):
    """A pydantic-ai capability that fails the turn if a response with tool calls was cut off."""

    async def after_model_request(
        self, ctx: ai.RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        if shortfall_of(response.finish_reason) and response.tool_calls:
            raise call_cut_short()
        return response
