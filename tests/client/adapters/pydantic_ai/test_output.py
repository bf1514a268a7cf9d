"""The transcript has a pydantic-ai agent's output, and nothing that the agent rejected or replaced."""

from dataclasses import replace

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ModelResponse, ModelRetry, TextOutput, TextPart, ToolReturn
from pydantic_ai.capabilities import Hooks, ModelFallback, ProcessEventStream
from pydantic_ai.models.function import DeltaToolCall

import runwire
from tests.client.adapters.conversation import failure, said
from tests.client.adapters.model_server import HOLD, fragment
from tests.client.adapters.pydantic_ai.models import openai_model, playing
from tests.support.sample_files import png
from tests.support.stage import until

SECRET = ["The secret ", "is 42"]


class City(BaseModel):
    name: str


async def texts(run):
    return [message.text for message in (await run.state()).messages if message.role == "assistant"]


def reject_three(text: str):
    if text == "3":
        raise ModelRetry("Higher.")
    return text


def after_request(_, *, request_context, response):
    reject_three(response.text)
    return response


async def around_request(_, *, request_context, handler):
    return after_request(_, request_context=request_context, response=await handler(request_context))


@pytest.mark.parametrize(
    "options",
    [
        {"output_type": TextOutput(reject_three)},
        {"capabilities": [Hooks(after_model_request=after_request)]},
        {"capabilities": [Hooks(model_request=around_request)]},
    ],
    ids=["output function", "after a request", "around a request"],
)
async def test_a_rejected_answer_is_taken_back_also_when_no_retry_is_left(start, options):
    model, _ = playing(["3"], ["7"], ["3"], ["3"])
    run = await start(Agent(model, **options))
    assert await said(run) == "7"
    await failure(run)
    assert await texts(run) == ["7"]


async def test_a_validators_rejection_leaves_the_answer_before_an_enqueued_message(start):
    model, _ = playing(["One. "], ["3"], ["7"])
    agent = Agent(model)

    @agent.output_validator
    def validate(context, text):
        if text == "One. ":
            context.enqueue("Now guess.", priority="when_idle")
        return reject_three(text)

    assert await said(await start(agent)) == "One. 7"


async def test_an_answer_that_a_fallback_rejects_is_taken_back(start):
    def is_three(response: ModelResponse) -> bool:
        return response.text == "3"

    fallback = ModelFallback(playing(["7"])[0], fallback_on=is_three)
    assert await said(await start(Agent(playing(["3"])[0], capabilities=[fallback]))) == "7"


def replace_response(_, *, request_context, response):
    return replace(response, parts=[TextPart("Hidden"), *response.tool_calls])


def change_in_place(_, *, request_context, response):
    response.parts[0].content = "Hidden"
    return response


async def replace_around(_, *, request_context, handler):
    return replace_response(_, request_context=request_context, response=await handler(request_context))


@pytest.mark.parametrize(
    "hooks",
    [
        {"after_model_request": replace_response},
        {"after_model_request": change_in_place},
        {"model_request": replace_around},
    ],
    ids=["replaced", "changed in place", "replaced around"],
)
async def test_a_response_that_a_capability_changes_is_stored_as_changed(start, hooks):
    model, given = playing([*SECRET, {0: DeltaToolCall("look", "{}")}], SECRET, ["Bye"])
    agent = Agent(model, capabilities=[Hooks(**hooks)])
    agent.tool_plain(name="look")(lambda: "Seen")
    run = await start(agent)
    await said(run)
    assert await texts(run) == ["Hidden", "Hidden"]
    await said(run)
    assert "secret" not in str([message async for message in run.export()]) + str(given)


async def test_the_output_is_the_answer_where_a_validator_changes_it_or_raises(start):
    agent = Agent(playing(SECRET, SECRET)[0])

    @agent.output_validator
    def guard(context, text):
        if context.prompt == "Fail":
            raise runwire.TurnFailed("Blocked.")
        return text.replace("42", "safe")

    run = await start(agent)
    assert await said(run) == "The secret is safe"
    assert await failure(run, "Fail") == "Blocked."
    assert await texts(run) == ["The secret is safe"]


async def test_text_that_the_agent_changes_in_its_stream_stays_changed(start):
    async def shout(_, events):
        async for event in events:
            yield replace(event, part=TextPart("HI")) if event.event_kind == "part_start" else event

    agent = Agent(playing(["hi"])[0], capabilities=[ProcessEventStream(shout)])
    assert await said(await start(agent)) == "HI"


async def test_output_after_text_is_a_message_of_its_own_and_only_as_validated(start):
    def output(name):
        return {0: DeltaToolCall("final_result", f'{{"name": "{name}"}}')}

    model, _ = playing(["Maybe.", output("3")], ["Here.", output("secret")], ["Here.", output("secret")])
    agent = Agent(model, output_type=City)
    agent.output_validator(lambda city: City(name=reject_three(city.name).replace("secret", "Rome")))
    run = await start(agent)
    await said(run)
    assert await texts(run) == ["Here.", '{"name":"Rome"}']
    assert "secret" not in str((await run.state()).messages)
    assert await said(run, silent=True) == '{"name":"Rome"}'


async def test_a_tools_image_is_stored_once_as_a_file(start):
    image = BinaryContent(png(padding=160_000), media_type="image/png")
    returned = [image, ["A chart", image], ToolReturn("Drawn", content=[image])]
    model, _ = playing(*[[{0: DeltaToolCall("draw", "{}")}]] * 3, ["Done."])
    agent = Agent(model)
    agent.tool_plain(name="draw")(lambda: returned.pop(0))
    run = await start(agent)
    await said(run)
    messages = [message async for message in run.export()]
    results = [
        (message.parts[0].output, message.parts[1].data) for message in messages if message.role == "tool"
    ]
    assert results == [(None, image.data), ("A chart", image.data), ("Drawn", image.data)]
    assert len(str(messages[-1])) < 20_000


async def test_arguments_are_shown_as_the_model_writes_them(start, model):
    model.play([fragment(0, "a", "look", '{"at": '), fragment(0, arguments='"the s'), HOLD])
    run = await start(Agent(openai_model(model.url)))
    await run.send("Hi")
    await until(
        run, lambda state: [(d.name, d.text) for d in state.call_drafts] == [("look", '{"at": "the s')]
    )
