"""Follows one `agent.run` from step to step, for what its events do not tell."""

from dataclasses import replace
from typing import Any

import pydantic_ai as ai
from pydantic_ai import messages as m
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model, ModelRequestContext

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.frameworks import MODEL_FAILURES, call_cut_short
from runwire.adapters.pydantic_ai.event_relay import PydanticAiRelay
from runwire.adapters.pydantic_ai.finishes import check_not_closed_early, finish_reason_of
from runwire.adapters.pydantic_ai.memory import HistoryMemory
from runwire.adapters.pydantic_ai.parts import to_parts
from runwire.adapters.pydantic_ai.usage import TurnUsage
from runwire.adapters.pydantic_ai.whole_responses import WholeResponseModel, can_recover, can_stream


class Steps(AbstractCapability[Any]):
    """A pydantic-ai capability that checks each response, and keeps the turn and the memory in step with it.

    It is the innermost, so it sees a response before the agent's own capabilities can change it.
    """

    def __init__(
        self, agent: AbstractAgent[Any, Any], relay: PydanticAiRelay, memory: HistoryMemory, usage: TurnUsage
    ) -> None:
        self._agent = agent
        self._relay = relay
        self._memory = memory
        self._usage = usage
        self._node: Any = None
        self._has_asked_model = False
        self._streamed: object = None
        """What the latest response showed as it came from the model, if that is known."""
        self.response: m.ModelResponse | None = None
        """The model's response to the latest request, once its stream has ended."""
        self.can_recover = False
        self.is_sending = False
        """Whether a request has been handed to the model, whose response has not ended."""

    @property
    def is_asking_model(self) -> bool:
        """Whether the run is at a request, from processing the history to judging the response."""
        return isinstance(self._node, ai.ModelRequestNode)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Model) -> Model | None:
        return None if can_stream(model) else WholeResponseModel(model)

    async def before_node_run(self, ctx: ai.RunContext[Any], *, node: Any) -> Any:
        last, self._node, self.is_sending = self._node, node, False
        await self._usage.report()  # the step may outlast the worker
        if isinstance(node, ai.UserPromptNode) and self._memory.history_has_prompt:
            return replace(node, user_prompt=None)  # it was given only for `RunContext.prompt`
        if isinstance(node, ai.CallToolsNode):
            await self._take(node.model_response)
        elif isinstance(node, ai.ModelRequestNode):
            if not self._has_asked_model:
                self._has_asked_model = True
                await self._memory.add_system_prompt(self._agent, ctx, node.request)
            if isinstance(last, ai.CallToolsNode):
                self._relay.message.accept()
            self._relay.expect_response()
            self._streamed = self.response = None
        return node

    async def after_node_run(self, ctx: ai.RunContext[Any], *, node: Any, result: Any) -> Any:
        if isinstance(node, ai.ModelRequestNode):
            self._memory.note_latest(ctx.messages, ctx.run_id)
        return result

    async def prepare_model_request(
        self, ctx: ai.RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await self._usage.report()  # a history processor may have asked another model
        self._usage.model_name = request_context.model.model_name
        self.can_recover, self.is_sending = can_recover(ctx), True
        self._streamed = self.response = None
        return request_context

    async def after_model_request(
        self, ctx: ai.RunContext[Any], *, request_context: ModelRequestContext, response: m.ModelResponse
    ) -> m.ModelResponse:
        check_not_closed_early(response, request_context.model)
        self.response, self._streamed, self.is_sending = response, _shown_of(response), False
        self._usage.model_name = response.model_name or self._usage.model_name
        return response

    async def _take(self, response: m.ModelResponse) -> None:
        """Show a response as the capabilities have left it, and fail the turn if it must not be acted on."""
        if self._streamed not in (None, _shown_of(response)):
            await self._relay.show_instead(list(response.parts))
        reason = finish_reason_of(response)
        if shortfall_of(reason) and response.tool_calls:
            raise call_cut_short()
        if response.text or response.files:  # without either, pydantic-ai raises or asks again
            MODEL_FAILURES.check_finish(reason)


def _shown_of(response: m.ModelResponse) -> object:
    return to_parts(response.parts), [call.tool_call_id for call in response.tool_calls]
