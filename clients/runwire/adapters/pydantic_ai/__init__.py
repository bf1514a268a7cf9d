"""A pydantic-ai `Agent` as a runwire agent."""

import asyncio
from collections.abc import AsyncIterable
from typing import Any

from runwire.adapters.formats.content import CUT_SHORT
from runwire.adapters.frameworks import PerTurn, ReportedCalls, arguments_for, call_cut_short, model_failed
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.config.extras import needs
from runwire_protocol.content.parts import File, Reasoning, Text, ToolCall
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import TurnFailed

with needs("pydantic-ai"):
    import pydantic_ai as ai
    from pydantic_ai import messages as m
    from pydantic_ai.agent import AbstractAgent
    from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, ReinjectSystemPrompt
    from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError
    from pydantic_core import to_jsonable_python

    from runwire.adapters.pydantic_ai.messages import signature, to_pydantic_ai

__all__ = ["offer"]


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
    async. `options` are those of `worker.agent`.
    """
    if not isinstance(agent, AbstractAgent):
        raise TypeError(f"offer takes a pydantic-ai Agent, not {type(agent).__name__}")

    async def answer(turn: Turn) -> None:
        arguments = await arguments_for(turn, per_turn)
        history, prompt = to_pydantic_ai(await turn.history())
        relay, usage = _Relay(turn), ai.RunUsage()
        # With a history, pydantic-ai takes the system prompt to be in it already.
        ours: list[Any] = [
            ReinjectSystemPrompt(),
            _WholeCallsOnly(),
            HandleDeferredToolCalls(handler=relay.resolve),
        ]
        capabilities = [*arguments.pop("capabilities", ()), *ours]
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
            connection = isinstance(last, ModelConnectionError)
            raise model_failed(turn, last, connection=connection, speaking=relay.speaking) from None
        finally:
            if usage.input_tokens or usage.output_tokens:
                await turn.add_usage(
                    input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, model=relay.model
                )
        if result.output is not None and not (result.response.text or result.response.files):
            await turn.write(as_text(_plain(result.output)))  # it came through an output tool

    worker.agent(answer, name=name, **options)


class _WholeCallsOnly(AbstractCapability[Any]):
    async def after_model_request(
        self, ctx: ai.RunContext[Any], *, request_context: Any, response: m.ModelResponse
    ) -> m.ModelResponse:
        if response.finish_reason in CUT_SHORT and response.tool_calls:
            raise call_cut_short()
        return response


class _Relay:
    """Shows the events of one `agent.run` in a turn."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._calls = turn, ReportedCalls(turn)
        self.model: str | None = None
        self.speaking = False

    async def show(self, context: ai.RunContext[Any], events: AsyncIterable[m.AgentStreamEvent]) -> None:
        self.model = context.model.model_name
        async for event in events:
            self.speaking = True
            await self._show(event)
        self.speaking = False

    async def _show(self, event: m.AgentStreamEvent) -> None:
        turn = self._turn
        match event:
            case (
                m.PartDeltaEvent(delta=m.TextPartDelta(content_delta=text))
                | m.PartStartEvent(part=m.TextPart(content=text))
            ) if text:
                await turn.write(text)
            case (
                m.PartDeltaEvent(delta=m.ThinkingPartDelta(content_delta=text))
                | m.PartStartEvent(part=m.ThinkingPart(content=text))
            ) if text:
                await turn.write(text, kind="reasoning")
            case m.PartEndEvent(part=m.TextPart() | m.ThinkingPart() as part) if signed := signature(part):
                kind = Text if isinstance(part, m.TextPart) else Reasoning
                await turn.add_part(kind("", provider_data=signed))
            case m.PartStartEvent(part=m.FilePart(content=file) as part):
                await turn.add_part(File(file.media_type, file.data, provider_data=signature(part)))
            case m.FunctionToolCallEvent(part=call) | m.PartEndEvent(part=m.NativeToolCallPart() as call):
                await self._report(call)
            case (
                m.FunctionToolResultEvent(part=result)
                | m.PartStartEvent(part=m.NativeToolReturnPart() as result)
            ):
                failed = getattr(result, "outcome", "retried") != "success"
                await self._calls.finish(result.tool_call_id, _plain(result.content), is_error=failed)

    async def _report(self, part: m.BaseToolCallPart) -> None:
        call = ToolCall(part.tool_name, part.args or {}, part.tool_call_id, provider_data=signature(part))
        await self._calls.report(call)

    async def resolve(
        self, _: ai.RunContext[Any], requests: ai.DeferredToolRequests
    ) -> ai.DeferredToolResults:
        if requests.calls:
            raise TurnFailed(
                f"The tool {requests.calls[0].tool_name} is deferred, and nothing here runs it. "
                "Give the agent a HandleDeferredToolCalls capability that does."
            )
        for part in requests.approvals:
            await self._report(part)
        ids = [part.tool_call_id for part in requests.approvals]
        answers = await asyncio.gather(*map(self._calls.approve, ids))
        return requests.build_results(approvals=dict(zip(ids, answers, strict=True)))


def _plain(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
