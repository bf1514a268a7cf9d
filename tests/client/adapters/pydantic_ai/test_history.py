"""Nothing in a chat's history breaks a pydantic-ai agent for good, and nothing removed comes back."""

import asyncio
from dataclasses import replace
from itertools import pairwise

import pytest
from pydantic_ai import Agent, BinaryContent, ModelHTTPError
from pydantic_ai import messages as m
from pydantic_ai.capabilities import Hooks, ProcessHistory
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.azure import AzureProvider

import runwire
from tests.client.adapters.conversation import failure, said
from tests.client.adapters.model_server import HOLD, KEY, delta, says
from tests.client.adapters.pydantic_ai.models import calls, obedient, openai_model
from tests.support.sample_files import PDF, PNG
from tests.support.stage import until


def sent(model):
    return str(model.requests[-1]["messages"])


def photo():
    return BinaryContent(PNG, media_type="image/png")


def look():
    return "A cat"


async def test_a_send_while_a_tool_runs_suits_a_strict_server_and_keeps_the_round_whole(start, model):
    async def wait():
        await asyncio.Event().wait()

    def like_mistral(request):
        roles = [message["role"] for message in request["messages"]]
        return (400, "Unexpected role") if ("tool", "user") in pairwise(roles) else obedient(request)

    model.play(like_mistral)
    run = await start(Agent(openai_model(model.url), tools=[look, wait], system_prompt="Be brief."))
    await run.send("use look wait")
    await until(run, lambda state: any(message.text == "A cat" for message in state.messages))
    await said(run, "Never mind")
    _, (system, _, answer, result, _, _, _) = (request["messages"] for request in model.requests)
    assert (system["content"], answer["reasoning_content"], result["content"]) == (
        "Be brief.",
        "Hm.",
        "A cat",
    )
    assert [call["id"] for call in answer["tool_calls"]] == ["functions.look:0", "functions.wait:1"]


async def test_a_tools_image_comes_back_as_a_file_after_a_stop(start, model):
    model.play(calls("photo"), [delta(content="It is"), HOLD], says("Fine."))
    run = await start(Agent(openai_model(model.url), tools=[photo]))
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "It is")
    await run.stop()
    await said(run)
    assert "'type': 'image_url'" in sent(model)


async def test_a_model_that_takes_no_images_gets_notes_and_no_tool_runs_twice(start, model):
    taken = []
    model.play(lambda request: (400, "No images.") if "image_url" in str(request) else obedient(request))
    agent = Agent(openai_model(model.url))
    agent.tool_plain(name="photo")(lambda: taken.append(1) or photo())
    run = await start(agent)
    await said(run, "See", files=[runwire.File("image/png", PNG)])
    await said(run, "use photo")
    await said(run)
    assert (sent(model).count("A file that is not shown"), taken) == (2, [1])


async def test_a_file_that_the_model_class_refuses_becomes_a_note(start, model):
    model.play(says("Fine."))
    run = await start(Agent(openai_model(model.url, profile={"openai_chat_supports_document_input": False})))
    assert await said(run, files=[runwire.File("application/pdf", PDF)]) == "Fine."
    assert "A file that is not shown" in sent(model)


async def test_a_message_that_azures_filter_refused_is_left_out_later(start, model):
    refusal = 400, {"error": {"code": "content_filter", "message": "Filtered."}}
    model.play(lambda request: refusal if "Rude" in str(request) else says("Fine."))
    provider = AzureProvider(azure_endpoint=model.url.removesuffix("/v1"), api_version="1", api_key=KEY)
    run = await start(Agent(OpenAIChatModel("tiny", provider=provider)))
    await failure(run, "Rude")
    assert await said(run) == "Fine."


@pytest.mark.parametrize("max_chars", [None, 11_000])
async def test_a_chat_goes_on_past_what_its_server_takes(start, model, max_chars):
    def is_too_long(request):
        return len(str(request)) > 16_000

    model.play(lambda request: (400, "Context length exceeded") if is_too_long(request) else says("x" * 5000))
    run = await start(Agent(openai_model(model.url), system_prompt="Be brief."), max_chars=max_chars)
    for _ in range(6):
        assert len(await said(run)) == 5000
    assert "Be brief." in sent(model) and "left out" in sent(model)
    assert any(map(is_too_long, model.requests)) == (max_chars is None)


async def test_a_refusal_by_a_tools_own_model_does_not_run_the_tool_again(start, model):
    asked = []

    def delegate():
        asked.append(1)
        raise ModelHTTPError(400, "inner", "Context length exceeded")

    model.play(obedient)
    run = await start(Agent(openai_model(model.url), tools=[delegate]))
    await said(run, "x" * 3000)
    await failure(run, "use delegate")
    await said(run)
    assert (asked, sent(model).count("x" * 3000)) == ([1], 1)


async def test_a_deleted_message_is_neither_stored_nor_sent(start, model):
    model.play(calls("look", text="A private remark", arguments='{"at": "a private place"}'), says("Fine."))
    agent = Agent(openai_model(model.url))
    agent.tool_plain(name="look")(lambda at: "A private view")
    run = await start(agent)
    await said(run, "A private question")
    for message in (await run.state()).messages[:2]:
        await run.delete_message(message.id)
    await said(run)
    assert "private" not in sent(model) + str([message async for message in run.export()])


async def test_a_summary_goes_with_an_edit_or_a_delete_and_stays_in_a_fork(start, model):
    summaries = []

    def summarize(messages):
        if len(messages) < 5:
            return messages
        summaries.append("Summary of " + " ".join(str(message.parts[0].content) for message in messages[:-1]))
        return [m.ModelRequest([m.UserPromptPart(summaries[-1])]), messages[-1]]

    model.play(says("Fine."))
    run = await start(Agent(openai_model(model.url), capabilities=[ProcessHistory(summarize)]))
    for text in ("one", "two", "three"):
        await said(run, text)
    await said(await run.fork(), "four")
    assert len(summaries) == 1 and summaries[0] in sent(model)

    one, _, two, *_ = (await run.state()).messages
    await run.delete_message(one.id)
    await said(run, "four")
    assert "one" not in sent(model)
    await said(run, "other", replaces=two.id)
    assert "two" not in sent(model)


async def test_a_providers_own_summary_lasts_until_a_message_before_it_is_deleted(start, model):
    kept = []

    def compact(context, *, request_context, response):
        kept.append("Summary" in str(context.messages))
        summary = [m.CompactionPart("Summary", provider_name="openai")] * (context.prompt == "two")
        return replace(response, parts=[*summary, *response.parts])

    model.play(says("Fine."))
    run = await start(Agent(openai_model(model.url), capabilities=[Hooks(after_model_request=compact)]))
    for text in ("one", "two", "three"):
        await said(run, text)
    await run.delete_message((await run.state()).messages[0].id)
    await said(run)
    assert kept == [False, False, True, False]


async def test_a_checkpoint_of_the_users_own_is_left_alone(start, model):
    seen = []

    async def per_turn(turn):
        seen.append(turn.checkpoint)
        await turn.save_checkpoint("mine")
        return {}

    model.play(says("Fine."))
    agent = Agent(openai_model(model.url), capabilities=[ProcessHistory(lambda messages: messages[-1:])])
    run = await start(agent, per_turn=per_turn)
    for _ in range(3):
        await said(run)
    assert seen == [None, "mine", "mine"]


async def test_a_processor_that_changes_every_message_does_not_store_the_chat_again(start, model):
    def pad(messages):
        messages[0].parts[0].content += "x" * 150_000
        return messages

    sizes = []
    model.play(says("Fine."))
    agent = Agent(openai_model(model.url), capabilities=[ProcessHistory(pad)])
    run = await start(agent, per_turn=lambda turn: sizes.append(len(str(turn.checkpoint))) or {})
    for _ in range(3):
        await said(run)
    assert max(sizes) < 256 * 1024


async def test_a_deleted_round_is_not_sent_though_another_has_the_same_values(start, model):
    model.play(calls("look"), calls("peek"), says("Fine."))
    agent = Agent(openai_model(model.url), tools=[look])
    agent.tool_plain(name="peek")(look)
    run = await start(agent)
    await said(run)
    await run.delete_message((await run.state()).messages[1].id)
    await said(run)
    assert "peek" in sent(model) and "look" not in sent(model)


async def test_arguments_that_are_too_long_for_a_later_turn_are_shortened(start, model):
    agent = Agent(openai_model(model.url))
    agent.tool_plain(name="save")(lambda text: "Saved")
    model.play(calls("save", arguments=f'{{"text": "{"x" * 9000}"}}'), says("Fine."))
    run = await start(agent)
    await said(run)
    model.play(lambda request: (400, "Too many tokens") if "x" * 9000 in str(request) else says("Fine."))
    await said(run)
    assert "characters left out" in sent(model)


async def test_a_processors_work_is_not_applied_to_a_history_that_a_bound_has_cut(start, model):
    def forget_once(messages):
        return messages[-1:] if messages[-1].parts[-1].content == "two" else messages

    model.play(says("x" * 100))
    run = await start(
        Agent(openai_model(model.url), capabilities=[ProcessHistory(forget_once)]), max_chars=150
    )
    for text in ("one", "two", "three"):
        await said(run, text)
    assert "two" in sent(model)


async def test_an_agent_that_speaks_twice_in_a_row_is_asked_to_go_on(start, model, client):
    model.play(says("Fine."))
    await start(Agent(openai_model(model.url)))
    await said(await client.create_run(agents=["assistant"], auto_turns=1))
    assert [message["content"] for message in model.requests[-1]["messages"]] == ["Hi", "Fine.", "[Go on]"]
