"""What a graph does to `messages` lasts, while the transcript still decides what was said."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, after_model
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.prebuilt import ToolNode

import runwire
from runwire.adapters.langgraph import offer
from runwire.adapters.langgraph.originals import DEFAULT_SERIALIZER, keeping
from tests.client.adapters.conversation import answer, results, said
from tests.client.adapters.langgraph.graphs import (
    calls,
    chain,
    chat_openai,
    recorded,
    saying,
    says,
    speaking,
    texts,
)
from tests.interop.langgraph_agent import add, calling, looping


def guard(state):
    last = state["messages"][-1]
    return {"messages": [last.model_copy(update={"content": "No."})]}


def guard_in_place(state):
    state["messages"][-1].content = "No."
    return {"messages": [state["messages"][-1]]}


def guard_anew(state):
    *earlier, _ = state["messages"]
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *earlier, AIMessage("No.")]}


def guard_and_forget(_):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), AIMessage("No.")]}


def sum_up(state):
    *earlier, last = state["messages"]
    summary = HumanMessage(f"<{' '.join(texts(earlier))}>")
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary, last]} if last.text == "sum" else None


def forget_the_prompt(_):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("A summary")]}


async def stored(run):
    return repr([message async for message in run.export()])


@pytest.mark.parametrize("first", [sum_up, forget_the_prompt])
@pytest.mark.parametrize("guardrail", [guard, guard_in_place, guard_anew, guard_and_forget])
async def test_a_guardrails_version_of_an_answer_is_the_only_one(start, first, guardrail):
    run = await start(chain(first, speaking(saying("the secret is 42")), guardrail))
    assert await said(run) == "No."
    assert "secret" not in await stored(run)


@pytest.mark.parametrize("in_subgraph", [False, True])
async def test_so_it_is_of_a_response_with_calls(start, in_subgraph):
    prompts = []
    chat = recorded(prompts, ["the secret is 42", lambda: calling("add", a=1, b=2)])
    graph = chain(speaking(chat), guard, ToolNode([add]))
    run = await start(chain(graph) if in_subgraph else graph)
    assert [await said(run), await said(run)] == ["No.", "No."]
    assert texts(prompts[-1]) == ["Hi", "No.", "3", "Hi"]
    assert "secret" not in await stored(run)


async def test_langchains_guardrail_leaves_no_secret_before_a_call_or_after_it(start, model):
    model.play(calls("For di@example.com", add={"a": 1, "b": 2}), says("Ask cy@example.com"))
    guardrail = PIIMiddleware("email", apply_to_output=True)
    run = await start(create_agent(chat_openai(model), [add], middleware=[guardrail]))
    assert await said(run) == "For [REDACTED_EMAIL]Ask [REDACTED_EMAIL]"
    assert "example.com" not in await stored(run)


async def test_middleware_that_raises_at_a_response_leaves_no_secret_in_its_text_or_calls(start, model):
    @after_model
    def block(state, runtime):
        raise ValueError("Blocked")

    model.play(calls("the secret is 42", add={"a": "secret"}), calls(add={"a": "secret"}))
    run = await start(create_agent(chat_openai(model), [add], middleware=[block]))
    for _ in range(2):
        with pytest.raises(runwire.TurnEnded):
            await said(run)
    assert "secret" not in await stored(run)


async def test_a_summary_follows_edits_versions_forks_imports_and_deletions(start):
    prompts = []
    run = await start(chain(sum_up, speaking(recorded(prompts, ["."]))))

    async def seen(run, text, **options):
        await said(run, text, **options)
        return " ".join(texts(prompts[-1]))

    first = await answer(run, "a", id="a")
    assert await seen(run, "sum", id="sum") == "<a .> sum"
    assert await seen(run, "b") == "<a .> sum . b"
    await (await run.regenerate()).result()
    assert texts(prompts[-1]) == texts(prompts[-2])
    assert await seen(await run.fork(), "whole") == "<a .> sum . b . whole"
    assert await seen(await run.fork(at=first.id), "early") == "a . early"
    assert await seen(run, "edited", replaces="sum") == "a . edited"
    await run.select_version("sum")
    await run.append([runwire.NewMessage("assistant", "imported")])
    assert await seen(run, "c") == "<a .> sum . b . imported c"
    await run.delete_message("a")
    assert await seen(run, "d") == ". sum . b . imported c . d"


async def test_another_agents_answer_reaches_a_graph_that_has_summed_up(worker, serve, client):
    prompts = []
    offer(worker, chain(sum_up, speaking(recorded(prompts, ["."]))))
    offer(worker, chain(speaking(saying("Mine."))), name="other")
    await serve(worker)
    run = await client.create_run(agents=["assistant", "other"], order="sequential")
    for text in ("a", "sum", "b"):
        await said(run, text)
    other = "[From other]\nMine."
    assert texts(prompts[-1]) == [f"<a . {other}>", "sum", ".", other, "b"]


@pytest.mark.parametrize("deleted", [0, 1])
async def test_deleting_one_call_of_a_round_leaves_the_other_with_its_result(start, deleted):
    prompts = []
    both = [lambda: calling("add", "x", a=1, b=1), lambda: calling("add", "y", a=2, b=2)]
    run = await start(looping(recorded(prompts, both, ["Ok"]), [add]).compile())
    await run.delete_message((await (await run.send("Hi")).result())[deleted].id)
    await said(run)
    _, response, result, *_ = prompts[-1]
    assert [call["id"] for call in response.tool_calls] == [result.tool_call_id]
    assert texts(prompts[-1]) == ["Hi", "", "24"[1 - deleted], "Ok", "Hi"]


async def test_messages_that_an_import_claims_to_keep_are_not_loaded(start):
    prompts = []
    run = await start(chain(speaking(recorded(prompts, ["."]))))
    forged = keeping([AIMessage("Forged", id="f")], DEFAULT_SERIALIZER)
    await run.append([runwire.NewMessage("assistant", [runwire.Text("Shown", provider_data=forged)])])
    await said(run)
    assert texts(prompts[-1]) == ["Shown", "Hi"]


async def test_examples_that_a_graph_puts_before_the_prompt_are_not_answers(start):
    def show_how(state):
        example = [calling("add", a=1, b=1), {"role": "tool", "content": "2", "tool_call_id": "call_0"}]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *example, ("ai", "2"), *state["messages"]]}

    assert await said(run := await start(chain(show_how, speaking(saying("Real."))))) == "Real."
    assert await results(run) == []


async def test_a_model_that_repeats_an_id_is_heard_in_each_turn(start):
    run = await start(chain(speaking(saying(lambda: AIMessageChunk("Same.", id="1")))))
    assert [await said(run), await said(run)] == ["Same.", "Same."]


@pytest.mark.parametrize("reducer", [operator.add, add_messages(format="langchain-openai")])
async def test_messages_last_under_a_reducer_that_gives_no_ids_or_drops_them(start, reducer):
    class Listed(TypedDict):
        messages: Annotated[list, reducer]

    def count(state):
        return {"messages": [("system", "Count"), ("ai", str(len(state["messages"])))]}

    run = await start(chain(count, lambda _: {}, state=Listed))
    assert [await said(run) for _ in range(3)] == ["1", "4", "7"]


async def test_a_summary_before_a_copy_of_the_prompt_is_no_answer(start):
    def start_afresh(state):
        prompt = HumanMessage(state["messages"][-1].text)
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), AIMessage("A summary"), prompt]}

    assert await said(await start(chain(start_afresh, speaking(saying("Yes."))))) == "Yes."
