"""A real AG-UI server: `ag-ui-langgraph`, in front of graphs with a scripted model."""

from contextlib import AsyncExitStack

import pytest
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from runwire import File, Reasoning, Text, ToolSpec
from runwire.adapters import ag_ui
from tests.client.adapters.ag_ui.scripts import run_on_screen
from tests.client.adapters.conversation import answer, answering, failure, results, said
from tests.interop.ag_ui_agent import hosted
from tests.interop.langgraph_agent import Model, add, calling, deploy, looping
from tests.support.sample_files import PNG
from tests.support.stage import until

MODES = {
    "event": {},
    "bare event": {"emit_raw_events": False},
    "both": {"emit_interrupt_outcome": True},
    "outcome": {"enable_legacy_on_interrupt_event": False},
}


class State(MessagesState):
    tools: list
    count: int


def graph_of(*nodes):
    """A graph whose nodes all run at once."""
    builder = StateGraph(State)
    for number, node in enumerate(nodes):
        builder.add_node(f"n{number}", node).add_edge(START, f"n{number}")
    return builder.compile(checkpointer=InMemorySaver())


def saying(text):
    return {"messages": [AIMessage(text)]}


def asking(value):
    async def ask(state):
        return saying(repr(interrupt(value)))

    return ask


class CallingModel(Model):
    def bind_tools(self, *_, **__):
        return self


def calling_once(name, **arguments):
    async def script(messages):
        if messages[-1].type == "tool":
            yield f"Got {messages[-1].text}"
        else:
            yield "Wait. "
            yield calling(name, **arguments)

    return CallingModel(script=script)


@pytest.fixture
async def run_with(worker, serve, client):
    """Gives a function that serves a graph, and returns a run with it as the agent."""

    async def run_with(graph, mode="event", **options):
        app = FastAPI()
        add_langgraph_fastapi_endpoint(app, LangGraphAgent(name="graph", graph=graph, **MODES[mode]))
        ag_ui.offer(worker, await stack.enter_async_context(hosted(app)), **options)
        await serve(worker)
        return await client.create_run(agents=["assistant"])

    async with AsyncExitStack() as stack:
        yield run_with


async def test_what_a_node_returns_is_shown_in_order_and_the_state_holds_no_chat(run_with):
    async def node(state):
        call = AIMessage("Looking.", tool_calls=[{"name": "look", "args": {"at": 1}, "id": "c"}])
        thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]}
        last = AIMessage([thought, {"type": "text", "text": "Done."}])
        return {"messages": [call, ToolMessage("Seen", tool_call_id="c"), last], "count": 1}

    run = await run_with(graph_of(node))
    for _ in range(2):
        assert (await answer(run)).parts == (Reasoning("Hmm."), Text("Done."))
    messages = (await run.state()).messages
    assert [message.text for message in messages] == ["Hi", "Looking.", "Seen", "Done."] * 2
    assert [part.value for part in messages[1].parts if part.type == "data"] == [{"count": 1}]
    assert messages[1].parts[-1].arguments == {"at": 1}


@pytest.mark.parametrize("mode", MODES)
async def test_each_interrupt_is_a_question_whose_answer_the_graph_gets_unchanged(run_with, mode):
    form = {"question": "Sure?", "choices": [True, False]}

    async def node(state):
        return saying(repr([interrupt("How many?"), interrupt(form), interrupt([1])]))

    run = await run_with(graph_of(node), mode)
    sent = await run.send("Hi")
    for prompt, choices, data, value in [
        ("How many?", None, None, "42"),
        ("Sure?", (True, False), form, False),
        ("The agent needs an answer.", None, [1], {"a": ""}),
    ]:
        (question,) = (await until(run, lambda state: state.questions)).questions
        assert (question.prompt, question.choices, question.data) == (prompt, choices, data)
        await run.answer(question.id, value)
    assert [message.parts for message in await sent.result()] == [(Text("['42', False, {'a': ''}]"),)]


@pytest.mark.parametrize("mode", ["event", "outcome"])
async def test_interrupts_at_once_each_get_their_own_answer(run_with, mode):
    run = await run_with(graph_of(asking("a"), asking("b")), mode)
    questions, text = await answering(run, "Hi", 1, 2)
    assert text == ("1\n\n2" if questions[0].prompt == "a" else "2\n\n1")


async def test_interrupts_at_once_that_have_no_ids_fail_the_turn_before_anyone_answers(run_with):
    run = await run_with(graph_of(asking("a"), asking("b")), "bare event")
    assert "emit_interrupt_outcome" in await failure(run)


async def test_an_interrupt_that_names_its_call_is_an_approval(run_with):
    run = await run_with(looping(calling_once("deploy"), [deploy]).compile(checkpointer=InMemorySaver()))
    (question,), text = await answering(run, "Hi", True)
    assert (question.call.name, text) == ("deploy", "Wait. Got done")
    assert (await answering(run, "Hi", False))[1] == "Wait. Got denied"
    assert [is_error for *_, is_error in await results(run)] == [False, True]


async def test_langchains_middleware_gets_its_decisions(run_with):
    middleware = [HumanInTheLoopMiddleware({"add": True})]
    model = calling_once("add", a=1, b=2)
    run = await run_with(create_agent(model, [add], middleware=middleware, checkpointer=InMemorySaver()))
    (question,), text = await answering(run, "Hi", True)
    assert (question.call.arguments, text) == ({"a": 1, "b": 2}, "Wait. Got 3")
    assert await results(run) == [("add", "3", False)]
    assert "denied" in (await answering(run, "Hi", False))[1]


async def test_a_tool_may_ask_and_a_node_may_ask_after_it(run_with):
    async def book() -> str:
        """Book a table."""
        return interrupt("When?")

    async def script(messages):
        yield f"{messages[-1].text}, {interrupt('Who?')}" if messages[-1].type == "tool" else calling("book")

    run = await run_with(looping(Model(script=script), [book]).compile(checkpointer=InMemorySaver()))
    sent = await run.send("Hi")
    for value in ("Noon", "Ann"):
        await run.answer((await until(run, lambda state: state.questions)).questions[0].id, value)
    assert (await sent.result())[-1].text == "Noon, Ann"
    assert await results(run) == [("book", "Noon", False)]


@pytest.mark.parametrize("streams", [True, False])
async def test_a_screen_runs_a_senders_tool_which_no_later_turn_is_offered(run_with, streams):
    model = calling_once("pick", of="colours")

    async def node(state):
        if not state["tools"]:
            return saying(" | ".join(message.text for message in state["messages"]))
        if streams or state["messages"][-1].type == "tool":
            return {"messages": [await model.ainvoke(state["messages"])]}
        return {"messages": [AIMessage("Wait. ", tool_calls=calling("pick", of="colours").tool_calls)]}

    run = await run_with(graph_of(node), keep_thread=True)
    sent = await run.send("Hi", tools=[ToolSpec("pick", "Pick one.", {"type": "object"})])
    assert await run_on_screen(run, "red") == ("pick", {"of": "colours"})
    assert [message.text for message in await sent.result()] == ["Wait. ", "Got red"]
    assert await said(run, "And?") == "Hi | Wait.  | red | Got red | And?"


async def test_a_kept_thread_has_each_message_once_also_after_the_server_has_lost_it(run_with):
    threads, seen = [], []

    async def node(state, config):
        threads.append(config["configurable"]["thread_id"])
        seen.append([message.text for message in state["messages"]])
        return {"messages": [AIMessage(long), AIMessage(str(len(threads)))]}

    long = "x" * 100
    graph = graph_of(node)
    run = await run_with(graph, keep_thread=True)
    await answer(run, "a", files=[File("image/png", PNG, name="a.png")])
    await answer(run, long)
    await answer(run, "c")
    graph.checkpointer.delete_thread(threads[0])
    await answer(run, "d")
    chat = ["a", long, "1", long, long, "2", "c", long, "3", "d"]
    assert (seen, len(set(threads))) == ([chat[:1], chat[:4], chat[:7], chat], 1)


async def test_a_kept_thread_does_not_get_back_what_the_graph_has_removed(run_with):
    async def node(state):
        removals = [RemoveMessage(message.id) for message in state["messages"]]
        return {"messages": [*removals, AIMessage("".join(message.text for message in state["messages"]))]}

    run = await run_with(graph_of(node), keep_thread=True)
    assert [await said(run, text) for text in "abc"] == ["a", "ab", "abc"]


async def test_a_send_in_place_of_an_answer_leaves_the_interrupted_thread(run_with):
    async def node(state):
        return {"count": interrupt("How many?")} if state["messages"][-1].text == "Ask" else saying("Fine")

    run = await run_with(graph_of(node), keep_thread=True)
    await answer(run)
    await run.send("Ask")
    await until(run, lambda state: state.questions)
    assert await said(run) == "Fine"
