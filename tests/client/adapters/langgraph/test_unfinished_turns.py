"""A graph's state after a turn that did not complete agrees with what the transcript shows."""

import asyncio
import base64
from contextlib import suppress

import pytest
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

import runwire
from runwire.adapters.langgraph import offer
from tests.client.adapters.conversation import hold, said
from tests.client.adapters.langgraph.graphs import Noting, chain, noting, recorded, saying, speaking, texts
from tests.interop.langgraph_agent import add, calling, deploy, looping
from tests.support.stage import until


def book(runtime: ToolRuntime) -> Command:
    """Book a table."""
    result = ToolMessage("Booked", tool_call_id=runtime.tool_call_id)
    return Command(update={"notes": ["booked"], "messages": [result]})


def booking(prompts, *last_words):
    """Notes something before a call, in it and after it, and then says `last_words`. Later it recites."""
    first_turn = [
        lambda _: {"notes": ["before"]},
        speaking(saying(lambda: calling("book"))),
        ToolNode([book]),
        lambda _: {"notes": ["after"], "messages": [("system", "Be brief")]},
        speaking(saying(*last_words)),
    ]

    def recite(state):
        prompts.append(texts(state["messages"]))
        return {"messages": [("ai", " ".join(state["notes"]))]}

    builder = chain(*first_turn, state=Noting).builder
    builder.edges.remove(("__start__", "step0"))
    builder.compiled = False
    builder.add_node(recite).set_conditional_entry_point(lambda s: "recite" if s["messages"][1:] else "step0")
    return builder.compile()


@pytest.mark.parametrize("how", ["stop", "interrupt", "failure", "supersede"])
async def test_finished_steps_count_as_far_as_the_transcript_shows_them(start, how):
    prompts = []
    run = await start(booking(prompts, "Before. ", ValueError() if how == "failure" else asyncio.Event()))
    if how == "failure":
        with suppress(runwire.TurnEnded):
            await said(run, "hold")
    else:
        await hold(run)
    if how == "stop":
        await run.stop()
    notes = await said(run, "next", mode="interrupt" if how == "interrupt" else "supersede")
    if how == "supersede":
        assert (notes, prompts[0][2:]) == ("before booked", ["Booked", "I have the results.", "next"])
    else:
        assert (notes, prompts[0][2:]) == ("before booked after", ["Booked", "Be brief", "Before. ", "next"])


async def test_a_stop_as_soon_as_a_result_shows_keeps_what_its_tool_did(start, monkeypatch):
    finish = runwire.Call.finish

    async def finish_and_linger(*arguments, **options):
        await finish(*arguments, **options)
        await asyncio.Event().wait()

    monkeypatch.setattr(runwire.Call, "finish", finish_and_linger)
    run = await start(booking([]))
    await run.send("Hi")
    await until(run, lambda state: state.messages[-1].role == "tool")
    await run.stop()
    assert await said(run) == "before booked"


async def test_a_supersede_keeps_the_step_whose_question_the_transcript_shows(start):
    def ask(state):
        return {"notes": [interrupt("Who?")]} if state["messages"][-1].text == "hold" else None

    async def recite(state):
        words = ["Before. ", asyncio.Event()] if len(state["messages"]) == 1 else ["I know ", *state["notes"]]
        return await speaking(saying(*words))(state)

    run = await start(chain(ask, recite, state=Noting))
    await run.send("hold")
    await run.answer((await until(run, lambda state: state.questions)).questions[0].id, "Ann")
    await until(run, lambda state: state.messages[-1].text == "Before. ")
    assert await said(run) == "I know Ann"


async def test_a_stop_keeps_the_finished_steps_of_a_subgraph_that_is_a_node(start):
    class Booked(MessagesState):
        table: str

    steps = chain(lambda _: {"table": "7"}, speaking(saying("Before. ", asyncio.Event())), state=Booked)
    builder = StateGraph(Booked).add_node("book", steps)
    builder.add_node("recite", lambda state: {"messages": [("ai", state.get("table", "None"))]})
    builder.set_conditional_entry_point(lambda state: "recite" if state["messages"][1:] else "book")
    run = await start(builder.compile())
    await hold(run)
    await run.stop()
    assert await said(run) == "7"


async def test_a_stop_before_any_text_keeps_the_finished_steps(start):
    reached = asyncio.Event()

    async def wait_once(state):
        if not reached.is_set():
            reached.set()
            await asyncio.Event().wait()
        return {"messages": [("ai", " ".join(state["notes"]))]}

    run = await start(chain(lambda s: {"notes": [s["messages"][-1].text]}, wait_once, state=Noting))
    await run.send("a")
    await reached.wait()
    await run.stop()
    assert await said(run, "b") == "a b"


async def test_a_checkpoint_of_release_1_still_opens(worker, serve, client):
    def dumped(*notes):
        encoding, data = JsonPlusSerializer().dumps_typed({"notes": list(notes)})
        return [encoding, base64.b64encode(data).decode()]

    async def as_release_1(turn):
        if turn.text == "old":
            after = turn.message_id
            saved = {"state": dumped("new"), "earlier": dumped("old"), "after": after, "ending": "Done."}
            await turn.write("Done.")
            await turn.save_checkpoint(saved)
            raise runwire.TurnFailed("The graph is not run in this turn.")
        return {}

    offer(worker, noting(), per_turn=as_release_1)
    await serve(worker)
    run = await client.create_run(agents=["assistant"])
    with suppress(runwire.TurnEnded):
        await said(run, "old")
    assert await said(run, "a") == "new a"


async def test_a_stop_while_a_subgraph_asks_keeps_its_finished_rounds_for_the_model(start):
    prompts = []
    chat = recorded(prompts, [calling("add", "1", a=1, b=2)], [calling("deploy", "2")], ["Ok"])
    run = await start(chain(looping(chat, [add, deploy]).compile()))
    await run.send("Hi")
    await until(run, lambda state: state.questions)
    await run.stop()
    await said(run)
    assert [message.type for message in prompts[-1]] == ["human", "ai", "tool", "ai", "tool", "ai", "human"]
