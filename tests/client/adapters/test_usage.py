"""A turn reports, once, the tokens that its provider has told of, also if it does not complete."""

import asyncio

import pydantic_ai as ai
import pytest
from langchain.agents import create_agent
from pydantic_ai.models.fallback import FallbackModel

import runwire
from runwire.adapters import langgraph, openai, pydantic_ai
from runwire.adapters.token_counts import TokenCounts, report_usage
from tests.client.adapters.conversation import said
from tests.client.adapters.langgraph.graphs import chat_openai
from tests.client.adapters.model_server import DONE, DROP, HOLD, KEY, delta, event, fragment, says
from tests.client.adapters.pydantic_ai.models import openai_model
from tests.support.stage import until


def counts(read, written):
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return event(choices=[], usage=usage)


CALL = [delta(role="assistant"), fragment(0, "a", "look", "{}"), delta("tool_calls"), counts(100, 10), DONE]
HALF = [delta(role="assistant"), counts(20, 1), counts(20, 2), delta(content="Half")]


async def look() -> str:
    """Look."""
    return "seen"


def offer_openai(worker, model, look=look):
    worker.tool(look)
    openai.offer(worker, model.url, model="tiny")


def offer_pydantic_ai(worker, model, look=look):
    settings = {"openai_continuous_usage_stats": True}
    pydantic_ai.offer(worker, ai.Agent(openai_model(model.url, settings=settings), tools=[look]))


def offer_langgraph(worker, model, look=look):
    langgraph.offer(worker, create_agent(chat_openai(model), [look]))


def offer_agents_sdk(worker, model, look=look):
    agents = pytest.importorskip("agents")
    from openai import AsyncOpenAI

    from runwire.adapters import openai_agents

    agents.set_tracing_disabled(True)
    chat = agents.OpenAIChatCompletionsModel("tiny", AsyncOpenAI(base_url=model.url, api_key=KEY))
    openai_agents.offer(worker, agents.Agent("Helper", model=chat, tools=[agents.function_tool(look)]))


async def reaches(run, usage):
    assert (await until(run, lambda state: state.usage.input_tokens >= usage.input_tokens)).usage == usage


@pytest.mark.parametrize("offer", [offer_openai, offer_pydantic_ai, offer_langgraph, offer_agents_sdk])
async def test_earlier_requests_and_running_counts_are_reported(offer, model, worker, serve, client):
    offer(worker, model)
    await serve(worker)
    stopped, superseded, failed = runs = [await client.create_run(agents=["assistant"]) for _ in range(3)]
    for run in (stopped, superseded):
        model.play(CALL, [*HALF, HOLD], [delta(role="assistant"), *says("New")])
        await run.send("Hi")
        await until(run, lambda state: state.messages[-1].text == "Half")
        await (run.stop() if run is stopped else said(run))
    model.play(CALL, [*HALF, DROP])
    with pytest.raises(runwire.TurnEnded):
        await said(failed)
    for run in runs:
        await reaches(run, runwire.Usage(120, 12))
    await worker.drain()
    assert [(await run.state()).usage for run in runs] == [runwire.Usage(120, 12)] * 3


@pytest.mark.parametrize("offer", [offer_openai, offer_pydantic_ai, offer_langgraph, offer_agents_sdk])
async def test_a_response_is_reported_though_its_tool_never_returns(offer, model, worker, serve, client):
    """A worker may be killed, or leave with a tool that it cannot cancel, and then reports nothing more."""

    async def look() -> str:
        """Look for ever."""
        await asyncio.Event().wait()

    offer(worker, model, look)
    await serve(worker)
    run = await client.create_run(agents=["assistant"])
    model.play(CALL)
    await run.send("Hi")
    await reaches(run, runwire.Usage(100, 10))


async def test_a_graph_counts_the_running_totals_of_a_whole_response_once(model, worker, serve, client):
    offer_langgraph(worker, model)
    await serve(worker)
    run = await client.create_run(agents=["assistant"])
    model.play([*HALF, delta("stop"), counts(20, 3), DONE])
    await said(run)
    assert (await run.state()).usage == runwire.Usage(20, 3)


async def test_responses_that_pydantic_ai_is_given_only_whole_count_when_they_break(
    model, worker, serve, client
):
    settings = {"openai_continuous_usage_stats": True}
    models = [openai_model(model.url, settings=settings) for _ in range(2)]
    pydantic_ai.offer(worker, ai.Agent(FallbackModel(*models)))
    await serve(worker)
    run = await client.create_run(agents=["assistant"])
    model.play([*HALF, DROP], [*HALF, DROP], HALF)
    with pytest.raises(runwire.TurnEnded):
        await said(run)
    assert (await run.state()).usage == runwire.Usage(60, 6)


async def test_a_stop_does_not_cancel_a_report_that_has_begun(worker, serve, client):
    @worker.agent
    async def assistant(turn):
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        await report_usage(turn, [("a", TokenCounts(1, 2)), ("b", TokenCounts(10, 20))])

    await serve(worker)
    run = await client.create_run(agents=["assistant"])
    await run.send("Hi")
    await reaches(run, runwire.Usage(11, 22))
