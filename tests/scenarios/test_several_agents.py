import pytest

from tests.support.puppet import idle, texts
from tests.support.stage import Stage, refusal, until

COUNCIL = ["a", "b", "c"]


@pytest.fixture
async def stage(worker, serve):
    stage = Stage(worker, COUNCIL)
    await serve(worker)
    return stage


@pytest.mark.parametrize(
    ("options", "finished", "cut_short"),
    [
        ({}, "a", "bc"),
        ({"order": "sequential"}, "a", "b"),
        ({"order": "sequential", "auto_turns": 5}, "abca", "b"),
    ],
)
async def test_a_resend_ends_every_agent_and_the_rest_never_start(
    client, stage, options, finished, cut_short
):
    run = await client.create_run(agents=COUNCIL, **options)
    first = await run.send("one")
    for agent in finished:
        await (await stage.turn("one", agent)).finish(agent)
    for agent in cut_short:
        await (await stage.turn("one", agent)).write("stale")
    await until(
        run,
        lambda state: (
            [message.status for message in state.messages if message.text in finished]
            == ["complete"] * len(finished)
            and texts(state).count("stale") == len(cut_short)
        ),
    )
    second = await run.send("two", to="c")
    await (await stage.turn("two", "c")).finish("fresh")
    await second.result()
    assert (await refusal(first.result())).state == "superseded"
    assert texts(await run.state()) == ["one", *finished, "two", "fresh"]
    assert sorted(agent for agent, text in stage.started if text == "one") == sorted(finished + cut_short)


@pytest.mark.parametrize("order", ["parallel", "sequential"])
async def test_one_agent_fails_and_the_others_finish(client, worker, serve, order):
    async def member(turn):
        if turn.agent == "b":
            raise RuntimeError
        yield turn.agent

    for name in COUNCIL:
        worker.agent(name=name)(member)
    await serve(worker)
    run = await client.create_run(agents=COUNCIL, order=order)
    assert sorted(message.text for message in await (await run.send("go")).result()) == ["a", "c"]
    assert [turn.state for turn in (await run.state()).turns] == ["completed", "failed", "completed"]


async def test_a_later_agent_reads_an_earlier_answer_as_context(client, stage):
    run = await client.create_run(agents=["a", "b"], order="sequential")
    await run.send("go")
    await (await stage.turn("go", "a")).finish("first")
    history = await (await stage.turn("go", "b")).turn.history()
    assert [(message.role, message.text) for message in history] == [("user", "go"), ("context", "first")]


async def test_mute_mentions_and_set_agents_decide_who_answers(client, stage):
    run = await client.create_run(agents=COUNCIL, mentions=True)

    async def answering(text):
        await run.send(text)
        return [turn.agent for turn in (await run.state()).turns]

    await run.mute("b")
    assert await answering("all") == ["a", "c"]
    assert await answering("@b you") == ["b"]
    assert (await refusal(run.set_agents(["b"]))).code == "run_busy"
    error = await refusal(run.send("lost", to="d"))
    assert (error.code, "'d'" in error.message) == ("not_found", True)
    await (await stage.turn("@b you", "b")).finish("yes")
    await until(run, idle)
    await run.set_agents(["c", "b"])
    await run.unmute("b")
    assert await answering("@a is gone") == ["c", "b"]
