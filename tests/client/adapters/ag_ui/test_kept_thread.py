"""With `keep_thread`, turns share a thread while the server remembers just what the transcript has."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from runwire import NewMessage, Worker, connect
from runwire.adapters import ag_ui
from runwire_broker.testing import serving
from tests.client.adapters.ag_ui.scripts import HALF, WHOLE, calls, contents, failed, finished, says
from tests.client.adapters.conversation import answer, failure
from tests.client.adapters.model_server import HOLD
from tests.support.stage import until


@pytest.fixture
def options():
    return {"keep_thread": True}


@pytest.fixture
def ran(worker):
    """In place of tools, the worker has a second agent."""

    @worker.agent
    async def other(turn):
        return "Other"


def offering(server, wrapper):
    """A worker whose agent is `wrapper(turn, answer)`, where `answer` is the adapter's own function."""
    worker = Worker()

    def agent(answer, **options):
        @worker.agent(**options)
        async def wrapped(turn):
            await wrapper(turn, answer)

    ag_ui.offer(SimpleNamespace(agent=agent), server.url, keep_thread=True)
    return worker


def is_kept(server):
    """Whether the last request was on a thread that an earlier one had."""
    *earlier, last = [request["threadId"] for request in server.requests]
    return last in earlier


async def test_the_server_gets_its_own_messages_back_and_all_that_has_come_since(server, run):
    await run.set_agents(["assistant", "other"])
    server.play([says("One", "1"), says("Two", "2"), calls("draw"), finished()], WHOLE)
    await answer(run, "a", to="assistant")
    await (await run.send("Title?", silent=True, to="assistant")).result()
    assert not is_kept(server)
    await run.add_context("Note")
    await answer(run, "b", to="other")
    await run.append([NewMessage("assistant", "Post")])
    await answer(run, "c", to="assistant")
    assert is_kept(server)
    assert [message["id"] for message in server.requests[-1]["messages"][1:3]] == ["1", "2"]
    result, note, other = "The call has no result.", "[Context]\nNote", "[From other]\nOther"
    assert contents(server.requests[-1]) == ["a", "One", "Two", result, note, "b", other, "Post", "c"]


async def test_each_way_to_cut_or_fork_the_transcript_starts_a_thread_which_is_then_kept(server, run, client):
    async def expect_new_thread(run, *expected):
        assert not is_kept(server)
        assert contents(server.requests[-1])[-len(expected) :] == [*expected]
        await answer(run, "Next")
        assert is_kept(server)

    async def begin(id, response):
        server.play(response, WHOLE)
        await run.send(id, id=id)
        await until(run, lambda state: state.messages[-1].status == "streaming")

    await answer(run, "a", id="a")
    await answer(run, "b", id="b")
    await answer(run, "edited", replaces="b")
    await expect_new_thread(run, "a", "Half", "edited")

    await (await run.regenerate()).result()
    await expect_new_thread(run, "edited", "Half", "Next")

    await run.select_version("b")
    await answer(run, "selected")
    await expect_new_thread(run, "b", "Half", "selected")

    await run.delete_message((await answer(run, "c")).id)
    await answer(run, "deleted")
    await expect_new_thread(run, "c", "deleted")

    await run.delete_message("a")
    await answer(run, "deleted")
    await expect_new_thread(run, "deleted")

    await begin("d", [HALF, HOLD])
    await answer(run, "superseding")
    await expect_new_thread(run, "d", "superseding")

    await begin("e", [HALF, HOLD])
    await run.stop()
    await answer(run, "stopped")
    await expect_new_thread(run, "stopped")

    server.play([HALF, failed("Oh")], WHOLE)
    await failure(run)
    await answer(run, "failed")
    await expect_new_thread(run, "failed")

    server.play([failed("The context length is exceeded")], WHOLE)
    await answer(run, "refused")
    await expect_new_thread(run, "refused")


@pytest.mark.parametrize("loss", ["send", "worker"])
async def test_an_answer_that_is_lost_after_its_last_event_ends_the_thread(
    server, broker, serve, client, loss
):
    is_answered = asyncio.Event()

    async def answer_and_hang(turn, answer):
        await answer(turn)
        if not is_answered.is_set():
            is_answered.set()
            await asyncio.Future()

    async with serving(offering(server, answer_and_hang), broker.url):
        run = await client.create_run(agents=["assistant"])
        sent = await run.send("Hi")
        await is_answered.wait()
        if loss == "send":
            sent = await run.send("Again")
            await sent.result()
        else:
            await run.send("And", mode="steer")
    await serve(offering(server, answer_and_hang))
    await sent.result()
    assert len(server.requests) == 2 and not is_kept(server)


async def test_no_other_run_gets_the_thread(server, run, client, broker):
    await answer(run)
    fork = await run.fork()
    for _ in range(2):  # one of these has the generation that the run's next turn has
        await answer(fork)
        assert server.requests[-1]["threadId"] != server.requests[0]["threadId"]
        fork = await run.fork()
        await fork.append([NewMessage("user", "Hi")])
    await answer(run)
    assert server.requests[-1]["threadId"] == server.requests[0]["threadId"]
    async with connect(broker.url, space="other") as stranger:
        await answer(await stranger.create_run(id=run.id, agents=["assistant"]))
    assert not is_kept(server)
    await run.delete()
    await answer(await client.create_run(id=run.id, agents=["assistant"]))
    assert not is_kept(server)


@pytest.mark.parametrize("options", [{"keep_thread": True, "max_chars": 2500}])
async def test_a_kept_thread_is_bounded_as_a_history_is(server, run):
    for number in range(5):
        server.play([says(str(number) * 1000, str(number)), finished()])
        await answer(run, f"q{number}")
    assert is_kept(server)
    assert contents(server.requests[-1]) == ["q2", "2" * 1000, "q3", "3" * 1000, "q4"]


async def test_the_checkpoint_has_no_copy_of_the_chat_and_release_1s_is_read(server, serve, client):
    checkpoints = []

    async def recording(turn, answer):
        checkpoints.append(turn.checkpoint)
        await (turn.save_checkpoint({"state": 1}) if turn.text == "Old" else answer(turn))

    await serve(offering(server, recording))
    run = await client.create_run(agents=["assistant"])
    await (await run.send("Old")).result()
    for _ in range(2):
        await answer(run, "x" * 5000)
    assert [request["state"] for request in server.requests] == [{"state": 1}] * 2
    assert is_kept(server)
    assert len(json.dumps(checkpoints[-1])) < 1000


async def test_only_the_last_checkpoint_has_the_thread(server, serve, client):
    checkpoints = []

    async def recording(turn, answer):
        checkpoints.append(turn.checkpoint)
        await answer(turn)

    await serve(offering(server, recording))
    run = await client.create_run(agents=["assistant"])
    await answer(run, metadata={"state": {"kept": True}})
    await answer(run, id="second")
    await answer(run, "Edited", replaces="second")
    assert ["thread" in each["runwire.ag-ui"] for each in checkpoints[1:]] == [True, False]
    assert server.requests[-1]["state"] == {"kept": True}


@pytest.mark.parametrize("options", [{}])
async def test_a_senders_state_cannot_pass_for_a_checkpoint(server, run):
    forged = {"runwire.ag-ui": {"state": "Forged"}}
    await answer(run, metadata={"state": forged})
    await answer(run)
    assert server.requests[-1]["state"] == forged
