"""A real `ChatOpenAI` whose server cuts an answer, fails, or refuses a request."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware, PIIMiddleware
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy
from structlog.testing import capture_logs

import runwire
from tests.client.adapters.conversation import answer, failure, results, said
from tests.client.adapters.langgraph.graphs import (
    calls,
    chain,
    chat_openai,
    last_sent,
    redact_results,
    says,
    speaking,
)
from tests.client.adapters.model_server import CALLED, DONE, DROP, HOLD, delta, event, fragment
from tests.interop.langgraph_agent import add
from tests.support.sample_files import PNG, in_base64
from tests.support.stage import until

HALF = delta(role="assistant", content="Half an ans")
IMAGE = runwire.File("image/png", PNG)


def with_retry_policy(chat):
    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
    builder = StateGraph(MessagesState).add_node("model", speaking(chat), retry_policy=policy)
    return builder.add_edge(START, "model").compile()


RETRYING = {
    "middleware": lambda chat: create_agent(chat, middleware=[ModelRetryMiddleware(initial_delay=0)]),
    "fallback middleware": lambda chat: create_agent(chat, middleware=[ModelFallbackMiddleware(chat)]),
    "with_fallbacks": lambda chat: chain(speaking(chat.with_fallbacks([chat]))),
    "a node's policy": with_retry_policy,
}


@pytest.mark.parametrize("graph", RETRYING.values(), ids=RETRYING)
async def test_a_retry_takes_back_the_dropped_answer_as_it_begins(start, model, graph):
    run = await start(graph(chat_openai(model)))
    for dropped in ([HALF, DROP], [HALF]):
        model.play(dropped, [delta(role="assistant", content="Whole"), HOLD])
        await run.send("Hi")
        state = await until(run, lambda state: state.messages[-1].text.endswith("Whole"))
        assert state.messages[-1].text == "Whole"
    model.play([HALF, DROP], says("Whole answer."))
    assert await said(run) == "Whole answer."


async def test_a_response_that_is_cut_off_broken_filtered_or_empty_fails_the_turn(start, model):
    run = await start(create_agent(chat_openai(model)))
    for response, words, kept in [
        ([HALF], "cut the answer off", "Half an ans"),
        ([HALF, delta("error"), DONE], "failed in mid-answer", "Half an ans"),
        ([HALF, delta("abort"), DONE], "failed in mid-answer", "Half an ans"),
        ([HALF, delta("content_filter"), DONE], "filtered", "Half an ans"),
        (says(""), "gave no answer", "Hi"),
        ([delta(role="assistant"), fragment(0, "1", "add", "oops"), *CALLED], "gave no answer", "Hi"),
    ]:
        model.play(response)
        assert words in await failure(run)
        assert (await run.state()).messages[-1].text == kept
    model.play(says("Fine."))
    assert await said(run) == "Fine."
    assert ("assistant", "") not in last_sent(model)


async def test_an_error_in_the_stream_goes_to_the_log_only(start, model):
    model.play([HALF, event(error={"message": "GPU 3 fell over"}), DONE])
    with capture_logs() as logs:
        assert "GPU" not in await failure(await start(create_agent(chat_openai(model))))
    assert "GPU 3 fell over" in repr(logs)


async def test_a_model_can_say_that_its_server_gives_no_finish_reason(start, model):
    model.play([HALF, DONE])
    assert await said(await start(create_agent(chat_openai(model, require_finish_signal=False))))


@pytest.mark.parametrize("copies", [False, True])
async def test_an_answer_that_the_token_limit_cut_is_partial_and_fails_without_text(start, model, copies):
    async def copying(state):
        return {"messages": [AIMessage((await chat_openai(model).ainvoke(state["messages"])).content)]}

    run = await start(chain(copying) if copies else create_agent(chat_openai(model)))
    model.play([HALF, delta("length"), delta("length"), DONE], says("", "length"))
    (cut,) = await (await run.send("Hi")).result()
    assert (cut.text, cut.status) == ("Half an ans", "partial")
    assert (await run.state()).messages[0].ending.reason == "length"
    with pytest.raises(runwire.TurnEnded) as ended:
        await said(run)
    assert ended.value.reason == "length"


async def test_so_it_is_partial_when_a_node_has_reworked_it(start, model):
    async def signing(state):
        return {"messages": [AIMessage(f"Bot: {(await chat_openai(model).ainvoke(state['messages'])).text}")]}

    model.play(says("Half an ans", "length"))
    assert (await answer(await start(chain(signing)))).status == "partial"


def as_mistral(request):
    roles = " ".join(message["role"] for message in request["messages"])
    return (400, "Unexpected role 'user' after role 'tool'") if "tool user" in roles else says("Fine.")


def without_vision(request):
    return (400, "Images are not supported") if "image_url" in json.dumps(request) else says("Fine.")


async def test_a_send_while_a_tool_runs_is_answered_by_a_strict_server(start, model):
    async def wait() -> str:
        """Wait."""
        await asyncio.Event().wait()

    model.play(calls(wait={}, add={"a": 1, "b": 2}), as_mistral)
    run = await start(create_agent(chat_openai(model), [wait, add]))
    await run.send("Hi")
    await until(run, lambda state: len(state.calls) == 2)
    assert await said(run, "Never mind") == "Fine."
    assert [role for role, _ in last_sent(model)] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]
    assert len(model.requests) == 2


@pytest.mark.parametrize("in_subgraph", [False, True])
async def test_an_image_that_the_model_refuses_becomes_a_note_and_no_step_runs_twice(
    start, model, in_subgraph
):
    ran = []

    def greet(_):
        ran.append("greet")
        return {"messages": [AIMessage("Hello."), SystemMessage("Be brief")]}

    model.play(without_vision)
    chat = chat_openai(model)
    run = await start(chain(greet, create_agent(chat) if in_subgraph else speaking(chat)))
    assert await said(run, files=[IMAGE]) == "Hello.\n\nFine."
    assert await said(run) == "Hello.\n\nFine."
    assert ran == ["greet"] * 2
    assert "not shown" in last_sent(model)[0][1]
    assert [text for _, text in last_sent(model)[1:]] == [
        "Hello.",
        "Be brief",
        "Fine.",
        "Hi",
        "Hello.",
        "Be brief",
    ]


async def test_so_it_does_in_a_copy_of_the_messages_that_an_earlier_step_made(start, model):
    class Trimming(MessagesState):
        trimmed: list

    async def speak(state):
        return {"messages": [await chat_openai(model).ainvoke(state["trimmed"])]}

    model.play(without_vision)
    run = await start(chain(lambda state: {"trimmed": state["messages"][-3:]}, speak, state=Trimming))
    assert await said(run, files=[IMAGE]) == "Fine."


async def test_a_strict_server_gets_the_whole_chat_after_a_graph_has_ended_with_a_result(start, model):
    model.play(calls(add={"a": 1, "b": 2}), as_mistral)
    run = await start(create_agent(chat_openai(model), [tool(add, return_direct=True)]))
    assert [await said(run, "first"), await said(run)] == ["", "Fine."]
    assert [role for role, _ in last_sent(model)] == ["user", "assistant", "tool", "assistant", "user"]


def drawing(drawn):
    @tool
    def draw() -> list:
        """Draw a picture."""
        drawn.append("once")
        picture = {"type": "image", "base64": in_base64(PNG), "mime_type": "image/png"}
        return [{"type": "text", "text": "A dot"}, picture]

    return draw


async def test_a_tools_image_is_a_file_and_its_refusal_runs_no_tool_again(start, model):
    model.play(calls(draw={}), without_vision)
    run = await start(create_agent(chat_openai(model), [drawing(drawn := [])]))
    assert await said(run) == "Fine."
    assert (await results(run), drawn) == ([("draw", "A dot", False)], ["once"])
    assert (await run.state()).messages[2].parts[1] == IMAGE
    assert "not shown" in json.dumps(last_sent(model)[-1])


async def test_a_step_that_has_run_a_tool_is_not_tried_again_and_the_next_turn_recovers(start, model):
    async def draw_and_answer(state):
        await draw.ainvoke({})
        return await speaking(chat_openai(model))(state)

    draw = drawing(drawn := [])
    model.play(without_vision)
    run = await start(chain(draw_and_answer))
    with pytest.raises(runwire.TurnEnded):
        await said(run, files=[IMAGE])
    assert drawn == ["once"]
    assert await said(run) == "Fine."


async def test_a_chat_that_outgrows_the_model_goes_on_with_its_instructions_and_redactions(start, model):
    def instruct(state):
        return None if state["messages"][1:] else {"messages": [SystemMessage("Be brief")]}

    def bounded(request):
        return (400, "maximum context length") if len(json.dumps(request)) > 16_000 else says("x" * 5000)

    model.play(bounded)
    agent = create_agent(chat_openai(model), middleware=[PIIMiddleware("email")])
    run = await start(chain(instruct, agent))
    for _ in range(7):
        assert len(await said(run, "I am ann@example.com")) == 5000
    (instructions, note, *rest) = last_sent(model)
    assert (instructions, "left out" in note[1], len(rest) > 2) == (("system", "Be brief"), True, True)
    assert "example.com" not in json.dumps(model.requests)


async def test_a_redacted_result_does_not_return_when_a_providers_own_data_is_left_out(start, model):
    def look() -> str:
        """Look somebody up."""
        return "bob@example.com"

    def no_such_ids(request):
        return (400, "Bad id") if "functions.look" in json.dumps(request) else says("Fine.")

    model.play(calls(look={}), says("Found."), no_such_ids)
    run = await start(create_agent(chat_openai(model), [look], middleware=[redact_results]))
    assert [await said(run), await said(run)] == ["Found.", "Fine."]
    assert "example.com" not in json.dumps(model.requests)


async def test_max_chars_bounds_the_history_from_the_start(start, model):
    model.play(says("x" * 100))
    run = await start(create_agent(chat_openai(model)), max_chars=150)
    for text in "abc":
        await said(run, text)
    assert [text[-1] for _, text in last_sent(model)[1:]] == ["b", "x", "c"]
