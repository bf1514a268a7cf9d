"""What runs is exactly what was approved."""

import asyncio
from unittest.mock import Mock

import pytest

import runwire
from runwire_actors.rules.run.tools.changed_arguments import changed_arguments
from tests.support.stage import refusal, until


@pytest.fixture
def paid(worker):
    paid = []

    @worker.tool(approval=True)
    async def pay(amount: int, memo: str = "") -> str:
        paid.append((amount, len(memo)))
        return "paid"

    return paid


async def asked(run, work):
    task = asyncio.create_task(work)
    return task, (await until(run, lambda state: state.questions)).questions[0].id


async def paying(run, puppet, **arguments):
    await run.send("Pay")
    turn = (await puppet.turn()).turn
    return turn, *await asked(run, turn.call_tools([runwire.ToolCall("pay", {"amount": 1000, **arguments})]))


@pytest.mark.parametrize("memo", ["", "x" * 100_000], ids=["small", "large"])
async def test_other_arguments_run_in_place_of_the_models_and_it_is_told(paid, run, puppet, memo):
    turn, calling, question = await paying(run, puppet, memo=memo)
    await run.answer(question, True, arguments={"amount": 10, "memo": memo})
    (result,) = await calling
    assert (paid, result.is_error, result.edited) == ([(10, len(memo))], False, True)
    told = runwire.to_openai(await turn.history())[-1]["content"]
    assert (
        told == result.output and 'changed the arguments to {"amount":10,' in told and told.endswith("paid")
    )


async def test_the_same_arguments_again_are_no_change(paid, run, puppet):
    _, calling, question = await paying(run, puppet)
    await run.answer(question, True, arguments={"amount": 1000})
    assert (await calling)[0].output == "paid"


async def test_arguments_that_do_not_fit_are_refused_and_the_question_stays(paid, run, puppet):
    _, calling, question = await paying(run, puppet)
    for value, arguments, cause in [
        (True, {"amount": "secret"}, 'arguments.amount: the value is not of type "integer"'),
        (True, {}, '"amount" is a required'),
        (True, {"amount": 1, "to": "me"}, "'to' was unexpected"),
        (True, [10], "object"),
        (False, {"amount": 1}, "only with an answer that approves"),
    ]:
        error = await refusal(run.answer(question, value, arguments=arguments))
        assert error.code == "invalid" and cause in error.message
    await run.answer(question, True, arguments={"amount": 1})
    await calling
    assert paid == [(1, 0)]


def test_a_schema_cannot_make_the_broker_read_what_it_refers_to(tmp_path):
    (anything := tmp_path / "schema.json").write_text("{}")
    call = Mock(parameters={"$ref": anything.as_uri()}, round=0, **{"part.arguments": {}})
    with pytest.raises(runwire.RunwireError, match="does not fit the tool"):
        changed_arguments(Mock(rounds=[Mock(reported=False)]), call, Mock(value=True, arguments={"a": 1}))


async def test_a_call_that_its_agent_runs_and_a_plain_question_take_no_arguments(run, puppet):
    await run.send("Pay")
    turn = (await puppet.turn()).turn
    call = await turn.report_call(runwire.ToolCall("pay", {"amount": 1000}))
    for work, cause in [
        (call.ask_approval(), "runs this call itself"),
        (turn.ask("Sure?"), "approves a call"),
    ]:
        task, question = await asked(run, work)
        assert cause in (await refusal(run.answer(question, True, arguments={"amount": 10}))).message
        await run.answer(question, False)
        assert await task is False


async def test_the_result_of_a_call_that_was_never_approved_says_that_it_was_not_run(paid, run, puppet):
    _, calling, _ = await paying(run, puppet)
    await run.stop()
    await refusal(calling)
    assert (paid, (await run.state()).messages[-1].text[:20]) == ([], "The call was not run")
