"""The way of a delta from an agent to the store, and what it costs in requests and commits."""

import asyncio

import pytest

import runwire
from runwire.agents.job_context import job_of
from runwire_actors.services.envelope import Envelope
from runwire_protocol.commands import Why
from tests.support.stage import until


@pytest.fixture
def commits(broker):
    """The puts and the appends of each commit from now on."""
    store, seen = broker._server._store, []
    commit = store.commit
    store.commit = lambda erases, puts, appends: seen.append((puts, appends)) or commit(erases, puts, appends)
    return seen


@pytest.fixture
async def turns(client, worker, serve):
    """Three runs in spaces of their own, each with a turn that has written "a"."""
    started = asyncio.Queue()

    @worker.agent
    async def helper(turn):
        await turn.write("a")
        await turn.set_title("Stored")
        started.put_nowait(turn)
        await asyncio.Event().wait()

    await serve(worker)
    turns = {}
    for space in "xyz":
        run = await client.space(space).create_run("chat", agents=["helper"])
        await run.send("Go")
        turns[run] = await started.get()
    return turns


async def shows(run, text):
    await until(run, lambda state: state.messages[-1].text == text)


async def test_the_deltas_of_turns_in_different_spaces_share_one_commit_that_puts_no_record(turns, commits):
    for turn in turns.values():
        await turn.write("b")
    for run in turns:
        await shows(run, "ab")
    assert [(puts, [row[0] for row in appends]) for puts, appends in commits] == [([], ["x", "y", "z"])]


async def test_a_busy_run_holds_up_only_its_own_deltas_and_they_overtake_nothing(broker, turns):
    busy, *others = turns
    actor, done = broker._server.runtime.actors["x", "run/chat"], asyncio.Event()
    actor.pause_for(Envelope(Why("chat")), done.wait())
    for text in "ab", "abb":
        for turn in turns.values():
            await turn.write("b")
        for run in others:
            await shows(run, text)
    assert actor.freeze().messages[-1].text == "a"
    done.set()
    await shows(busy, "abb")


async def test_an_agent_has_its_history_after_the_commits_of_the_send_and_the_claim(
    client, worker, serve, commits
):
    @worker.agent
    async def helper(turn):
        history = await turn.history()
        return f"{history[-1].text} after {len(commits)}"

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    commits.clear()
    assert (await (await run.send("Go")).result())[0].text == "Go after 2"


async def test_two_agents_that_read_at_once_both_get_the_steering_that_one_of_them_takes(
    client, worker, serve
):
    started, steered = asyncio.Barrier(3), asyncio.Event()

    async def reader(turn):
        await started.wait()
        await steered.wait()
        return str([message.text for message in await turn.history() if message.role == "user"])

    for name in "ab":
        worker.agent(name=name)(reader)
    await serve(worker)
    run = await client.create_run(agents=["a", "b"])
    sent = await run.send("Go")
    await started.wait()
    await run.send("Left", mode="steer")
    steered.set()
    assert [message.text for message in await sent.result()] == ["['Go', 'Left']"] * 2


async def test_a_turn_that_is_replaced_just_after_it_took_steering_gets_no_history(turns, monkeypatch):
    run, turn = next(iter(turns.items()))
    job = job_of(turn)
    execute = job.operations.execute

    async def execute_and_stop(operation):
        await execute(operation)
        await run.stop()

    await run.send("Left", mode="steer")
    monkeypatch.setattr(job, "cancel", lambda **options: None)
    monkeypatch.setattr(job.operations, "execute", execute_and_stop)
    with pytest.raises(runwire.TurnEnded):
        await turn.history()
    monkeypatch.undo()
    job.cancel()


async def test_a_replaced_turn_that_has_not_been_told_yet_gets_no_history(turns, monkeypatch):
    run, turn = next(iter(turns.items()))
    monkeypatch.setattr(job_of(turn), "cancel", lambda **options: None)
    await run.stop()
    with pytest.raises(runwire.TurnEnded):
        await turn.history()
    monkeypatch.undo()
    job_of(turn).cancel()
