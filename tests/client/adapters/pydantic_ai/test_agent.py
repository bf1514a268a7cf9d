"""A pydantic-ai agent as a runwire agent."""

import asyncio

import openai
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, CallDeferred, ModelRetry, UsageLimits
from pydantic_ai.capabilities import ProcessEventStream
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

import runwire
from runwire.adapters.pydantic_ai import offer
from tests.client.adapters.conversation import answering, failure, results, said
from tests.client.adapters.model_server import DONE, DROP, HOLD, ModelServer, delta, event, fragment, says
from tests.support.sample_files import PNG
from tests.support.stage import until

KEY = "sk-very-secret"


@pytest.fixture
def start(worker, serve, client):
    async def start(agent, **options):
        offer(worker, agent, **options)
        await serve(worker)
        return await client.create_run(agents=["assistant"])

    return start


def playing(*responses):
    """A model that streams each response in turn, and the list of the parts that it was last given."""
    responses, given = list(responses), []

    async def stream(messages, _):
        given[:] = [part for message in messages for part in message.parts]
        for item in responses.pop(0):
            yield item

    return FunctionModel(stream_function=stream), given


async def test_reasoning_is_shown_and_comes_back_with_its_signature(start):
    thinking = [
        {0: DeltaThinkingPart(content="Hm")},
        {0: DeltaThinkingPart(content="m.")},
        {0: DeltaThinkingPart(signature="s")},
    ]
    model, given = playing([*thinking, "Yes."], ["No."])
    run = await start(Agent(model))
    (answer,) = await (await run.send("Hi")).result()
    assert answer.parts == (runwire.Reasoning("Hmm."), runwire.Text("Yes."))
    await said(run)
    assert (given[1].content, given[1].signature, given[1].provider_name) == ("Hmm.", "s", "function")


async def test_the_system_prompt_deps_and_the_agents_own_handler_hold_in_every_turn(start):
    (model, given), heard = playing(["One."], ["Two."]), []

    async def listen(_, events):
        heard.extend([e.part.content async for e in events if e.event_kind == "part_end"])

    async def per_turn(turn):
        return {"deps": turn.author}

    agent = Agent(model, capabilities=[ProcessEventStream(listen)])
    agent.system_prompt(lambda context: f"Help {context.deps} with {context.prompt}.")
    run = await start(agent, per_turn=per_turn)
    await said(run, "a", author="ann")
    await said(run, "b", author="bo")
    assert [part.content for part in given] == ["Help bo with b.", "a", "One.", "b"]
    assert heard == ["One.", "Two."]


async def test_files_reach_the_model_and_a_link_is_only_named(start):
    model, given = playing(["Seen."])
    files = [runwire.File("image/png", PNG), runwire.File("image/png", url="https://files.test/a.png")]
    await said(await start(Agent(model)), "Look", files=files)
    text, image, link = given[0].content
    assert (text, image.data, image.media_type) == ("Look", PNG, "image/png")
    assert link.startswith("[A file that is not shown")


async def test_structured_output_is_the_answer_as_json(start):
    class City(BaseModel):
        name: str

    run = await start(Agent("test", output_type=City))
    assert await said(run) == '{"name":"a"}'
    assert await results(run) == []


async def test_calls_of_one_response_are_approved_apart_and_a_retry_is_an_error_result(start):
    calls = [
        DeltaToolCall("rm", '{"path": "a"}'),
        DeltaToolCall("rm", '{"path": "b"}'),
        DeltaToolCall("ls", ""),
    ]
    (model, given), removed = playing([dict(enumerate(calls))], ["Done."], ["Again."]), []
    agent = Agent(model)

    @agent.tool_plain(requires_approval=True)
    def rm(path: str):
        removed.append(path)

    @agent.tool_plain
    def ls():
        raise ModelRetry("No such folder.")

    run = await start(agent)
    await answering(run, "Tidy", False, True)
    assert removed == ["b"]
    assert ("ls", "No such folder.", True) in await results(run)
    await said(run)
    returns = [part.outcome for part in given if part.part_kind == "tool-return"]
    assert sorted(returns) == ["failed", "failed", "success"]


async def test_a_deferred_tool_and_a_usage_limit_fail_the_turn_with_a_reason(start):
    def later():
        raise CallDeferred

    def per_turn(turn):
        return {"usage_limits": UsageLimits(request_limit=int(turn.text))}

    run = await start(Agent("test", tools=[later]), per_turn=per_turn)
    assert "The tool later is deferred" in await failure(run, "5")
    assert "usage_limits" in await failure(run, "0")


def openai_model(url, **options):
    if openai.__version__.startswith("2."):
        pytest.skip("needs openai 3, as pydantic-ai's own OpenAI model does")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIChatModel("tiny", provider=OpenAIProvider(base_url=url, api_key=KEY), **options)


@pytest.fixture
async def remote(start):
    model = ModelServer()
    async with await asyncio.start_server(model.handle, "127.0.0.1", 0) as model.server:
        url = f"http://127.0.0.1:{model.server.sockets[0].getsockname()[1]}/v1"
        chat = openai_model(url, profile={"openai_chat_streaming_requires_finish_reason": True})
        chat.client.max_retries = 0
        yield model, await start(Agent(chat))


async def test_a_bad_upstream_fails_the_turn_with_a_reason_and_the_next_send_works(remote):
    model, run = remote
    half = delta(content="Half")
    for response, reason in [
        ((401, f"Bad key {KEY}"), "answered 401"),
        ((429, f"Slow down, {KEY}"), "answered 429"),
        ([half, DROP], "cut the answer off"),
        ([half], "cut the answer off"),
        ([half, b"data: {nope\n\n"], "worker's log"),
        ([half, event(error={"message": KEY})], "worker's log"),
    ]:
        model.play(response, says("Fine."))
        error = await failure(run)
        assert reason in error
        assert KEY not in error
        last = (await run.state()).messages[-1]
        assert (last.text, last.status) == (("Half", "partial") if half in response else ("Hi", "complete"))
        assert await said(run) == "Fine."
    model.server.close()
    assert "does not answer" in await failure(run)


async def test_a_resend_hangs_up_on_the_model_and_usage_is_counted(remote):
    model, run = remote
    usage = event(choices=[], usage={"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9})
    model.play([delta(content="Old"), HOLD], [delta(content="New"), delta("stop"), usage, DONE])
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "Old")
    assert await said(run) == "New"
    await model.hung_up.wait()
    usage = (await run.state()).usage
    assert (usage.input_tokens, usage.output_tokens) == (7, 2)


async def test_a_call_that_the_token_limit_cut_is_not_run(start, model):
    agent, paid = Agent(openai_model(model.url)), []

    @agent.tool_plain
    def pay(amount: int = 1000) -> None:
        paid.append(amount)

    model.play([fragment(0, "a", "pay", ""), delta("length"), DONE], says("Paid."))
    assert "was not run" in await failure(await start(agent))
    assert paid == []
