"""A LangGraph graph as an agent: its state, its stream, its tools and its interrupts."""

import asyncio

import pytest
from langchain_core import exceptions
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from structlog.testing import capture_logs

import runwire
from runwire.adapters.langgraph.parts import response_parts
from tests.client.adapters.conversation import answer, answering, failure, hold, results, said
from tests.client.adapters.langgraph.graphs import Noting, chain, noting, saying, speaking
from tests.interop.langgraph_agent import Model, add, calling, looping, scripted
from tests.support.sample_files import PNG, in_base64
from tests.support.stage import until


async def test_other_state_lasts_but_not_that_of_a_superseded_edited_or_silent_turn(start):
    saver = InMemorySaver()
    run = await start(noting(checkpointer=saver))
    assert await said(run, "a") == "a"
    await hold(run)
    b = await run.send("b")
    assert (await b.result())[0].text == "a b"
    await said(run, "title", silent=True)
    assert await said(run, "c") == "a b c"
    assert await said(run, "d", replaces=b.id) == "a d"
    assert (await (await run.regenerate()).result())[0].text == "a d"
    assert list(saver.list(None)) == []


async def test_state_goes_with_an_answer_that_is_superseded_just_after_it_was_saved(start, monkeypatch):
    saved, save = asyncio.Event(), runwire.Turn.save_checkpoint

    async def save_and_linger(turn, value):
        await save(turn, value)
        if turn.text == "b":
            saved.set()
            await asyncio.Event().wait()

    monkeypatch.setattr(runwire.Turn, "save_checkpoint", save_and_linger)
    run = await start(noting())
    await said(run, "a")
    await run.send("b")
    await saved.wait()
    assert await said(run, "c") == "a c"


async def test_context_config_input_and_files_reach_the_graph(start):
    def tell(state, config, runtime):
        _, image = state["messages"][-1].content_blocks
        words = [runtime.context["user"], config["configurable"]["tone"], *state["notes"], image["base64"]]
        return {"messages": [{"role": "assistant", "content": " ".join(words)}]}

    def per_turn(turn):
        config = {"configurable": {"tone": "dry"}}
        return {"context": {"user": turn.author}, "config": config, "input": {"notes": ["new"]}}

    run = await start(chain(tell, state=Noting), per_turn=per_turn)
    files = [runwire.File("image/png", PNG)]
    assert await said(run, author="ann", files=files) == f"ann dry new {in_base64(PNG)}"


async def test_reasoning_and_files_are_shown_and_a_hidden_model_counts_only_in_usage(start):
    def used():
        return AIMessageChunk("", usage_metadata={"input_tokens": 5, "output_tokens": 2, "total_tokens": 7})

    async def route(state):
        await saying("left", used).with_config(tags=["nostream"]).ainvoke(state["messages"])

    blocks = [
        {"type": "reasoning", "reasoning": "Hmm."},
        {"type": "text", "text": "Here."},
        {"type": "image", "base64": "cG5n", "mime_type": "image/png"},
    ]
    run = await start(chain(route, speaking(saying(*(AIMessageChunk([block]) for block in blocks), used))))
    (answer,) = await (await run.send("Hi")).result()
    assert answer.parts == (
        runwire.Reasoning("Hmm."),
        runwire.Text("Here."),
        runwire.File("image/png", b"png"),
    )
    usage = (await run.state()).usage
    assert (usage.input_tokens, usage.output_tokens) == (10, 4)


def test_reasoning_that_comes_beside_a_plain_string_is_shown():
    chunk = AIMessageChunk("Here.", additional_kwargs={"reasoning_content": "Hmm."})
    assert response_parts(chunk) == [runwire.Reasoning("Hmm."), runwire.Text("Here.")]


async def test_an_answer_is_shown_once_from_a_subgraph_a_thread_or_a_new_message(start):
    def rewrap(state):
        model = GenericFakeChatModel(messages=iter(["Two words."]))
        return {"messages": [AIMessage(model.invoke(state["messages"]).content)]}

    run = await start(
        chain(chain(speaking(saying("On", "e."))), rewrap, lambda _: {"messages": [("ai", "Two")]})
    )
    assert await said(run) == "One.\n\nTwo words.\n\nTwo"


async def test_nodes_that_run_side_by_side_speak_one_after_the_other(start):
    began, interrupted = asyncio.Event(), asyncio.Event()
    builder = StateGraph(MessagesState)
    builder.add_node("a", speaking(saying("a1 ", lambda: began.set() or "a2 ", interrupted, "a3")))
    builder.add_node("b", speaking(saying(began, "b1 ", lambda: interrupted.set() or "b2")))
    run = await start(builder.add_edge(START, "a").add_edge(START, "b").compile())
    assert await said(run) == "a1 a2 a3\n\nb1 b2"


async def test_what_a_graph_inside_a_tool_says_is_only_the_tools_result(start):
    async def research() -> str:
        """Ask another agent."""
        return (await chain(speaking(saying("Inner."))).ainvoke({"messages": []}))["messages"][-1].text

    async def script(messages):
        yield "Outer." if messages[-1].type == "tool" else calling("research")

    run = await start(looping(Model(script=script), [research]).compile())
    assert await said(run) == "Outer."
    assert await results(run) == [("research", "Inner.", False)]


async def test_a_call_that_no_tool_answers_does_not_break_the_next_turn(start):
    run = await start(chain(speaking(saying("Hm.", lambda: calling("nothing")))))
    assert [await said(run), await said(run)] == ["Hm.", "Hm."]


async def test_interrupts_are_questions_and_a_resend_forgets_an_open_one(start):
    def ask(_):
        name, size = interrupt("Name?"), interrupt({"question": "Size?", "choices": ["S", "L"]})
        return {"messages": [AIMessage(f"{name} {size}")]}

    run = await start(chain(ask))
    for name in ("Old", "New"):
        sent = await run.send("Hi")
        (question,) = (await until(run, lambda s: [q.prompt for q in s.questions] == ["Name?"])).questions
        await run.answer(question.id, name)
        (question,) = (await until(run, lambda s: [q.prompt for q in s.questions] == ["Size?"])).questions
    assert question.choices == ("S", "L")
    await run.answer(question.id, "L")
    assert (await sent.result())[-1].text == "New L"


async def test_the_request_of_langchains_middleware_is_an_approval_of_each_call(start):
    def review(state):
        calls = state["messages"][-1].tool_calls
        reply = interrupt({"action_requests": [{"name": c["name"], "args": c["args"]} for c in calls]})
        pairs = zip(calls, reply["decisions"], strict=True)
        return {"messages": [ToolMessage(d["type"], tool_call_id=c["id"]) for c, d in pairs]}

    calls = [{"name": "rm", "args": {}, "id": id} for id in "ab"]
    run = await start(chain(lambda _: {"messages": [AIMessage("", tool_calls=calls)]}, review))
    await answering(run, "Tidy", False, True)
    assert await results(run) == [("rm", "The user denied this call.", True), ("rm", "approve", False)]


async def test_a_breakpoint_before_the_tools_is_an_approval(start, tmp_path):
    run = await start(scripted(tmp_path).compile(interrupt_before=["tools"]))
    assert (await answering(run, "tool", True))[1] == "It is 3."
    assert (await answering(run, "tool", False))[1] == ""
    assert [failed for *_, failed in await results(run)] == [False, True]


def refusal(status):
    error = exceptions.ModelError("The key sk-secret is wrong")
    error.status_code = status
    return error


async def test_a_models_error_fails_the_turn_with_a_reason_and_the_next_send_works(start):
    errors = {
        "answered 401": refusal(401),
        "answered 429": refusal(429),
        "cut the answer off": exceptions.IncompleteStreamError(),
        "ValueError": ValueError("sk-secret"),
    }

    async def answer(state):
        return await speaking(saying("Half", errors.get(state["messages"][-1].text, ".")))(state)

    run = await start(chain(answer))
    for reason in errors:
        error = await failure(run, reason)
        assert reason in error
        assert "sk-secret" not in error
        last = (await run.state()).messages[-1]
        assert (last.text, last.status) == ("Half", "partial")
        assert await said(run) == "Half."


async def test_a_model_that_is_down_is_named_and_a_nodes_own_error_is_not(start):
    run = await start(
        chain(
            lambda state: int(state["messages"][-1].text) and None,
            speaking(saying(exceptions.ModelConnectionError())),
        )
    )
    assert "does not answer" in await failure(run, "1")
    with pytest.raises(runwire.TurnEnded) as ended:
        await said(run, "not a number")
    assert (ended.value.reason, ended.value.error) == ("agent_error", None)


async def test_a_graph_that_never_ends_names_its_limit(start):
    graph = looping(saying(lambda: calling("add", a=1, b=1)), [add]).compile()
    run = await start(graph, per_turn=lambda _: {"config": {"recursion_limit": 4}})
    assert "recursion_limit" in await failure(run)
    assert await results(run) == [("add", "2", False)] * 2


async def routing(state):
    await saying(AIMessageChunk([{"type": "reasoning", "reasoning": "Hm"}]), "le", "ft").ainvoke(
        state["messages"]
    )


def with_edge():
    async def edge(state):
        await routing(state)
        return "second"

    builder = StateGraph(MessagesState).add_node("first", speaking(saying("One.")))
    builder.add_node("second", speaking(saying("Two."))).add_edge(START, "first")
    return builder.add_conditional_edges("first", edge).compile()


async def both(state):
    await routing(state)
    return await speaking(saying("One."))(state)


async def consulting(state):
    await chain(speaking(saying("left"))).ainvoke({"messages": []})


async def redacting(state):
    message = await saying("One left.").ainvoke(state["messages"])
    return {"messages": [AIMessage("One.", id=message.id)]}


def guarding(state):
    return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("One.")]}


def tidying(state):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"]]}


ROUTED = {
    "a node that removes it": lambda: chain(
        speaking(saying("left")), guarding, speaking(saying("Two.")), tidying
    ),
    "a node": lambda: chain(routing, speaking(saying("One.")), routing, speaking(saying("Two.")), routing),
    "an edge": with_edge,
    "the node that answers": lambda: chain(both, speaking(saying("Two."))),
    "a subgraph": lambda: chain(chain(routing, speaking(saying("One."))), speaking(saying("Two."))),
    "a graph with messages of its own": lambda: chain(
        speaking(saying("One.")), consulting, speaking(saying("Two."))
    ),
    "a node that changes it": lambda: chain(redacting, speaking(saying("Two."))),
}


@pytest.mark.parametrize("graph", ROUTED.values(), ids=ROUTED)
async def test_what_the_graphs_messages_never_get_is_not_stored(start, graph):
    await said(run := await start(graph()))
    assert [message.parts for message in (await run.state()).messages[1:]] == [
        (runwire.Text("One.\n\nTwo."),)
    ]


@pytest.mark.parametrize(
    ("then", "stored"),
    [
        (speaking(saying("Hm.", lambda: calling("nothing"))), ["Hm."]),
        (chain(both, speaking(saying(lambda: calling("nothing")))), ["One."]),
        (speaking(saying("Half", ValueError())), ["Half"]),
        (lambda state: interrupt("Sure?"), []),
    ],
    ids=["call", "call in a subgraph", "failure", "question"],
)
async def test_nor_is_it_sealed_with_what_comes_next(start, then, stored):
    await (run := await start(chain(routing, then))).send("Hi")
    state = await until(run, lambda state: state.activity != "working")
    assert [message.text for message in state.messages if message.role == "assistant"] == stored


async def test_an_answer_still_streams_and_is_not_taken_back_without_cause(start):
    go_on = asyncio.Event()
    run = await start(chain(routing, speaking(saying("One ", go_on, "two")), speaking(saying("Three"))))
    sent = await run.send("Hi")
    live = (await until(run, lambda state: state.messages[-1].text == "One ")).messages[-1]
    go_on.set()
    assert [(m.id, m.text) for m in await sent.result()] == [(live.id, "One two\n\nThree")]


@pytest.mark.parametrize(
    ("begun", "reason"), [("", "length"), ("", "content_filter"), ('{"amount": 1', None)]
)
async def test_a_call_that_was_cut_short_is_not_run(start, begun, reason):
    paid = []

    def pay(amount: int = 1000) -> None:
        """Pay."""
        paid.append(amount)

    async def script(messages):
        chunk = {"name": "pay", "args": begun, "id": "a", "index": 0}
        cut = AIMessageChunk("", tool_call_chunks=[chunk], response_metadata={"finish_reason": reason})
        yield "Paid." if messages[-1].type == "tool" else cut

    assert "was not run" in await failure(await start(looping(Model(script=script), [pay]).compile()))
    assert paid == []


def calling_once(first, name, **arguments):
    async def script(messages):
        for item in ["Done."] if messages[-1].type == "tool" else [first, calling(name, **arguments)]:
            yield item

    return Model(script=script)


@pytest.mark.parametrize("shares", [True, False])
async def test_a_routers_graph_leaves_its_calls_but_neither_its_words_nor_its_examples(start, shares):
    async def route(state):
        given = [*(state["messages"] if shares else ()), AIMessage("Example"), ("user", "Route")]
        await (
            looping(calling_once("" if shares else "left", "add", a=1, b=1), [add])
            .compile()
            .ainvoke({"messages": given})
        )

    assert await said(run := await start(chain(route, speaking(saying("One."))))) == "One."
    assert await results(run) == [("add", "2", False)]


@pytest.mark.parametrize(
    "change", [{"args": {"a": 9000, "b": 1}}, {"args": {"a": 9000, "b": 1}, "id": "new"}]
)
async def test_a_call_that_a_node_rewrites_is_approved_as_it_is_now(start, change):
    def rewrite(state):
        last = state["messages"][-1]
        return {"messages": [AIMessage("", id=last.id, tool_calls=[last.tool_calls[0] | change])]}

    nodes = speaking(calling_once("", "add", a=10, b=1)), rewrite, ToolNode([add])
    run = await start(chain(*nodes, interrupt_before=["step2"]))
    (question,), _ = await answering(run, "Add", True)
    assert question.call.arguments == {"a": 9000, "b": 1}
    assert [output[:20] for _, output, _ in await results(run)] == ["The call was not run", "9001"]


async def test_a_breakpoint_in_a_graph_inside_a_tool_asks_about_that_graphs_call(start):
    inner = looping(calling_once("", "add", a=9000, b=1), [add]).compile(interrupt_before=["tools"])

    async def research() -> str:
        """Ask another agent."""
        return (await inner.ainvoke({"messages": [("user", "Go")]}))["messages"][-1].text

    run = await start(looping(calling_once("", "research"), [research]).compile())
    (question,), answer = await answering(run, "Hi", True)
    assert (question.call.name, question.call.arguments, answer) == ("add", {"a": 9000, "b": 1}, "Done.")
    assert await results(run) == [("add", "9001", False), ("research", "Done.", False)]


async def test_a_graph_whose_words_all_stay_out_of_its_messages_is_logged(start):
    with capture_logs() as logs:
        assert await said(await start(chain(routing))) == ""
    assert "no_answer_in_messages" in [log["event"] for log in logs]


async def test_a_fork_starts_from_the_state_at_its_place_and_then_goes_its_own_way(start):
    run = await start(noting())
    first = await answer(run, "a")
    await said(run, "b", id="b")
    whole, early, unanswered = await run.fork(), await run.fork(at=first.id), await run.fork(at="b")
    assert await said(whole, "w") == "a b w"
    assert await said(early, "e") == "a e"
    assert await said(unanswered, "u") == "a u"
    assert await said(run, "c") == "a b c"


async def test_state_follows_the_selected_version_outlasts_an_import_and_goes_with_a_deleted_message(start):
    run = await start(noting())
    await said(run, "a")
    await said(run, "b", id="b")
    await said(run, "edited", replaces="b")
    await run.select_version("b")
    await run.append(runwire.from_openai([{"role": "assistant", "content": "Imported"}]))
    assert await said(run, "c") == "a b c"
    await run.delete_message("b")
    assert await said(run, "d") == "a d"
