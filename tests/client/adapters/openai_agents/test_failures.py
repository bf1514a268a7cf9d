"""A cut or failed response never passes for a whole one, and nothing that a server refuses breaks a chat."""

import json

import agents
import pytest

import runwire
from tests.client.adapters.conversation import answer, failure, said
from tests.client.adapters.model_server import DROP, event
from tests.client.adapters.openai_agents.scripts import CLOSED, call
from tests.support.sample_files import PNG


async def test_an_answer_at_the_token_limit_is_partial_and_reasoning_alone_fails(api, start):
    api.play(api.reply("Half a", ending="length"), api.reply(reasoning="Hmm", ending="length"))
    run = await start(api.agent())
    message = await answer(run)
    assert (message.text, message.status, (await run.state()).turns[0].reason) == (
        "Half a",
        "partial",
        "length",
    )
    with pytest.raises(runwire.TurnEnded) as ended:
        await said(run)
    assert ended.value.reason == "length"
    assert (await run.state()).usage.output_tokens == 6


async def test_a_call_in_a_cut_response_is_not_run(api, start):
    ran = []

    @agents.function_tool
    def wipe(keep: str = "") -> str:
        ran.append(keep)

    cut = [{**call("wipe"), "arguments": ""}]
    api.play(api.reply(calls=cut, ending="length"), api.reply(calls=cut, ending=CLOSED))
    run = await start(api.agent(tools=[wipe]))
    assert "within a tool call" in await failure(run)
    assert "cut the answer off" in await failure(run)
    assert not ran


async def test_no_incomplete_response_is_a_success_and_the_chat_goes_on(api, start, caplog):
    run = await start(api.agent())
    for response, words in [
        (api.reply("Half", ending="content_filter"), "filtered"),
        (api.reply("Half", ending="error"), "failed"),
        (api.reply("Half", ending=CLOSED), "cut the answer off"),
        ([*api.reply("Half", ending=CLOSED), DROP], "cut the answer off"),
        ([*api.reply("Half", ending=CLOSED), event(error={"message": "Out of memory"})], "failed"),
        ([], "cut the answer off"),
        (api.reply(), "no answer"),
        (api.reply(reasoning="Hmm"), "no answer"),
        ((401, "Bad key"), "valid key"),
    ]:
        api.play(response)
        assert words in await failure(run)
    assert {m.status for m in (await run.state()).messages if m.text == "Half"} == {"partial"}
    assert "Out of memory" in caplog.text
    api.play("Whole.")
    assert await said(run) == "Whole."


async def test_outside_a_turn_the_sdk_is_as_it_was(chat):
    chat.play(chat.reply("Half a", ending="length"))
    result = agents.Runner.run_streamed(chat.agent(), "Hi")
    async for _ in result.stream_events():
        pass
    assert result.final_output == "Half a"


async def test_an_image_that_the_model_refuses_becomes_a_note(api, start):
    api.play(lambda _: (400, "This model takes no images") if "image/png;" in api.sent else "No picture.")
    run = await start(api.agent())
    assert await said(run, "Look", files=[runwire.File("text/plain", PNG)]) == "No picture."
    assert "not shown" in api.sent


async def test_a_chat_goes_on_past_the_models_context(api, start):
    api.play(lambda _: (400, "maximum context length exceeded") if len(api.sent) > 16_000 else "x" * 5000)
    run = await start(api.agent())
    for _ in range(6):
        assert len(await said(run)) == 5000
    assert "left out" in api.sent


async def test_a_result_that_is_too_long_is_shortened_and_a_forced_tool_does_not_run_again(api, model, start):
    ran = []

    @agents.function_tool
    def dump() -> str:
        ran.append(1)
        return "x" * 30_000

    def respond(request):
        if request.get("tool_choice") == "required":
            return api.reply(calls=[call("dump")], reasoning="Dump")
        return (400, "maximum context length exceeded") if len(api.sent) > 16_000 else "Read."

    api.play(respond)
    run = await start(api.agent(tools=[dump], model_settings=agents.ModelSettings(tool_choice="required")))
    assert (await said(run), ran) == ("Read.", [1])


async def test_no_second_try_undoes_a_hand_offs_filter(chat, model, start):
    def forget(data):
        return data.clone(input_history="Help them", pre_handoff_items=(), new_items=())

    chat.play("Noted.", chat.reply(calls=[call("transfer_to_other")]), (400, "No"))
    run = await start(chat.agent(handoffs=[agents.handoff(chat.agent("Other"), input_filter=forget)]))
    await said(run, "My secret")
    assert "400" in await failure(run, "My secret again")
    assert "secret" not in json.dumps(model.requests[2:])


@pytest.mark.parametrize("ending", ["content_filter", "length", "stop"])
async def test_a_prompt_that_never_gets_an_answer_does_not_break_the_chat_for_good(chat, start, ending):
    chat.play(lambda _: chat.reply(reasoning="Hmm", ending=ending) if "poison" in chat.sent else "Hello.")
    run = await start(chat.agent())
    with pytest.raises(runwire.TurnEnded):
        await said(run, "poison")
    message = await answer(run)
    assert message.text == "Hello." and "Hmm" not in repr(message)
