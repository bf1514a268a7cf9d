"""Real processes, killed with SIGKILL and frozen with SIGSTOP."""

import asyncio
from contextlib import AsyncExitStack

import pytest

import runwire
from runwire_protocol.commands import GetRefusedWrites
from tests.support.frames import eventually
from tests.support.processes import WorkerProcess

short_lease = pytest.mark.settings(lease_s=1.5)


@pytest.fixture
async def broker(site, settings):
    async with site.process(**settings) as broker:
        yield broker


@pytest.fixture
async def start_worker(broker):
    async with AsyncExitStack() as stack:
        yield lambda: stack.enter_async_context(
            WorkerProcess("tests.support.crash_agents:worker", broker.url)
        )


@pytest.fixture
async def ask(client, tmp_path):
    """Send to a new run of one agent, and give the run, a view of it and the send."""
    async with AsyncExitStack() as stack:

        async def ask(agent):
            run = await client.create_run("chat", agents=[agent])
            view = await stack.enter_async_context(run.watch())
            return run, view, await run.send(str(tmp_path))

        yield ask


@pytest.fixture
def go(tmp_path):
    """Let the agents finish."""
    return (tmp_path / "go").touch


def answer(state):
    return "".join(message.text for message in state.messages if message.role == "assistant")


def idle(state):
    return state.activity == "idle"


async def test_an_answer_goes_on_through_a_killed_broker_without_loss_or_repeat(
    broker, start_worker, ask, go
):
    await start_worker()
    run, view, sent = await ask("counter")
    before = await view.until(lambda state: "5 " in answer(state))

    await broker.restart()
    after = await view.until(lambda state: state.position.epoch != before.position.epoch)
    assert answer(after).startswith(answer(before))
    assert after.turns == before.turns  # the same attempt, still running, and as old as it was
    await view.until(lambda state: len(answer(state)) > len(answer(after)))
    go()

    (message,) = await sent.result()
    numbers, _, total = message.text.partition("of ")
    assert numbers.split() == [str(number) for number in range(int(total))]
    assert await view.until(idle) == await run.state()


async def test_a_view_says_when_it_is_cut_off_and_when_it_is_back(broker, ask):
    _, view, _ = await ask("counter")
    await broker.kill()
    await eventually(lambda: not view.live)
    await broker.start()
    assert (await view.until(lambda _: view.live)).activity == "working"


@short_lease
async def test_the_turn_of_a_killed_worker_is_tried_again_and_then_fails(start_worker, ask):
    first = await start_worker()
    _, view, _ = await ask("stubborn")
    await view.until(answer)
    await first.kill()
    second = await start_worker()
    state = await view.until(lambda state: str(second.pid) in answer(state))
    assert (answer(state), state.turns[0].attempt) == (f"<{second.pid}>", 2)

    await second.kill()
    (turn,) = (await view.until(idle)).turns
    assert (turn.state, turn.reason) == ("failed", "worker_lost")


@short_lease
@pytest.mark.parametrize(
    ("agent", "ending"), [("mailer", ("failed", "")), ("resumable-mailer", ("completed", "It failed."))]
)
async def test_an_email_is_not_sent_again_after_its_worker_is_killed(
    start_worker, ask, tmp_path, agent, ending
):
    first = await start_worker()
    _, view, _ = await ask(agent)
    await first.logged("email sent")
    await first.kill()
    await start_worker()

    state = await view.until(idle)
    assert (state.turns[0].state, answer(state)) == ending
    assert [message.parts[0].is_error for message in state.messages if message.role == "tool"] == [True]
    assert state.pending == state.calls == ()
    assert (tmp_path / "emails").read_text() == "sent\n"


async def test_a_resumable_turn_waits_for_an_approval_through_three_drains(start_worker, ask, tmp_path):
    worker = await start_worker()
    run, view, sent = await ask("payer")
    (question,) = (await view.until(lambda state: state.questions)).questions
    for _ in range(3):
        assert await worker.terminate() == 0
        worker = await start_worker()
        assert (await run.state()).questions == (question,)

    await run.answer(question.id, True)
    assert (await sent.result())[-1].text == "It worked."
    assert (tmp_path / "payments").read_text() == "paid\n"


@pytest.mark.settings(program="tests.support.broker_without_post")
async def test_a_parent_hears_of_a_child_that_ended_just_before_a_kill(broker, client, start_worker, ask, go):
    await start_worker()
    run, view, sent = await ask("parent")
    (child,) = (await view.until(lambda state: state.children)).children
    async with client.run(child.run_id).watch() as child_view:
        go()
        await child_view.until(idle)
    assert (await run.state()).children[0].activity == "working"

    await broker.restart()
    assert [message.text for message in await sent.result()] == ["The child said: Hello"]
    assert (await run.state()).children[0].activity == "idle"


@pytest.mark.settings(lease_s=1.5, no_worker_s=0.5)
async def test_a_turn_fails_and_says_why_when_only_the_broker_returns(broker, client, start_worker, tmp_path):
    worker = await start_worker()
    while not await client.agents():
        await asyncio.sleep(0.01)
    run = await client.create_run(agents=["counter"])
    async with run.watch() as view:
        await run.send(str(tmp_path))
        await view.until(answer)
    await broker.kill()
    await worker.kill()
    await broker.start()

    async with client.watch_runs() as feed:  # the feed wakes no run, so recovery must
        await feed.until(lambda state: idle(state.runs[0]))
    (turn,) = (await run.state()).turns
    assert (turn.state, turn.reason) == ("failed", "no_worker")


@short_lease
async def test_a_worker_that_thaws_after_its_lease_writes_nothing(start_worker, ask, go):
    first = await start_worker()
    run, view, sent = await ask("stubborn")
    await view.until(answer)
    first.freeze()
    second = await start_worker()
    await view.until(lambda state: str(second.pid) in answer(state))

    first.thaw()
    await first.logged("wrote its last")
    while not await run._ask(GetRefusedWrites(run.id)):
        await asyncio.sleep(0.01)
    go()
    await sent.result()
    assert answer(await view.until(idle)) == f"<{second.pid}></{second.pid}>"


@short_lease
async def test_a_lease_does_not_count_the_time_that_the_broker_was_paused(broker, start_worker, ask, go):
    worker = await start_worker()
    _, view, _ = await ask("stubborn")
    await view.until(answer)
    broker.freeze()
    worker.freeze()  # or its heartbeats would be waiting when the broker thaws
    await view.until(lambda _: not view.live)  # which takes longer than the lease
    broker.thaw()
    await view.until(lambda _: view.live)
    worker.thaw()
    go()
    (turn,) = (await view.until(idle)).turns
    assert (turn.state, turn.attempt) == ("completed", 1)


async def test_a_full_disk_refuses_sends_and_loses_nothing_that_was_acknowledged(site, broker, client):
    run = await client.create_run(agents=["absent"], mode="queue")

    def held(state):
        return [item.id for item in (*state.messages, *state.pending)]

    acknowledged = []
    with site.room_for(400_000, broker):
        with pytest.raises(runwire.RunwireError, match="cannot write to its store") as refusal:
            for _ in range(100):
                acknowledged.append((await run.send("x" * 10_000)).id)
        assert refusal.value.code == "store_unavailable"
        assert held(await run.state()) == acknowledged != []

    await broker.logged("store_available")
    while True:
        try:
            acknowledged.append((await run.send("There is room", id="last")).id)
            break
        except runwire.RunwireError as error:  # it is still recovering
            assert error.code == "store_unavailable"
    await broker.restart()
    assert held(await run.state()) == acknowledged
