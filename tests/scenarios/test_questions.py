import asyncio

import pytest

import runwire
from tests.support.puppet import idle, texts
from tests.support.stage import refusal, until


@pytest.fixture
def deployed(worker):
    deployed = []

    @worker.tool(approval=True)
    async def deploy() -> str:
        deployed.append(True)
        return "deployed"

    @worker.agent
    async def helper(turn):
        if turn.text == "deploy":
            (result,) = await turn.call_tools([runwire.ToolCall("deploy", {})])
            yield result.output
        elif turn.text == "ask":
            yield await turn.ask("Which?", choices=["red", "blue"])
        elif turn.text.startswith(">"):
            yield await (await turn.spawn("helper", turn.text[1:])).result()
        else:
            yield "fine"

    return deployed


@pytest.fixture
async def run(client, worker, serve, deployed):
    await serve(worker)
    return await client.create_run("chat", agents=["helper"])


async def asked(run, text):
    sent = await run.send(text)
    state = await until(run, lambda state: state.questions)
    assert state.activity == "waiting_for_user"
    return sent, state.questions[0]


@pytest.mark.parametrize("text", ["ask", ">ask"])
async def test_a_question_survives_a_killed_broker_and_one_of_two_answers_wins(site, worker, deployed, text):
    async with site.process() as broker:
        serving = asyncio.create_task(worker.serve(broker.url))
        async with site.connect(broker) as client:
            _, question = await asked(await client.create_run("chat", agents=["helper"]), text)
        await broker.restart()
        async with site.connect(broker) as one, site.connect(broker) as other:
            runs = {"red": one.run("chat"), "blue": other.run("chat")}
            assert [(await run.state()).questions for run in runs.values()] == [(question,)] * 2
            answers = [run.answer(question.id, value) for value, run in runs.items()]
            replies = dict(zip(runs, await asyncio.gather(*answers, return_exceptions=True), strict=True))
            (winner,) = [value for value, reply in replies.items() if reply is None]
            assert [reply.code for reply in replies.values() if reply] == ["already_answered"]
            for run in runs.values():
                assert texts(await until(run, idle)) == [text, winner]
        serving.cancel()
        await asyncio.wait([serving])


@pytest.mark.parametrize("text", ["deploy", ">>deploy"])
async def test_a_superseded_approval_leaves_and_a_late_answer_runs_nothing(run, deployed, text):
    _, question = await asked(run, text)
    sent = await run.send("never mind")
    assert not (await run.state()).questions
    assert (await refusal(run.answer(question.id, True))).code == "not_found"
    await sent.result()
    assert not deployed
    assert not await run.why()


@pytest.mark.parametrize("value", ["false", "true", 1, 0, None, [True]])
async def test_an_approval_takes_only_a_boolean(run, deployed, value):
    sent, question = await asked(run, "deploy")
    assert question.call.name == "deploy"
    error = await refusal(run.answer(question.id, value))
    assert (error.code, error.message) == ("invalid", "The answer must be one of [true,false].")
    await run.answer(question.id, False, note="Not today")
    assert "Not today" in (await sent.result())[-1].text
    assert not deployed


@pytest.mark.parametrize("at", ["chat", "chat~1", "chat~101"])
async def test_a_grandchilds_approval_shows_and_is_answered_at_any_run_above(client, run, deployed, at):
    sent, question = await asked(run, ">>deploy")
    assert question.run_id == "chat~101"
    await client.run(at).answer(question.id, True)
    assert [message.text for message in await sent.result()] == ["deployed"]
    assert deployed == [True]
    assert (await refusal(run.answer(question.id, True))).code == "already_answered"
    assert not (await run.state()).questions


async def test_a_question_that_the_run_does_not_have_is_not_found(client, run):
    sent, question = await asked(run, ">ask")
    other = await client.create_run("chat2", agents=["helper"])
    for where, id in [(run, "nope"), (run, "chat~7~q1"), (run, "chat~1~q9"), (other, question.id)]:
        assert (await refusal(where.answer(id, "red"))).code == "not_found"
    await run.answer(question.id, "red")
    assert (await sent.result())[0].text == "red"


@pytest.mark.parametrize("end", ["stop", "delete"])
async def test_a_question_leaves_the_root_when_a_run_between_is_ended(client, run, end):
    await asked(run, ">>ask")
    await getattr(client.run("chat~1"), end)()
    assert not (await run.state()).questions


async def test_why_follows_a_tree_down_to_the_person(client, run):
    await asked(run, ">>deploy")
    expected = {
        ("chat", "turn", "sub-agents"),
        ("chat~1", "turn", "sub-agents"),
        ("chat~101", "turn", "tool results"),
        ("chat~101", "round", "1 of 1 results"),
        ("chat~101", "call", "a person's approval"),
        ("chat~101", "question", "a person's answer"),
    }
    for id in ("chat", "chat~1"):
        await until(client.run(id), lambda state: state.turns[0].state == "waiting")
    waits = await run.why()
    assert {(wait.run_id, wait.kind, wait.waits_for) for wait in waits} == expected
    assert {wait.deadline for wait in waits} == {None}


@pytest.mark.parametrize("approved", [True, False])
async def test_an_agent_that_runs_its_own_tool_can_ask_for_its_approval(client, worker, serve, approved):
    @worker.agent
    async def coder(turn):
        call = await turn.report_call(runwire.ToolCall("rm", {}))
        if allowed := await call.ask_approval():
            await call.finish("removed")
        yield str(allowed)

    await serve(worker)
    run = await client.create_run(agents=["coder"])
    sent = await run.send("Clean up")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, approved)
    assert (question.call.name, (await sent.result())[-1].text) == ("rm", str(approved))
    result = next(message.text for message in await run.history() if message.role == "tool")
    assert result == ("removed" if approved else "The user denied this call.")
