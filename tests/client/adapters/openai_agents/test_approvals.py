"""Approvals, and what becomes of them when the worker is replaced."""

import asyncio
import json

import agents
import pytest

import runwire
from runwire.adapters.openai_agents import offer
from tests.client.adapters.conversation import answering, results, said
from tests.client.adapters.model_server import HOLD
from tests.client.adapters.openai_agents.scripts import CLOSED, call
from tests.support.stage import until


class Bank:
    """An agent that can pay, and workers that serve it one after the other."""

    def __init__(self, serve, client):
        self._serve, self._client = serve, client
        self.paid, self.checkpoints = [], []
        self.is_paying, self.may_finish = asyncio.Event(), asyncio.Event()
        self.may_finish.set()

        @agents.function_tool(needs_approval=True)
        async def pay(context: agents.RunContextWrapper, amount: int) -> str:
            self.paid.append(amount)
            self.is_paying.set()
            await self.may_finish.wait()
            return f"paid {amount} with {len(context.context['token'])}"

        @agents.function_tool
        def log() -> str:
            self.paid.append("log")
            return "logged"

        self.tools = [pay, log]

    def _per_turn(self, turn):
        self.turn = turn
        self.checkpoints.append(turn.checkpoint)
        return {"context": {"token": "hunter2"}}

    async def deploy(self, agent):
        self.worker = runwire.Worker()
        offer(self.worker, agent, name="helper", per_turn=self._per_turn)
        self.serving = await self._serve(self.worker)
        return await self._client.create_run("chat", agents=["helper"])

    async def drain(self):
        await self.worker.drain()
        await self.serving

    async def kill(self):
        """End the worker's turn with no word to the broker, which learns of it from the lease."""
        self.turn._job.cancel()
        await self.drain()


@pytest.fixture
def bank(serve, client):
    return Bank(serve, client)


async def open_questions(run, count):
    return (await until(run, lambda state: len(state.questions) == count)).questions


async def test_an_approved_call_runs_and_a_denials_note_reaches_the_model(api, bank):
    api.play(
        api.reply(calls=[call("pay", "a", amount=1), call("pay", "b", amount=2)], reasoning="Pay"), "Done."
    )
    run = await bank.deploy(api.agent(tools=bank.tools))
    sent = await run.send("Pay")
    one, two = await open_questions(run, 2)
    await run.answer(one.id, True)
    await run.answer(two.id, False, note="Too much")
    await sent.result()
    assert bank.paid == [one.call.arguments["amount"]] == [1]
    in_turn = json.loads(api.sent)
    assert "Too much" in api.sent
    await said(run)
    assert all(item in json.loads(api.sent) for item in in_turn)
    assert (await run.state()).usage.input_tokens == 30


@pytest.mark.settings(lease_s=0.5)
@pytest.mark.parametrize("leave", [Bank.drain, Bank.kill])
async def test_open_approvals_outlive_the_worker_and_each_call_runs_once(api, model, bank, leave):
    def agent():
        last = api.agent("Last")
        return api.agent(handoffs=[api.agent("Payer", tools=bank.tools, handoffs=[last])])

    calls = [call("log"), call("pay", "a", amount=1), call("pay", "b", amount=2), call("transfer_to_last")]
    handoff = api.reply(calls=[call("transfer_to_payer")])
    api.play("Hello.", handoff, api.reply("Paying.", calls=calls, reasoning="Pay"), "Done.")
    run = await bank.deploy(agent())
    await said(run, "An earlier message")
    sent = await run.send("Pay")
    one, two = await open_questions(run, 2)
    await run.answer(one.id, True)
    await leave(bank)
    await bank.deploy(agent())
    assert await open_questions(run, 1) == (two,)
    await run.answer(two.id, True)
    messages = await sent.result()
    assert [(m.annotations["speaker"], m.text) for m in messages if m.text] == [
        ("Payer", "Paying."),
        ("Last", "Done."),
    ]
    assert (bank.paid, len(model.requests), bank.turn.attempt) == (["log", 1, 2], 4, 2)
    assert [is_error for _, _, is_error in await results(run)] == [False] * 5
    assert "An earlier message" in api.sent and "paid 2 with 7" in api.sent
    stored = json.dumps(bank.checkpoints)
    assert "pause" in stored and "hunter2" not in stored and "An earlier message" not in stored
    assert (await run.state()).usage.input_tokens == 40


async def test_a_denial_and_a_steer_that_come_between_workers_reach_the_model(chat, bank):
    chat.play(chat.reply(calls=[call("pay", amount=1)]), "Not paid.")
    run = await bank.deploy(chat.agent(tools=bank.tools))
    sent = await run.send("Pay")
    (question,) = await open_questions(run, 1)
    await bank.drain()
    await run.send("Be brief", mode="steer")
    await run.answer(question.id, False, note="Too much")
    await bank.deploy(chat.agent(tools=bank.tools))
    assert (await sent.result())[-1].text == "Not paid."
    assert "Too much" in chat.sent and "Be brief" in chat.sent and not bank.paid


@pytest.mark.settings(lease_s=0.5)
async def test_a_call_that_may_have_started_is_not_run_again(chat, bank):
    chat.play(chat.reply(calls=[call("pay", amount=1)]), "Please check.")
    bank.may_finish.clear()
    run = await bank.deploy(chat.agent(tools=bank.tools))
    sent = await run.send("Pay")
    await run.answer((await open_questions(run, 1))[0].id, True)
    await bank.is_paying.wait()
    await bank.kill()
    await bank.deploy(chat.agent(tools=bank.tools))
    assert (await sent.result())[-1].text == "Please check."
    assert bank.paid == [1] and "may or may not" in chat.sent


@pytest.mark.settings(lease_s=0.5)
async def test_a_worker_that_dies_after_an_approval_is_followed_from_its_last_round(chat, bank):
    rounds = [chat.reply(calls=[call("pay", amount=1)]), chat.reply(calls=[call("log")])]
    chat.play(*rounds, [*chat.reply("Half", ending=CLOSED), HOLD], "Done.")
    run = await bank.deploy(chat.agent(tools=bank.tools))
    sent = await run.send("Pay")
    await run.answer((await open_questions(run, 1))[0].id, True)
    await until(run, lambda state: state.messages[-1].text == "Half")
    await bank.kill()
    await bank.deploy(chat.agent(tools=bank.tools))
    assert "".join(message.text for message in await sent.result()) == "Done."
    assert bank.paid == [1, "log"] and "paid 1" in chat.sent and "logged" in chat.sent


async def test_the_approval_of_an_agent_as_a_tool_outlives_the_worker(chat, bank):
    def agent():
        inner = chat.agent("Payer", tools=bank.tools)
        return chat.agent(tools=[inner.as_tool("payer", "Pays", on_stream=lambda _: None)])

    outer, inner = call("payer", "same", input="Pay"), call("pay", "same", amount=1)
    chat.play(chat.reply(calls=[outer]), chat.reply(calls=[inner]), "Paid.", "Done.")
    run = await bank.deploy(agent())
    sent = await run.send("Pay")
    (question,) = await open_questions(run, 1)
    await bank.drain()
    await bank.deploy(agent())
    await run.answer(question.id, True)
    assert (await sent.result())[-1].text == "Done."
    assert bank.paid == [question.call.arguments["amount"]] == [1]
    assert ("payer", "Paid.", False) in await results(run)
    assert "hunter2" not in json.dumps(bank.checkpoints)
    await said(run)
    assert "amount" not in chat.sent


@pytest.mark.parametrize("name", ["Helper", "Renamed"])
async def test_a_deploy_that_removes_the_tool_fails_one_turn(chat, bank, name):
    chat.play(chat.reply(calls=[call("pay", amount=1)]), "Hello.")
    run = await bank.deploy(chat.agent(tools=bank.tools))
    sent = await run.send("Pay")
    (question,) = await open_questions(run, 1)
    await bank.drain()
    await bank.deploy(chat.agent(name))
    await run.answer(question.id, True)
    with pytest.raises(runwire.TurnEnded, match="has changed"):
        await sent.result()
    assert await said(run) == "Hello."


async def test_a_send_in_place_of_an_answer_runs_nothing(chat, bank):
    chat.play(chat.reply(calls=[call("pay", amount=1)]), "Fine.")
    run = await bank.deploy(chat.agent(tools=bank.tools))
    await run.send("Pay")
    await open_questions(run, 1)
    assert (await said(run, "Never mind"), bank.paid) == ("Fine.", [])


async def test_a_hosted_mcp_approval_is_sent_once(responses, model, start):
    asked = {"name": "ship", "arguments": "{}", "server_label": "shop"}
    request = {"type": "mcp_approval_request", "id": "ask", **asked}
    done = {"type": "mcp_call", "id": "mcp", "approval_request_id": "ask", "output": "shipped", **asked}
    responses.play(responses.reply(hosted=[request]), responses.reply("Done.", hosted=[done]), "Bye.")
    tool = agents.HostedMCPTool({"type": "mcp", "server_label": "shop", "server_url": model.url})
    run = await start(responses.agent(tools=[tool]))
    assert (await answering(run, "Ship", True))[1] == "Done."
    assert "mcp_approval_response" in responses.sent
    await said(run)
    assert "approval_re" not in responses.sent and "shipped" in responses.sent


async def test_an_approval_is_rememberable_unless_a_function_decides_on_it(chat, bank):
    @agents.function_tool(needs_approval=lambda _, arguments, __: arguments["amount"] > 100)
    def lend(amount: int) -> str:
        return "lent"

    chat.play(chat.reply(calls=[call("pay", amount=1), call("lend", amount=101)]))
    run = await bank.deploy(chat.agent(tools=[*bank.tools, lend]))
    await run.send("Pay")
    questions = await open_questions(run, 2)
    assert {each.call.name: each.rememberable for each in questions} == {"pay": True, "lend": False}


async def test_calls_with_one_id_are_each_asked_about_and_run_across_rounds_and_workers(chat, bank):
    one, two, three = (call("pay", "call_0", amount=amount) for amount in (1, 2, 3))
    chat.play(chat.reply(calls=[one, two]), chat.reply(calls=[three]), "Done.")
    run = await bank.deploy(chat.agent(tools=bank.tools))
    sent = await run.send("Pay")
    questions = await open_questions(run, 2)
    await bank.drain()
    for question in questions:
        await run.answer(question.id, True)
    await bank.deploy(chat.agent(tools=bank.tools))
    await run.answer((await open_questions(run, 1))[0].id, True)
    await sent.result()
    assert [output for _, output, _ in await results(run)] == [f"paid {n} with 7" for n in (1, 2, 3)]


async def test_a_call_that_the_sdk_skips_for_its_id_does_not_get_the_earlier_result(responses, bank):
    responses.play(*(responses.reply(calls=[call("log")]) for _ in range(2)), "Done.")
    run = await bank.deploy(responses.agent(tools=bank.tools))
    await said(run)
    assert ([is_error for _, _, is_error in await results(run)], bank.paid) == ([False, True], ["log"])
