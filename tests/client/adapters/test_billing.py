"""What the change log says of each model's tokens, against what the provider counted."""

import json
from collections import Counter

import pydantic_ai as ai
import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI
from pydantic_ai.capabilities import ProcessHistory

from runwire.adapters import langgraph, pydantic_ai
from tests.client.adapters.conversation import said
from tests.client.adapters.model_server import DONE, KEY, event
from tests.client.adapters.pydantic_ai.models import openai_model
from tests.support.changes import logged

TOKENS = {"gpt-4.1-mini": 10, "dear": 1000}
CHEAP, DEAR = TOKENS
CALL = {"index": 0, "id": "a", "type": "function"}
CALL["function"] = {"name": "expert", "arguments": json.dumps({"input": "Why?"})}


def respond(request):
    """Call a tool if there is one, and then answer. A stream has its tokens only if it asks for them."""
    tokens = TOKENS[request["model"]]
    usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
    calls = request.get("tools") and request["messages"][-1]["role"] != "tool"
    message = {"role": "assistant"} | ({"tool_calls": [CALL]} if calls else {"content": "Hi"})
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    head = {"id": "x", "created": 1, "model": request["model"]}
    if not request.get("stream"):
        return 200, head | {
            "object": "chat.completion",
            "choices": [end | {"message": message}],
            "usage": usage,
        }
    is_asked = request.get("stream_options", {}).get("include_usage")
    return [
        event(**head, choices=[end | {"delta": message}]),
        event(**head, choices=[end | {"delta": {}}], usage=usage if is_asked else None),
        DONE,
    ]


@pytest.fixture
def bill(model, worker, serve, client):
    model.play(respond)

    async def bill(conversations=1):
        await serve(worker)
        for _ in range(conversations):
            await said(await client.create_run(agents=["assistant"]))
        tokens = Counter()
        for change in await logged(client):
            if change.kind == "usage_added":
                tokens[change.model] += change.usage.input_tokens
        return tokens

    return bill


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("stream_usage", [None, False])
async def test_a_graph_is_billed_for_each_request_unless_it_declines(
    model, worker, bill, stream_usage, cache
):
    options = {"stream_usage": stream_usage, "cache": cache and InMemoryCache()}
    chat = ChatOpenAI(model=CHEAP, base_url=model.url, api_key=KEY, **options)
    langgraph.offer(worker, create_agent(chat, []))
    assert await bill(2) == ({} if stream_usage is False else {CHEAP: 10 if cache else 20})
    assert [chunk async for chunk in chat.astream("Outside a turn")]
    assert "stream_options" not in model.requests[-1]


async def test_other_models_than_a_pydantic_ai_agents_are_not_billed_as_its_own(model, worker, bill):
    delegate = ai.Agent(openai_model(model.url, DEAR))

    async def expert(ctx: ai.RunContext, input: str) -> str:
        return (await delegate.run(input, usage=ctx.usage)).output

    async def summarise(ctx: ai.RunContext, messages):
        await expert(ctx, "Sum up")
        return messages

    cheap = openai_model(model.url, CHEAP)
    pydantic_ai.offer(worker, ai.Agent(cheap, tools=[expert], capabilities=[ProcessHistory(summarise)]))
    assert await bill() == {CHEAP: 20, None: 3000}


@pytest.mark.parametrize("include_usage", [None, False])
async def test_openai_agents_are_billed_apart_from_their_tools(model, worker, bill, include_usage):
    agents = pytest.importorskip("agents")
    from openai import AsyncOpenAI

    from runwire.adapters import openai_agents

    agents.set_tracing_disabled(True)
    server = AsyncOpenAI(base_url=model.url, api_key=KEY)
    cheap, dear = (agents.OpenAIChatCompletionsModel(name, server) for name in TOKENS)
    expert = agents.Agent("Expert", model=dear).as_tool("expert", "Ask.")
    settings = agents.ModelSettings(include_usage=include_usage)
    openai_agents.offer(worker, agents.Agent("Helper", model=cheap, model_settings=settings, tools=[expert]))
    assert await bill() == {None: 1000} | ({} if include_usage is False else {CHEAP: 20})
