"""What a guardrail blocks is not shown or sent later, and the chat goes on."""

import asyncio
import json

import agents
import pytest

from tests.client.adapters.conversation import failure, results, said
from tests.client.adapters.openai_agents.scripts import call
from tests.support.stage import until


def no_secrets(context, agent, value):
    return agents.GuardrailFunctionOutput(None, tripwire_triggered="secret" in json.dumps(value))


@agents.function_tool
def tell() -> str:
    return "the secret is 42"


async def transcript(run):
    return repr((await run.state()).messages)


async def test_a_blocked_answer_is_nowhere(api, start):
    api.play(api.reply("the secret is 42", reasoning="a secret"), api.reply("Hello.", reasoning="Fine"))
    run = await start(api.agent(output_guardrails=[agents.OutputGuardrail(no_secrets)]))
    assert "blocked the answer" in await failure(run)
    assert await said(run) == "Hello."
    assert "secret" not in await transcript(run) + api.sent


async def test_a_stop_before_the_guardrail_has_decided_keeps_no_text(chat, start):
    checking = asyncio.Event()

    async def slow(*_):
        checking.set()
        await asyncio.Event().wait()

    chat.play("the secret is 42")
    run = await start(chat.agent(output_guardrails=[agents.OutputGuardrail(slow)]))
    await run.send("Tell")
    await checking.wait()
    await run.stop()
    assert "secret" not in await transcript(run)


async def test_a_blocked_result_that_was_to_be_the_answer_is_nowhere(chat, start):
    chat.play(chat.reply(calls=[call("tell")]), "Hello.")
    guardrails = [agents.OutputGuardrail(no_secrets)]
    run = await start(
        chat.agent(tools=[tell], tool_use_behavior="stop_on_first_tool", output_guardrails=guardrails)
    )
    assert "blocked the answer" in await failure(run)
    assert await said(run) == "Hello."
    assert "secret" not in await transcript(run) + chat.sent


@pytest.mark.parametrize("in_parallel", [False, True])
async def test_blocked_messages_are_left_out_of_later_turns(chat, start, in_parallel):
    chat.play("Sure.")
    run = await start(
        chat.agent(input_guardrails=[agents.InputGuardrail(no_secrets, run_in_parallel=in_parallel)])
    )
    await said(run, "First")
    for _ in range(2):
        assert "blocked the message" in await failure(run, "Tell the secret")
    assert await said(run) == "Sure."
    assert "First" in chat.sent and "secret" not in chat.sent
    assert [message.role for message in (await run.state()).messages].count("assistant") == 2


@pytest.mark.parametrize("calls", [[], [call("tell")]])
async def test_a_guardrail_that_trips_late_ends_the_turn_and_leaves_nothing_of_it(api, start, calls):
    answered = asyncio.Event()

    class Hooks(agents.AgentHooks):
        async def on_llm_end(self, *_):
            answered.set()

    async def late(*arguments):
        await answered.wait()
        await until(run, lambda state: state.messages[-1].text == "It is 42")
        return no_secrets(*arguments)

    api.play(api.reply("It is 42", reasoning="Hmm", calls=calls))
    run = await start(api.agent(tools=[tell], input_guardrails=[agents.InputGuardrail(late)], hooks=Hooks()))
    assert "blocked the message" in await failure(run, "Tell the secret")
    assert "It is" not in await transcript(run)


async def test_an_answered_message_that_trips_the_guardrail_does_not_break_the_chat_for_good(chat, start):
    chat.play("That is a secret.", "Hello.")
    run = await start(chat.agent(input_guardrails=[agents.InputGuardrail(no_secrets, run_in_parallel=False)]))
    await said(run)
    for _ in range(2):
        await failure(run)
    assert await said(run) == "Hello."


async def test_a_tools_guardrail_replaces_its_result_or_fails_the_turn(chat, start):
    output = agents.ToolGuardrailFunctionOutput
    verdicts = [output.reject_content("Not for you"), output.raise_exception()]

    @agents.function_tool(tool_output_guardrails=[agents.ToolOutputGuardrail(lambda _: verdicts.pop(0))])
    def read() -> str:
        return "the secret is 42"

    @agents.function_tool(
        tool_input_guardrails=[agents.ToolInputGuardrail(lambda _: output.reject_content("No"))]
    )
    def write() -> str:
        raise AssertionError

    chat.play(
        chat.reply(calls=[call("read"), call("write")]), "Ok.", chat.reply(calls=[call("read", "b")]), "Hi."
    )
    run = await start(chat.agent(tools=[read, write]))
    await said(run)
    assert await results(run) == [("read", "Not for you", False), ("write", "No", True)]
    assert "blocked a tool call" in await failure(run)
    assert await said(run) == "Hi."
    assert "secret" not in await transcript(run) + chat.sent


@pytest.mark.parametrize("raises", [False, True])
async def test_a_call_waits_no_longer_than_a_late_guardrail_takes_to_pass_or_raise(chat, start, raises):
    async def late(*arguments):
        await until(run, lambda state: state.messages[-1].text == "Wait")
        assert not raises
        return no_secrets(*arguments)

    chat.play(chat.reply("Wait", calls=[call("tell")]), "Done.")
    run = await start(chat.agent(tools=[tell], input_guardrails=[agents.InputGuardrail(late)]))
    await run.send("Tell")
    state = await until(run, lambda state: state.turns and state.activity == "idle")
    assert state.turns[0].state == ("failed" if raises else "completed")
