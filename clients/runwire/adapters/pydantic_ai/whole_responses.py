"""Asks for whole responses where a stream will not do: after one has broken off, and if a model has none.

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
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel

from runwire.adapters.pydantic_ai.finishes import check_not_closed_early, models_in


def can_recover(ctx: ai.RunContext[Any]) -> bool:
    """Whether the agent has another model, or another try, for a request that fails."""
    recovering = (FallbackModel, ModelFallback, RetryOnModelErrors)
    return any(isinstance(each, recovering) for each in (ctx.model, *ctx.capabilities.values()))


def can_stream(model: Model) -> bool:
    return all(
        each.stream_function
        if isinstance(each, FunctionModel)
        else type(each).request_stream is not Model.request_stream
        for each in models_in(model)
    )


class WholeResponses(AbstractCapability[Any]):
    """A pydantic-ai capability with which a response's events come only when its stream has ended."""

    def get_wrapper_model(self, model: Model) -> Model:
        if not isinstance(model, FallbackModel):
            return WholeResponseModel(model)
        fallback = copy(model)
        fallback.models = [self.get_wrapper_model(each) for each in model.models]
        return fallback


class WholeResponseModel(WrapperModel):
    """Gives a model's whole response as a stream."""

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ai.ModelMessage],
        model_settings: ai.ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: ai.RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters = model_request_parameters
        stream = None
        try:
            if can_stream(self.wrapped):
                async with self.wrapped.request_stream(
                    messages, model_settings, parameters, run_context
                ) as stream:
                    async for _ in stream:
                        pass
                response = stream.get()
            else:
                response = await self.wrapped.request(messages, model_settings, parameters)
            check_not_closed_early(response, self.wrapped)
        except BaseException:
            if stream and run_context:  # pydantic-ai never sees this response
                run_context.usage.incr(stream.get().usage)
            raise
        yield CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)
