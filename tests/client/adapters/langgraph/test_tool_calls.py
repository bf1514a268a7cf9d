"""A graph's tool calls: their arguments as they stream, approvals, and hand-offs."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessageChunk, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

import runwire
from tests.client.adapters.conversation import answering, results, said
from tests.client.adapters.langgraph.graphs import (
    calls,
    chain,
    chat_openai,
    last_sent,
    recorded,
    saying,
    says,
    speaking,
)
from tests.interop.langgraph_agent import add, calling, deploy, looping
from tests.support.stage import until


def piece(text, id=None, name=None):
    return AIMessageChunk("", tool_call_chunks=[{"index": 0, "id": id, "name": name, "args": text}])


async def test_arguments_show_as_they_are_written_and_a_routers_are_taken_back(start):
    go_on = asyncio.Event()

    async def route(state):
        await saying(piece("{}", "r", "Route")).ainvoke(state["messages"])

    writing = saying(piece("", "a", "add"), piece('{"a": 1,'), go_on, piece(' "b": 2}'))
    run = await start(chain(route, speaking(writing), ToolNode([add])))
    sent = await run.send("Hi")
    state = await until(run, lambda state: any("1" in draft.text for draft in state.call_drafts))
    assert [(draft.name, draft.text) for draft in state.call_drafts] == [("add", '{"a": 1,')]
    go_on.set()
    await sent.result()
    assert await results(run) == [("add", "3", False)]


async def test_a_call_that_waited_for_a_guardrail_shows_while_it_runs_but_never_runs_in_a_silent_turn(start):
    ran = []

    async def wait() -> str:
        """Wait."""
        ran.append("wait")
        await asyncio.Event().wait()

    run = await start(chain(speaking(saying("So.", lambda: calling("wait"))), ToolNode([wait])))
    with pytest.raises(runwire.TurnEnded):
        await said(run, silent=True)
    assert ran == []
    await run.send("Hi")
    await until(run, lambda state: state.calls)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_a_denials_note_reaches_the_middleware_and_stays_with_the_model(start, model, mode):
    def erase() -> str:
        """Erase."""

    model.play(calls(add={"a": 1, "b": 2}, erase={}), says("Ok."))
    review = HumanInTheLoopMiddleware({"add": True, "erase": True}, interrupt_mode=mode)
    run = await start(create_agent(chat_openai(model), [add, erase], middleware=[review]))
    sent = await run.send("Hi")
    for question in (await until(run, lambda state: len(state.questions) == 2)).questions:
        denial = {"value": False, "note": "Not on Fridays"}
        await run.answer(question.id, **({"value": True} if question.call.name == "add" else denial))
    await sent.result()
    first = last_sent(model)
    assert ("tool", "3") in first
    assert "User rejected" in json.dumps(first)
    assert "Not on Fridays" in json.dumps(first)
    await said(run)
    assert last_sent(model)[:4] == first


async def test_the_middleware_of_an_agent_inside_a_tool_asks_about_that_agents_call(start, model):
    review = HumanInTheLoopMiddleware({"add": True})
    inner = create_agent(chat_openai(model), [add], middleware=[review])

    async def research() -> str:
        """Ask another agent."""
        return (await inner.ainvoke({"messages": [("user", "Go")]}))["messages"][-1].text

    model.play(calls(research={}), calls(add={"a": 1, "b": 2}), says("Three."), says("Done."))
    run = await start(create_agent(chat_openai(model), [research]))
    (question,), answer = await answering(run, "Hi", True)
    assert (question.call.name, answer) == ("add", "Done.")
    await said(run)
    assert [text for _, text in last_sent(model)] == ["Hi", None, "Three.", "Done.", "Hi"]


def both(first, second):
    return recorded([], [lambda: calling(first, "1"), lambda: calling(second, "2")], ["Done."])


async def test_two_calls_of_one_node_that_both_ask_fail_the_turn_before_either_is_approved(start):
    async def pay() -> str:
        """Pay."""
        return interrupt({"name": "pay", "args": {}})

    with pytest.raises(runwire.TurnEnded, match="cannot keep the answers apart"):
        await said(await start(looping(both("pay", "pay"), [pay]).compile()))


@pytest.mark.parametrize("is_subgraph", [False, True])
async def test_a_wrapper_that_asks_is_answered_only_where_it_has_one_call(start, is_subgraph):
    async def ask_first(request, execute):
        interrupt(request.tool_call)
        return await execute(request)

    one, two = (
        [lambda: calling("deploy", "1")],
        [lambda: calling("deploy", "2"), lambda: calling("deploy", "3")],
    )

    async def deploy() -> str:
        """Deploy."""
        return "done"

    graph = chain(speaking(recorded([], one, two)), ToolNode([deploy], awrap_tool_call=ask_first))
    run = await start(chain(graph) if is_subgraph else graph)
    await answering(run, "Hi", True)
    with pytest.raises(runwire.TurnEnded, match="cannot keep the answers apart"):
        await said(run)
    assert [failed for _, _, failed in await results(run)] == [False, True, True]


async def test_a_call_that_asks_only_later_never_gets_the_other_calls_approval(start):
    got, asked = [], asyncio.Event()

    async def read() -> str:
        """Read."""
        for _ in range(200 * asked.is_set()):  # lets the other call overtake this one
            await asyncio.sleep(0)
        got.append(("read", interrupt({"name": "read", "args": {}})))

    async def erase() -> str:
        """Erase."""
        if asked.is_set():
            got.append(("erase", interrupt({"name": "erase", "args": {}})))
        await asked.wait()

    run = await start(looping(both("read", "erase"), [read, erase]).compile())
    sent = await run.send("Hi")
    (question,) = (await until(run, lambda state: state.questions)).questions
    asked.set()
    await run.answer(question.id, True)
    with pytest.raises(runwire.TurnEnded, match="cannot keep the answers apart"):
        await sent.result()
    assert got == [("read", True)]


@pytest.mark.parametrize("in_a_loop", [False, True])
async def test_one_call_that_asks_beside_others_gets_its_answer(start, in_a_loop):
    def look() -> str:
        """Look."""
        return "seen"

    node = ToolNode([look, deploy])

    def loop(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [node.tools_by_name[call["name"]].invoke(call) for call in calls]}

    run = await start(chain(speaking(both("look", "deploy")), loop if in_a_loop else node))
    await answering(run, "Hi", True)
    assert await results(run) == [("look", "seen", False), ("deploy", "done", False)]


HAND_OFFS = {
    "with all messages": lambda state, result: {"messages": [*state["messages"], result]},
    "with the result": lambda _, result: {"messages": [result]},
    "with nothing": lambda *_: None,
}


@pytest.mark.parametrize("update", HAND_OFFS.values(), ids=HAND_OFFS)
async def test_a_hand_off_to_the_parent_is_a_success_and_the_next_agent_streams(start, update):
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over."""
        result = ToolMessage("Handed off.", tool_call_id=runtime.tool_call_id)
        return Command(goto="billing", graph=Command.PARENT, update=update(runtime.state, result))

    go_on, prompts = asyncio.Event(), []
    builder = StateGraph(MessagesState).add_edge(START, "desk")
    builder.add_node("desk", looping(saying(lambda: calling("transfer")), [transfer]).compile())
    builder.add_node("billing", chain(speaking(recorded(prompts, ["Billing", go_on, " here."]))))
    run = await start(builder.compile())
    sent = await run.send("Hi")
    await until(run, lambda state: state.messages[-1].text == "Billing")
    go_on.set()
    await sent.result()
    assert await results(run) == [("transfer", "Handed off.", False)]
    assert await said(run) == "Billing here."
    assert [message.type for message in prompts[1]].count("ai") == (3 if len(prompts[0]) == 3 else 1)


async def test_a_tools_command_within_its_own_graph_is_a_success(start):
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over."""
        return Command(update={"messages": [ToolMessage("Moved", tool_call_id=runtime.tool_call_id)]})

    run = await start(looping(recorded([], [calling("transfer")], ["Done."]), [transfer]).compile())
    assert await said(run) == "Done."
    assert await results(run) == [("transfer", "Moved", False)]
