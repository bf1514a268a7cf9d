"""A pydantic-ai agent's answer that is cut, filtered, empty or failed never passes for a finished one."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from pydantic_ai import Agent
from pydantic_ai.capabilities import ModelFallback, RetryOnModelErrors
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import runwire
from tests.client.adapters.conversation import failure, said
from tests.client.adapters.model_server import DONE, DROP, HOLD, KEY, delta, event, fragment, says
from tests.client.adapters.pydantic_ai.models import calls, openai_model
from tests.support.stage import until

HALF = delta(content="Half")


@pytest.fixture
async def run(start, model):
    return await start(Agent(openai_model(model.url)))


async def last(run):
    message = (await run.state()).messages[-1]
    return message.text, message.status


async def test_a_bad_upstream_fails_the_turn_with_a_reason_and_the_next_send_works(model, run):
    for response, reason in [
        ((401, f"Bad key {KEY}"), "answered 401"),
        ((429, f"Slow down, {KEY}"), "answered 429"),
        ([HALF, DROP], "cut the answer off"),
        ([HALF], "cut the answer off"),
        ([HALF, b"data: {nope\n\n"], "worker's log"),
        ([HALF, event(error={"message": KEY})], "worker's log"),
        ([HALF, delta("error"), DONE], "failed in mid-answer"),
        ([HALF, delta("abort"), DONE], "failed in mid-answer"),
        ([HALF, delta("content_filter"), DONE], "filtered"),
        ([delta("content_filter"), DONE], "filtered"),
        ([delta("stop"), DONE], "worker's log"),
        (says(" "), "no answer"),
        ([DONE], "worker's log"),
    ]:
        model.play(response)
        error = await failure(run)
        assert reason in error
        assert KEY not in error
        assert await last(run) == ("Half", "partial") or HALF not in response
    model.play(says("Fine."))
    assert await said(run) == "Fine."


async def test_a_server_that_has_gone_fails_the_turn(start):
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0) as server:
        run = await start(Agent(openai_model(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")))
        assert "does not answer" in await failure(run)


def anthropic_half(url):
    message = {"id": "m", "model": "tiny", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}
    events = {
        "message_start": {"message": message},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": "Half"}},
    }
    model = AnthropicModel("tiny", provider=AnthropicProvider(base_url=url, api_key=KEY))
    return model, [
        f"event: {type}\n".encode() + event(type=type, **fields) for type, fields in events.items()
    ]


def responses_half(url):
    response = {"id": "r", "model": "tiny", "created_at": 1, "status": "in_progress", "output": []}
    text = {"item_id": "m", "output_index": 0, "content_index": 0, "delta": "Half"}
    model = OpenAIResponsesModel("tiny", provider=OpenAIProvider(base_url=url, api_key=KEY))
    return model, [
        event(type="response.created", response=response),
        event(type="response.output_text.delta", **text),
    ]


@pytest.mark.parametrize("half", [anthropic_half, responses_half])
async def test_other_providers_streams_that_close_early_fail_too(start, model, half):
    chat, stream = half(model.url)
    model.play(stream)
    run = await start(Agent(chat))
    assert "cut the answer off" in await failure(run)
    assert await last(run) == ("Half", "partial")


async def test_a_model_that_is_known_to_give_no_finish_reason_needs_none(start, model):
    class Own(OpenAIChatModel):
        @asynccontextmanager
        async def request_stream(self, *arguments):
            async with super().request_stream(*arguments) as stream:
                yield stream

    models = {
        "own": Own("tiny", provider=OpenAIProvider(base_url=model.url, api_key=KEY)),
        "profile": openai_model(model.url, profile={"openai_chat_streaming_requires_finish_reason": False}),
    }
    model.play([delta(content="Whole"), DONE])
    run = await start(Agent(), per_turn=lambda turn: {"model": models[turn.text]})
    assert [await said(run, name) for name in models] == ["Whole", "Whole"]


@pytest.mark.parametrize("recovery", ["FallbackModel", "ModelFallback", "RetryOnModelErrors"])
async def test_a_fallback_or_a_retry_replaces_a_stream_that_broke_off_and_runs_no_tool_again(
    start, model, recovery
):
    first, second, paid = openai_model(model.url), openai_model(model.url, "other"), []
    agent = {
        "FallbackModel": Agent(FallbackModel(first, second)),
        "ModelFallback": Agent(first, capabilities=[ModelFallback(second)]),
        "RetryOnModelErrors": Agent(first, capabilities=[RetryOnModelErrors(initial_delay=0.001)]),
    }[recovery]
    agent.tool_plain(name="pay")(lambda: paid.append(1) or "Paid")
    model.play(calls("pay"), [HALF, DROP], [HALF], says("Whole."))
    run = await start(agent)
    await said(run)
    assert [message.text for message in (await run.state()).messages] == ["Hi", "", "Paid", "Whole."]
    assert (paid, model.requests[-1]["messages"][-1]["content"]) == ([1], "Paid")


async def test_an_answer_that_the_token_limit_cut_is_partial_and_needs_some_text(model, run):
    model.play([HALF, delta("length"), DONE], [delta(reasoning_content="Hm"), delta("length"), DONE])
    await said(run)
    asked, answer = (await run.state()).messages
    assert (asked.ending.reason, answer.text, answer.status) == ("length", "Half", "partial")
    with pytest.raises(runwire.TurnEnded) as ended:
        await said(run)
    assert ended.value.reason == "length"


async def test_a_call_that_was_cut_is_not_run(start, model):
    agent, paid = Agent(openai_model(model.url)), []

    @agent.tool_plain
    def pay(amount: int = 1000) -> None:
        paid.append(amount)

    run = await start(agent)
    for ending, reason in [([delta("length"), DONE], "was not run"), ([], "cut the answer off")]:
        model.play([fragment(0, "a", "pay", ""), *ending], says("Paid."))
        assert reason in await failure(run)
    assert paid == []


async def test_a_resend_hangs_up_on_the_model_and_usage_is_counted_with_cached_tokens(model, run):
    tokens = {"prompt_tokens": 7, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    usage = event(choices=[], usage={**tokens, "total_tokens": 9})
    model.play([delta(content="Old"), HOLD], [delta(content="New"), delta("stop"), usage, DONE])
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "Old")
    assert await said(run) == "New"
    await model.hung_up.wait()
    usage = (await run.state()).usage
    assert (usage.input_tokens, usage.output_tokens) == (7, 2)
