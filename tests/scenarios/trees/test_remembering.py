"""Always allow: for one person, one tool, and one run with all below it."""

import asyncio

import pytest

import runwire
from runwire_actors.rules.run.tools import remembered_approvals
from tests.support.stage import Stage, refusal, until


@pytest.fixture
async def stage(worker, serve):
    async def is_large(call):
        return call.arguments["amount"] > 10

    for name in ("write", "delete"):
        worker.tool(name=name, approval=True)(lambda path="": "ran")
    worker.tool(name="pay", approval=is_large)(lambda amount: "ran")
    stage = Stage(worker)
    await serve(worker)
    return stage


async def use(played, tool, is_reported=False, **arguments):
    call = runwire.ToolCall(tool, arguments)
    if not is_reported:
        return (await played.turn.call_tools([call]))[0].output == "ran"
    reported = await played.turn.report_call(call)
    approved = await reported.ask_approval()
    await reported.finish("ran")
    return approved and ("always" if reported.remembered else True)


async def asked(run, using):
    """The question that `using` opens, and the task that waits for it. None if it ran unasked."""
    task = asyncio.create_task(using)
    asking = asyncio.create_task(until(run, lambda state: state.questions))
    await asyncio.wait([task, asking], return_when=asyncio.FIRST_COMPLETED)
    if task.done():
        asking.cancel()
        assert task.result() is True
        return None, task
    return asking.result().questions[0], task


async def is_asked(run, using):
    question, task = await asked(run, using)
    if question:
        await run.answer(question.id, False)
        await task
    return bool(question)


@pytest.mark.parametrize("is_reported", [False, True])
async def test_an_approval_is_remembered_below_the_run_that_took_it_until_it_is_forgotten(
    run, stage, root, is_reported
):
    (_, one), (_, two) = await stage.spawn(root, "one"), await stage.spawn(root, "two")
    question, using = await asked(run, use(one, "write", is_reported))
    assert (question.rememberable, question.editable) == (True, not is_reported)
    await run.answer(question.id, True, remember=True, author="ada")
    assert (await run.state()).allowed_tools == ("write",)
    assert await using == ("always" if is_reported else True)
    _, leaf = await stage.spawn(two, "leaf")
    assert leaf.turn.allowed_tools == ("write",)
    assert [await is_asked(run, use(each, "write", is_reported)) for each in (root, two, leaf)] == [False] * 3
    assert await is_asked(run, use(one, "delete", is_reported))
    await run.forget_approval("write")
    assert (await run.state()).allowed_tools == ()
    assert await is_asked(run, use(leaf, "write", is_reported))


async def test_it_is_not_remembered_above_or_beside_that_run(client, run, stage, root):
    (kid, one), (_, two) = await stage.spawn(root, "one"), await stage.spawn(root, "two")
    question, using = await asked(run, use(one, "write"))
    await client.run(kid.run_id).answer(question.id, True, remember=True, author="ada")
    await using
    assert [await is_asked(run, use(each, "write")) for each in (one, two, root)] == [False, True, True]


@pytest.mark.parametrize(("author", "asks"), [("bo", False), ("ada", True), (None, True)])
async def test_it_is_remembered_only_for_turns_of_the_one_who_answered(run, stage, root, author, asks):
    question, using = await asked(run, use(root, "write"))
    await run.answer(question.id, True, remember=True, author="bo")
    await using
    await run.send("next", author=author)
    assert await is_asked(run, use(await stage.turn("next"), "write")) == asks


async def test_what_cannot_be_remembered_is_refused_and_stays_open(run, root, monkeypatch):
    for using, value, options in [
        (use(root, "pay", amount=99), True, {}),
        (use(root, "write"), True, {"arguments": {"path": "b"}}),
        (use(root, "write"), False, {}),
        (root.turn.ask("Sure?"), True, {}),
    ]:
        question, task = await asked(run, using)
        assert (await refusal(run.answer(question.id, value, remember=True, **options))).code == "invalid"
        await run.answer(question.id, True)
        assert await task
        assert (await refusal(run.answer(question.id, True, remember=True))).code == "already_answered"
    assert (await run.state()).allowed_tools == ()
    monkeypatch.setattr(remembered_approvals, "MAX_REMEMBERED", 0)
    assert (await refusal(run.answer(question.id, True, remember=True))).code == "limit_reached"


async def test_a_function_still_decides_for_a_tool_whose_name_is_allowed(run, root):
    question, using = await asked(run, use(root, "pay", is_reported=True))
    await run.answer(question.id, True, remember=True, author="ada")
    await using
    assert [await is_asked(run, use(root, "pay", amount=amount)) for amount in (1, 99)] == [False, True]
