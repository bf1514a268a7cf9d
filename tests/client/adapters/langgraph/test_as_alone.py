"""A model is sent the same under runwire as when its graph runs alone, with a checkpointer."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, SummarizationMiddleware, before_agent
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import runwire
from tests.client.adapters.conversation import said
from tests.client.adapters.langgraph.graphs import calls, chain, chat_openai, recorded, redact_results, says
from tests.interop.langgraph_agent import add, calling, looping
from tests.support.sample_files import PNG, in_base64

THREAD = {"configurable": {"thread_id": "alone"}}


def look() -> list:
    """Look somebody up."""
    return [{"type": "text", "text": "Write to bob@example.com"}]


def draw() -> list:
    """Draw a picture."""
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{in_base64(PNG)}"}}
    return [{"type": "text", "text": "A dot"}, picture, {"type": "text", "text": "Enlarged"}, picture]


@tool(return_direct=True)
def close() -> str:
    """End the turn."""
    return "Closed"


def reply(request):
    last = request["messages"][-1]
    if "tools" not in request:
        return says(f"A summary of {len(last['content'])} characters")
    if last["role"] == "tool":
        return says("Ask cy@example.com")
    by_word = {
        "both": calls("For di@example.com", add={"a": 1, "b": 2}, look={}),
        "draw": calls(draw={}),
        "close": calls(close={}),
    }
    return by_word.get(last["content"], says(f"Of {len(request['messages'])}"))


@before_agent
def remind_and_trim(state, _):
    messages = state["messages"]
    starts = [position for position, message in enumerate(messages) if message.type == "human"]
    old = [message for message in messages[: starts[-3:][0]] if message.type != "system"]
    return {"messages": [*(RemoveMessage(message.id) for message in old), SystemMessage(f"{len(messages)}")]}


MIDDLEWARE = {
    "none": lambda _: [],
    "summaries": lambda model: [
        SummarizationMiddleware(model, trigger=("messages", 7), keep=("messages", 2))
    ],
    "system messages and trimming": lambda _: [remind_and_trim],
    "redaction": lambda _: [PIIMiddleware("email", apply_to_output=True), redact_results],
}


@pytest.mark.parametrize("middleware", MIDDLEWARE.values(), ids=MIDDLEWARE)
async def test_an_agent_with_tools_sends_the_same_requests(start, model, middleware):
    model.play(reply)
    chat = chat_openai(model, streaming=True)
    tools = [add, look, draw, close]
    agent = create_agent(chat, tools, middleware=middleware(chat), checkpointer=InMemorySaver())
    prompts = ["I am ann@example.com", "both", "close", "draw", "both", "Bye"]
    for prompt in prompts:
        await agent.ainvoke({"messages": [("user", prompt)]}, THREAD)
    alone, model.requests = model.requests, []
    run = await start(agent)
    for prompt in prompts:
        await said(run, prompt)
    assert [request["messages"] for request in model.requests] == [request["messages"] for request in alone]


async def test_signatures_ids_and_artifacts_come_back_and_no_checkpoint_holds_them(start, monkeypatch):
    @tool(response_format="content_and_artifact")
    def search():
        """Search."""
        return "One hit", {"hits": [b"raw"]}

    signed = [{"type": "thinking", "thinking": "Hm", "signature": "s", "index": 0}]
    long_id = "call__thought__" + "x" * 300
    prompts, saved = [], []
    monkeypatch.setattr(runwire.Turn, "save_checkpoint", lambda _, value: saved.append(value))
    thinking = AIMessageChunk(signed, id="msg_1", name="ada", response_metadata={"model_name": "m"})
    answer = AIMessageChunk("Found.", id="msg_2", additional_kwargs={"reasoning_content": "So"})
    chat = recorded(prompts, [thinking, calling("search", long_id)], [answer], ["Ok"])
    run = await start(looping(chat, [search]).compile())
    await said(run)
    await said(run)
    assert prompts[2][:3] == prompts[1]
    assert prompts[2][2].artifact == {"hits": [b"raw"]}
    assert (prompts[2][3].id, prompts[2][3].additional_kwargs) == ("msg_2", {"reasoning_content": "So"})
    assert saved == []


async def test_the_checkpoint_of_a_graph_that_trims_does_not_grow_with_the_chat(start):
    sizes = []

    def trim(state):
        return {
            "messages": [*(RemoveMessage(each.id) for each in state["messages"][:-3]), AIMessage("x" * 999)]
        }

    run = await start(chain(trim), per_turn=lambda turn: sizes.append(len(json.dumps(turn.checkpoint))) or {})
    for _ in range(8):
        await said(run)
    assert 10 < sizes[-1] < 800
