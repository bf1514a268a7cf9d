"""Lets an agent's fallbacks and retries act on a stream that breaks off.

pydantic-ai gives up on a request once some of its stream has been passed on, though a plain `agent.run` would
fall back or try again. So the adapter takes the broken answer back, and runs the agent again with each
response held back until it is whole.
"""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from copy import copy
from typing import Any

import pydantic_ai as ai
from pydantic_ai.capabilities import AbstractCapability, ModelFallback, RetryOnModelErrors
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from runwire.adapters.pydantic_ai.finishes import check_not_closed_early


def can_recover(ctx: ai.RunContext[Any]) -> bool:
    """Whether the agent has another model, or another try, for a request that fails."""
    recovering = (FallbackModel, ModelFallback, RetryOnModelErrors)
    return any(isinstance(each, recovering) for each in (ctx.model, *ctx.capabilities.values()))


class WholeResponses(AbstractCapability[Any]):
    """A pydantic-ai capability with which a response's events come only when its stream has ended."""

    def get_wrapper_model(self, model: Model) -> Model:
        if not isinstance(model, FallbackModel):
            return _WholeResponseModel(model)
        fallback = copy(model)
        fallback.models = [self.get_wrapper_model(each) for each in model.models]
        return fallback


class _WholeResponseModel(WrapperModel):
    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ai.ModelMessage],
        model_settings: ai.ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: ai.RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters = model_request_parameters
        async with self.wrapped.request_stream(messages, model_settings, parameters, run_context) as stream:
            async for _ in stream:
                pass
        response = stream.get()
        check_not_closed_early(response, self.wrapped)
        yield CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)
