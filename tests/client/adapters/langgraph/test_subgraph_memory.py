"""A subgraph with `checkpointer=True` remembers between turns, as far as the transcript goes."""

import json

from langchain.agents import create_agent

import runwire
from tests.client.adapters.conversation import said
from tests.client.adapters.langgraph.graphs import chain, chat_openai, last_sent, noting, says
from tests.support.sample_files import PNG


async def test_its_own_state_lasts_and_an_edit_rolls_it_back(start):
    expert = noting(checkpointer=True)

    async def consult(state):
        notes = (await expert.ainvoke({"messages": [state["messages"][-1].text]}))["notes"]
        return {"messages": [("ai", " ".join(notes))]}

    run = await start(chain(consult))
    assert [await said(run, "a"), await said(run, "b", id="b")] == ["a", "a b"]
    assert await said(run, "c", replaces="b") == "a c"


async def test_it_does_not_hold_on_to_a_file_that_its_model_refuses(start, model):
    model.play(lambda request: (400, "No images") if "image_url" in json.dumps(request) else says("Fine."))
    expert = create_agent(chat_openai(model), checkpointer=True)

    async def consult(state):
        return {"messages": (await expert.ainvoke({"messages": state["messages"][-1:]}))["messages"][-1:]}

    run = await start(chain(consult))
    assert [await said(run, files=[runwire.File("image/png", PNG)]), await said(run)] == ["Fine."] * 2
    assert [role for role, _ in last_sent(model)] == ["user", "assistant", "user"]
