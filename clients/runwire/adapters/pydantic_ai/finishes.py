"""Tells a model's whole response from one that a closed stream, a limit, a filter or a failure has cut."""

from collections.abc import Iterator

from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from runwire.adapters.finish_reasons import shortfall_of


def finish_reason_of(response: ModelResponse) -> str | None:
    """The finish reason, or the provider's own word where only that says that the response is incomplete."""
    word = _providers_word(response)
    return word if shortfall_of(word) and not shortfall_of(response.finish_reason) else response.finish_reason


def is_cut_by_length(response: ModelResponse | None) -> bool:
    return response is not None and shortfall_of(finish_reason_of(response)) == "length"


def check_not_closed_early(response: ModelResponse, model: Model) -> None:
    """Raise as for a dropped connection if a stream ended before the finish reason that its provider sends.

    pydantic-ai takes such a response for a whole one.
    """
    if response.state == "incomplete" or _lacks_finish_reason(response, model):
        raise ModelConnectionError(model.model_name, "The stream ended without a finish reason.")


def _lacks_finish_reason(response: ModelResponse, model: Model) -> bool:
    if _providers_word(response) or response.state == "suspended" or not response.provider_url:
        return False
    possible = [each for each in models_in(model) if each.system == response.provider_name]
    return bool(possible) and all(
        _always_gets_a_reason(each) and response.finish_reason == _reason_if_none_came(each)
        for each in possible
    )


def _always_gets_a_reason(model: Model) -> bool:
    """A model of the user's own need give no finish reason, and Snowflake's server sends none."""
    is_built_in = type(model).request_stream.__module__.startswith("pydantic_ai.")
    by_default = is_built_in and model.system != "snowflake"
    return bool(model.profile.get("openai_chat_streaming_requires_finish_reason", by_default))


def _reason_if_none_came(model: Model) -> str | None:
    """pydantic-ai makes up a reason for chat completions. Importing their class would need `openai`."""
    return "stop" if any(kind.__name__ == "OpenAIChatModel" for kind in type(model).__mro__) else None


def _providers_word(response: ModelResponse) -> str | None:
    return (response.provider_details or {}).get("finish_reason")


def models_in(model: Model) -> Iterator[Model]:
    """The models that answer for a model, which may wrap one or fall back on several."""
    if isinstance(model, WrapperModel):
        yield from models_in(model.wrapped)
    elif isinstance(model, FallbackModel):
        for each in model.models:
            yield from models_in(each)
    else:
        yield model
