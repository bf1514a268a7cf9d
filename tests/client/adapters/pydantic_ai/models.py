"""Scripted models for a pydantic-ai agent."""

import openai
import pytest
from pydantic_ai.models.function import FunctionModel

from tests.client.adapters.model_server import CALLED, KEY, delta, fragment, says


def playing(*responses):
    """A model that streams each response in turn, and the list of the parts that it was last given."""
    responses, given = list(responses), []

    async def stream(messages, _):
        given[:] = [part for message in messages for part in message.parts]
        for item in responses.pop(0):
            yield item

    return FunctionModel(stream_function=stream), given


def openai_model(url, name="tiny", **options):
    if openai.__version__.startswith("2."):
        pytest.skip("needs openai 3, as pydantic-ai's own OpenAI model does")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=url, api_key=KEY), **options)
    model.client.max_retries = 0
    return model


def calls(*names, text="", arguments="{}"):
    """A response that calls some tools, with the ids that Kimi would give them."""
    fragments = [fragment(at, f"functions.{name}:{at}", name, arguments) for at, name in enumerate(names)]
    return [delta(content=text), *fragments, *CALLED]


def obedient(request):
    """Call the tools that the last message names after `use`, and answer anything else."""
    last = request["messages"][-1]
    if last["role"] == "user" and str(last["content"]).startswith("use "):
        return [
            delta(reasoning_content="Hm."),
            *calls(*last["content"].split()[1:], text="On it.", arguments="{ }"),
        ]
    return says(f"That makes {len(request['messages'])}.")
