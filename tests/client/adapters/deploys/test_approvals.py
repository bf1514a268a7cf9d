"""Approvals that are open under pydantic-ai or LangGraph while the worker is replaced."""

import asyncio
import json
from functools import partial
from typing import Annotated, TypedDict

import pydantic_ai as ai
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph import channels
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import add_messages
from langgraph.types import interrupt
from pydantic_ai.capabilities import Capability
from pydantic_ai.models.function import DeltaToolCall

import runwire
from runwire.adapters import langgraph
from runwire.adapters.langgraph.originals import DEFAULT_SERIALIZER
from tests.client.adapters.conversation import answer, results, said
from tests.client.adapters.deploys import langgraph_bank as graphs
from tests.client.adapters.deploys import ledger, pydantic_ai_bank
from tests.client.adapters.langgraph.graphs import Noting, chain
from tests.client.adapters.pydantic_ai.models import playing
from tests.interop.langgraph_agent import looping
from tests.support.frames import eventually
from tests.support.processes import WorkerProcess
from tests.support.stage import until

pytestmark = pytest.mark.settings(lease_s=0.4)


async def pay_if_approved(context: ai.RunContext, amount: int) -> str:
    if not context.tool_call_approved:
        raise ai.ApprovalRequired
    return await ledger.pay(amount)


AGENTS = {
    "requires_approval": pydantic_ai_bank.agent,
    "ApprovalRequired": partial(pydantic_ai_bank.agent, ai.Tool(pay_if_approved, name="pay")),
    "middleware": graphs.with_middleware,
    "middleware, checkpointer": lambda: graphs.with_middleware(checkpointer=InMemorySaver()),
    "interrupt": graphs.with_interrupt,
    "interrupt, checkpointer": lambda: graphs.with_interrupt(checkpointer=InMemorySaver()),
    "subgraph": lambda: chain(graphs.with_middleware()),
}


async def open_questions(run, count):
    return (await until(run, lambda state: len(state.questions) == count)).questions


async def payments(run, count):
    return sorted(await open_questions(run, count), key=lambda question: question.call.arguments["amount"])


async def without_worker(run):
    """Wait until the broker has taken the turn from its worker."""
    while any(wait.holder for wait in await run.why()):
        await asyncio.sleep(0.02)


def done():
    return sorted(line for line in ledger.noted() if line != "model")


@pytest.mark.settings(max_attempts=1)
@pytest.mark.parametrize(
    ("name", "leave"),
    [
        ("requires_approval", "drain"),
        ("ApprovalRequired", "kill"),
        ("middleware", "drain"),
        ("middleware, checkpointer", "kill"),
        ("interrupt", "kill"),
        ("interrupt, checkpointer", "drain"),
        ("subgraph", "drain"),
    ],
)
async def test_open_approvals_outlive_the_worker_and_the_next_runs_just_the_approved_once(
    workers, name, leave
):
    agent = AGENTS[name]
    run = await workers.deploy(agent())
    await said(run, "An earlier message")
    sent = await run.send("Pay 1 2 3")
    one, two, three = await payments(run, 3)
    await run.answer(one.id, True)
    await getattr(workers, leave)()
    await without_worker(run)
    await run.answer(two.id, False, note="Too much")
    await workers.deploy(agent())
    assert await open_questions(run, 1) == (three,)
    await run.answer(three.id, True)

    *before, last = (message.text for message in await sent.result() if message.text)
    assert before == ["Paying."]
    assert last.startswith("An earlier message | Pay 1 2 3 | saw balance | ")
    assert all(each in last for each in ("saw rates", "paid 1", "denied", "paid 3"))
    assert (done(), ledger.noted().count("model")) == (["balance", "pay 1", "pay 3", "rates"], 4)
    assert sorted(is_error for _, _, is_error in await results(run)) == [False] * 4 + [True]
    later = (await answer(run, "Recall")).text
    assert [later.count(each) for each in ("saw balance", "saw rates", "paid 1", "paid 3")] == [1] * 4


@pytest.mark.settings(lease_s=1)
@pytest.mark.parametrize("module", [pydantic_ai_bank, graphs], ids=["pydantic-ai", "langgraph"])
async def test_approvals_outlive_sigterm_and_sigkill_of_real_workers(module, broker, client, serve):
    drained, killed = [await client.create_run(agents=["assistant"]) for _ in range(2)]
    async with WorkerProcess(f"{module.__name__}:worker", broker.url, "--drain-s=600") as process:
        first = await drained.send("Pay 1")
        (question,) = await payments(drained, 1)
        assert await process.terminate() == 0
        await drained.answer(question.id, True)
        await process.start()
        assert (await first.result())[-1].text.endswith("paid 1")
        second = await killed.send("Pay 2")
        (question,) = await payments(killed, 1)
        await process.kill()
    await without_worker(killed)
    assert (await killed.state()).usage.input_tokens > 0
    await serve(module.worker)
    await killed.answer(question.id, True)
    assert (await second.result())[-1].text.endswith("paid 2")
    assert done() == ["balance", "balance", "pay 1", "pay 2", "rates", "rates"]
    assert ledger.noted().count("model") == 6


@pytest.mark.parametrize("agent", ["requires_approval", "middleware"])
async def test_a_denial_alone_reaches_the_model_and_a_steer_between_workers_is_answered(workers, agent):
    run = await workers.deploy(AGENTS[agent]())
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.drain()
    steer = await run.send("Be brief", mode="steer")
    await run.answer(question.id, False, note="Too much")
    await workers.deploy(AGENTS[agent]())
    assert "Too much" in (await sent.result())[-1].text
    assert "Be brief" in (await steer.result())[-1].text
    assert done() == ["balance", "rates"]


@pytest.mark.parametrize("agent", ["requires_approval", "middleware"])
async def test_a_call_that_may_have_started_is_not_run_again(workers, agent):
    run = await workers.deploy(AGENTS[agent]())
    await run.send("Pay 0")
    await run.answer((await payments(run, 1))[0].id, True)
    await eventually(lambda: "pay 0" in ledger.noted())
    await workers.kill()
    await workers.deploy(AGENTS[agent]())
    (turn,) = (await until(run, lambda state: state.activity == "idle")).turns
    assert turn.reason == ("worker_lost" if agent == "middleware" else None)
    assert done().count("pay 0") == 1 and "may or may not" in str(await results(run))


async def test_the_next_worker_knows_the_prompt_and_sends_the_model_no_second_copy(workers):
    async def pay(context: ai.RunContext, amount: int) -> str:
        return f"paid for {context.prompt!r}"

    run = await workers.deploy(agent := pydantic_ai_bank.agent(ai.Tool(pay, requires_approval=True)))
    await said(run, "Hi")
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.drain()
    await run.answer(question.id, True)
    await workers.deploy(agent)
    assert (await sent.result())[-1].text == "Hi | Pay 1 | saw balance | saw rates | paid for 'Pay 1'"


@pytest.mark.settings(tool_timeout_s=0.5)
@pytest.mark.parametrize(
    ("graph", "approves", "call"),
    [(graphs.with_interrupt, True, "pay 1"), (graphs.with_middleware, False, "rates")],
    ids=["approved", "beside a denied one"],
)
async def test_a_graph_does_not_run_a_call_whose_result_says_that_it_was_not_run(
    serve, client, graph, approves, call
):
    worker = runwire.Worker(slots=1)
    langgraph.offer(worker, graph())

    @worker.agent
    async def busy(turn):
        await turn.write("In the only slot")
        await asyncio.Event().wait()

    await serve(worker)
    run, other = [await client.create_run(agents=[name]) for name in ("assistant", "busy")]
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await other.send("Hi")
    await until(other, lambda state: state.messages[-1].role == "assistant")
    await run.answer(question.id, approves)
    await until(run, lambda state: any("was not run" in message.text for message in state.messages))
    await other.stop()
    with pytest.raises(runwire.TurnEnded, match="timed out"):
        await sent.result()
    assert call not in done()


async def test_an_approved_tool_of_a_capability_that_the_turn_has_loaded_is_still_there(workers):
    load, pay = DeltaToolCall("load_capability", '{"id": "bank"}'), DeltaToolCall("pay", '{"amount": 1}')
    model, _ = playing([{0: load}], [{0: pay}], ["Done."])
    tools = [ai.Tool(ledger.pay, requires_approval=True)]
    bank = Capability(id="bank", description="To pay.", tools=tools, defer_loading=True)
    run = await workers.deploy(ai.Agent(model, capabilities=[bank]))
    sent = await run.send("Pay")
    (question,) = await payments(run, 1)
    await workers.drain()
    await run.answer(question.id, True)
    await workers.deploy(ai.Agent(model, capabilities=[bank]))
    await sent.result()
    assert (await results(run))[-1] == ("pay", "paid 1", False)


@pytest.mark.parametrize("agent", ["requires_approval", "middleware"])
async def test_the_next_worker_may_have_a_shorter_history_and_later_turns_lose_nothing_by_it(workers, agent):
    run = await workers.deploy(AGENTS[agent]())
    await said(run, "Long " * 400)
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.drain()
    await run.answer(question.id, True)
    await workers.deploy(AGENTS[agent](), max_chars=1000)
    last = (await sent.result())[-1].text
    assert last.endswith("paid 1") and "Long" not in last
    await workers.drain()
    await workers.deploy(AGENTS[agent]())
    assert (await said(run, "Recall")).startswith("Long " * 400 + " | Pay 1 | Recall | saw balance")


async def test_a_denied_call_stays_unrun_after_a_deploy_that_no_longer_asks_about_its_tool(workers):
    run = await workers.deploy(graphs.with_middleware())
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.drain()
    await run.answer(question.id, False)
    middleware = [graphs.HumanInTheLoopMiddleware({"other": True})]
    await workers.deploy(graphs.with_interrupt(ledger.pay, middleware=middleware))
    with pytest.raises(runwire.TurnEnded, match="has changed"):
        await sent.result()
    assert "pay 1" not in done()


async def test_a_deploy_that_removes_the_node_that_asked_fails_one_turn(workers):
    run = await workers.deploy(graphs.with_middleware())
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.drain()
    await workers.deploy(graphs.with_interrupt())
    await run.answer(question.id, True)
    with pytest.raises(runwire.TurnEnded, match="has changed"):
        await sent.result()
    assert "pay 1" not in done() and await said(run, "Hello")


async def test_a_call_that_a_graph_asks_about_twice_needs_both_answers(workers):
    agent = partial(graphs.with_middleware, graphs.pay_if_approved)
    run = await workers.deploy(agent())
    sent = await run.send("Pay 1")
    (first,) = await payments(run, 1)
    await run.answer(first.id, True)
    (second,) = (await until(run, lambda state: state.questions not in ((), (first,)))).questions
    await workers.drain()
    await run.answer(second.id, False)
    await workers.deploy(agent())
    await sent.result()
    assert done() == ["balance", "rates"]


@pytest.mark.settings(max_attempts=1)
async def test_a_graphs_questions_outlive_many_workers_with_its_state_and_use_up_no_attempt(workers):
    def prepare(state):
        ledger.note("prepare")
        return {"notes": ["prepared"], "messages": [("ai", "Let me ask.")]}

    def ask(state):
        return {"messages": [("ai", " ".join([*state["notes"], *(interrupt("And?") for _ in range(3))]))]}

    run = await workers.deploy(chain(prepare, ask, state=Noting))
    sent, question = await run.send("Hi"), None
    for word, leave in [("a", workers.kill), ("b", workers.drain), ("c", workers.kill)]:
        (question,) = (
            await until(run, lambda state, old=question: state.questions not in ((), (old,)))
        ).questions
        await leave()
        await without_worker(run)
        assert [wait.waits_for for wait in await run.why()] == ["a person's answer"] * 2
        await workers.deploy(chain(prepare, ask, state=Noting))
        await run.answer(question.id, word)
    assert [message.text for message in await sent.result()] == ["Let me ask.", "prepared a b c"]
    assert done() == ["prepare"]


async def test_a_steer_that_comes_while_a_graphs_question_has_no_worker_gets_its_own_turn(workers):
    def echo(state):
        text = state["messages"][-1].text
        return {"messages": [("ai", interrupt("And?") if text == "Ask" else text)]}

    run = await workers.deploy(chain(echo))
    await run.send("Ask")
    (question,) = await open_questions(run, 1)
    await workers.drain()
    steer = await run.send("Be brief", mode="steer")
    await run.answer(question.id, "Yes")
    await workers.deploy(chain(echo))
    assert (await steer.result())[-1].text == "Be brief"


async def test_a_breakpoint_outlives_the_worker(workers):
    builder = looping(graphs.BankModel(script=graphs.script), [ledger.look, ledger.pay])
    run = await workers.deploy(builder.compile(interrupt_before=["tools"]))
    sent = await run.send("Pay 1")
    for count in (1, 2):
        questions = await open_questions(run, count)
        await workers.drain()
        for question in questions:
            await run.answer(question.id, True)
        await workers.deploy(builder.compile(interrupt_before=["tools"]))
    assert (await sent.result())[-1].text.endswith("paid 1")
    assert (done(), (await run.state()).usage.input_tokens) == (["balance", "pay 1", "rates"], 30)


async def test_an_approval_of_a_graph_inside_a_tool_outlives_the_worker(workers):
    @tool("pay")
    async def delegate(amount: int) -> str:
        """Have another agent pay."""
        state = await graphs.with_middleware().ainvoke({"messages": [HumanMessage(f"Pay {amount + 1}")]})
        return state["messages"][-1].text

    run = await workers.deploy(graphs.with_interrupt(delegate))
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.kill()
    await workers.deploy(graphs.with_interrupt(delegate))
    await run.answer(question.id, True)
    assert (await sent.result())[-1].text.endswith("paid 2")
    assert done() == ["balance", "balance", "pay 2", "rates", "rates"]


async def test_a_call_that_asks_beside_another_in_one_node_gets_its_answer_from_the_next_worker(workers):
    @tool("look")
    async def look_unless_answered(at: str) -> str:
        """A task's answer would go to this, if it ran first."""
        return str(interrupt("Look?")) if "paused" in ledger.noted() and "pay 1" not in done() else "saw"

    @tool("pay")
    async def pay_late(amount: int) -> str:
        """Pay, after the other tool has had time to ask."""
        await asyncio.sleep(0.01)
        return await graphs.pay_if_approved.coroutine(amount)

    builder = looping(graphs.BankModel(script=graphs.script), [look_unless_answered, pay_late])
    run = await workers.deploy(builder.compile())
    sent = await run.send("Pay 1")
    (question,) = await payments(run, 1)
    await workers.drain()
    ledger.note("paused")
    await run.answer(question.id, True)
    await workers.deploy(builder.compile())
    assert (await sent.result())[-1].text == "Pay 1 | saw | saw | paid 1"


def appending(messages, writes):
    return add_messages(messages, [message for write in writes for message in write])


@pytest.mark.parametrize("channel", ["add_messages", "DeltaChannel", "TranscriptChannel"])
async def test_a_pause_stores_neither_the_history_nor_the_config_whatever_the_channel(workers, channel):
    kind = {"add_messages": add_messages, "DeltaChannel": channels.DeltaChannel(appending)}.get(channel)
    kind = kind or pytest.importorskip("langgraph.channels.transcript").TranscriptChannel
    state = TypedDict("State", {"messages": Annotated[list, kind]})  # noqa: UP013

    def ask(state):
        return {"messages": [("ai", f"{interrupt('And?')} {[len(each.text) for each in state['messages']]}")]}

    def graph():
        return chain(chain(ask, state=state), state=state)

    run = await workers.deploy(graph())
    await run.append([runwire.NewMessage("user", "x" * 100_000), runwire.NewMessage("assistant", "Long.")])
    sent = await run.send("Hi")
    (question,) = await open_questions(run, 1)
    await workers.drain()
    await run.answer(question.id, "Yes")
    await workers.deploy(graph())
    await sent.result()
    assert (await run.state()).messages[-1].text.startswith("Yes [100000, 5, 2")
    stored = workers.stored[-1]
    assert len(json.dumps(stored)) < 20_000
    assert "hunter2" not in str(DEFAULT_SERIALIZER.load(stored["pause"]["graph"]["checkpoints"]))


@pytest.mark.settings(max_message_bytes=20_000)
async def test_a_graph_whose_pause_is_too_large_to_store_still_gets_its_answer(workers):
    inner = chain(lambda _: {"notes": ["x" * 30_000]}, lambda _: {"notes": [interrupt("And?")]}, state=Noting)

    async def ask(state):
        return {"messages": [("ai", (await inner.ainvoke({}))["notes"][-1])]}

    run = await workers.deploy(chain(ask))
    sent = await run.send("Hi")
    await run.answer((await open_questions(run, 1))[0].id, "Yes")
    assert (await sent.result())[-1].text == "Yes"
