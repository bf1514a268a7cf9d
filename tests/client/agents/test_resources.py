"""A `resource=`: opened once for a run, lent to one turn at a time, and closed when it may be broken."""

import asyncio
from contextlib import asynccontextmanager

import pytest

import runwire
from tests.client.agents.support import ask, forever


class Processes:
    """Workers whose agent answers with the number of its resource, or hangs on to it when told to."""

    def __init__(self):
        self.opened, self.closed = asyncio.Queue(), asyncio.Queue()
        self.may_open, self.hanging, self.may_let_go = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.may_open.set()
        self.count, self.users = 0, set()

    @asynccontextmanager
    async def open(self, run):
        await self.may_open.wait()
        self.count += 1
        number = self.count
        self.opened.put_nowait(run.id)
        yield number
        self.closed.put_nowait(number)

    async def agent(self, turn):
        shared = turn.resource in self.users
        self.users.add(turn.resource)
        try:
            yield "shared" if shared else str(turn.resource)
            if turn.text == "raise":
                raise BrokenPipeError
            if turn.text == "flood":
                yield "x" * 2000
            if turn.text != "Hello":
                self.hanging.set()
                await forever()
        finally:
            if turn.text == "hang":
                await self.may_let_go.wait()
            self.users.discard(turn.resource)

    def worker(self, **options):
        worker = runwire.Worker(**options)
        worker.agent(name="agent", resource=self.open)(self.agent)
        return worker


@pytest.fixture
def processes():
    return Processes()


@pytest.fixture
async def run(client):
    return await client.create_run("chat", agents=["agent"])


async def test_a_warmed_resource_draws_its_runs_turns_and_closes_with_the_run(processes, serve, run):
    for _ in range(3):
        await serve(processes.worker())
    await run.warm()
    assert await processes.opened.get() == "chat"
    assert [await ask(run) for _ in range(5)] == ["1"] * 5
    await run.delete()
    assert await processes.closed.get() == 1


async def test_a_turn_says_that_it_awaits_its_resource_and_an_idle_one_is_closed(processes, serve, run):
    processes.may_open.clear()
    await serve(processes.worker(resource_idle_s=0.01))
    async with run.watch() as view:
        sent = await run.send("Hello")
        await view.until(
            lambda state: [(t.state, t.awaits_resource) for t in state.turns] == [("spawning", True)]
        )
        assert [wait.waits_for for wait in await run.why()] == ["its resource to open"]
        processes.may_open.set()
        state = await view.until(lambda state: state.turns[0].state != "spawning")
    assert not state.turns[0].awaits_resource
    assert (await sent.result())[0].text == "1"
    assert await processes.closed.get() == 1
    assert await ask(run) == "2"


@pytest.mark.parametrize(("release_s", "answer"), [(60, "1"), (0.05, "2")])
async def test_the_next_turn_waits_for_the_resource_or_gets_a_new_one_if_it_is_not_let_go(
    processes, serve, run, release_s, answer
):
    await serve(processes.worker(resource_release_s=release_s))
    await run.send("hang")
    await processes.hanging.wait()
    async with run.watch() as view:
        sent = await run.send("Hello")
        await view.until(
            lambda state: state.turns[-1].generation == sent.generation and state.turns[-1].attempt
        )
    if answer == "2":
        assert await processes.closed.get() == 1
    processes.may_let_go.set()
    assert (await sent.result())[0].text == answer


async def test_a_resource_that_cannot_open_fails_the_turn_and_is_tried_again(processes, serve, run):
    await serve(processes.worker())
    may_open, processes.may_open = processes.may_open, None
    with pytest.raises(runwire.TurnEnded, match="could not start"):
        await ask(run)
    processes.may_open = may_open
    assert await ask(run) == "1"


async def test_a_resource_can_say_why_it_does_not_open(worker, serve, run):
    def refuse(run):
        raise runwire.TurnFailed("That folder is not allowed.")

    worker.agent(name="agent", resource=refuse)(lambda turn: forever())
    await serve(worker)
    with pytest.raises(runwire.TurnEnded, match="That folder is not allowed"):
        await ask(run)


@pytest.mark.settings(silence_s=1, max_message_bytes=1000)
@pytest.mark.parametrize(
    ("text", "answer"), [("raise", "2"), ("silence", "2"), ("flood", "2"), ("stop", "1")]
)
async def test_a_turn_that_fails_has_its_resource_closed(processes, serve, run, text, answer):
    processes.may_let_go.set()
    await serve(processes.worker())
    sent = await run.send(text)
    if text == "stop":
        await processes.hanging.wait()
        await run.stop()
    with pytest.raises(runwire.TurnEnded):
        await sent.result()
    assert await ask(run) == answer
