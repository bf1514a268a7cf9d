"""Each thing that can grow, and the jobs that are done with it."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import runwire
from benchmarks import agents
from benchmarks.alone import for_each, one_question, one_turn
from benchmarks.growth.trial import LONGEST_TRIAL_S, Case, Trial
from runwire_actors.actors.feed import IDLE_ROWS
from runwire_broker.testing import serving

Play = Callable[[Trial], Awaitable[None]]

CASES: list[Case] = []
IDLE_S = 0.5


def case(title: str, usual_size: int, **settings: Any) -> Callable[[Play], Play]:
    def add(play: Play) -> Play:
        CASES.append(Case(title, usual_size, play, settings))
        return play

    return add


async def answered(run: runwire.Run, text: str = "Hello", **options: Any) -> list[runwire.Message]:
    return await (await run.send(text, **options)).result()


async def watched(trial: Trial, job: str, run: runwire.Run) -> None:
    """Measure one answer, with a view that follows it."""
    async with run.watch() as view, trial.job(job):
        await answered(run)
        await view.until(lambda state: state.activity == "idle")


async def held_run(trial: Trial) -> tuple[runwire.Run, asyncio.Event]:
    """A run whose agent answers only once the event is set."""
    go_on = asyncio.Event()

    async def slow(turn: runwire.Turn) -> AsyncIterator[str]:
        await go_on.wait()
        yield "Done."

    return await trial.run_with(slow), go_on


# In one answer or turn


@case("Deltas in an answer", 5000)
async def deltas(trial: Trial) -> None:
    async def writer(turn: runwire.Turn) -> AsyncIterator[str]:
        for _ in range(trial.size):
            await asyncio.sleep(0)
            yield "word " * 20

    await watched(trial, "Write them, 100 characters each", await trial.run_with(writer))


@case("Parts in an answer", 400)
async def parts(trial: Trial) -> None:
    async def citer(turn: runwire.Turn) -> AsyncIterator[str | runwire.Data]:
        for number in range(trial.size // 2):
            yield "word "
            yield runwire.Data("note", number)

    await watched(trial, "Write them, text and data in turn", await trial.run_with(citer))


@case("Rows in a JSON value", 10_000)
async def json_rows(trial: Trial) -> None:
    rows = [{"id": number, "name": "row", "tags": ["a", "b"]} for number in range(trial.size)]

    async def query() -> Any:
        return rows

    async def analyst(turn: runwire.Turn) -> None:
        (result,) = await turn.call_tools([runwire.ToolCall("query", {})])
        assert len(result.output) == trial.size

    await watched(trial, "Return it from a tool", await trial.run_with(analyst, query))


@case("Calls in a round", 100)
async def calls(trial: Trial) -> None:
    async def delegate(call: runwire.Call) -> str:
        return await (await call.spawn("brief", "Hello")).result()

    def caller(name: str, **arguments: Any) -> Callable[..., Any]:
        async def agent(turn: runwire.Turn) -> None:
            results = await turn.call_tools([runwire.ToolCall(name, arguments)] * trial.size)
            assert not any(result.is_error for result in results)

        agent.__name__ = f"{name}-caller"
        return agent

    async def reporter(turn: runwire.Turn) -> None:
        for call in [await turn.report_call(runwire.ToolCall("own", {})) for _ in range(trial.size)]:
            await call.finish("Done.")

    await watched(trial, "Run them", await trial.run_with(caller("echo", text="Hello"), agents.echo))
    await watched(trial, "Run them, each with a child", await trial.run_with(caller("delegate"), delegate))
    await watched(trial, "Report them all, then finish them", await trial.run_with(reporter))


@case("Rounds in a turn", 100)
async def rounds(trial: Trial) -> None:
    async def looper(turn: runwire.Turn) -> None:
        for number in range(trial.size):
            await turn.call_tools([runwire.ToolCall("echo", {"text": "Hello"})], key=str(number))

    await watched(trial, "Run them", await trial.run_with(looper, agents.echo))


@case("Open questions", 200)
async def questions(trial: Trial) -> None:
    async def asker(turn: runwire.Turn) -> None:
        await asyncio.gather(*(turn.ask("Go on?") for _ in range(trial.size)))

    run = await trial.run_with(asker)
    async with run.watch() as view, trial.job("Ask and answer them"):
        sent = await run.send("Hello")
        asked = (await view.until(lambda state: len(state.questions) == trial.size)).questions
        await for_each(trial.size, lambda number: run.answer(asked[number].id, "Yes"))
        await sent.result()


@case("Sub-agents", 200, idle_s=LONGEST_TRIAL_S)  # or only the larger tree would have time to fall asleep
async def children(trial: Trial) -> None:
    run = await trial.client.create_run(agents=["root"])
    async with trial.job("Spawn them and take their answers"):
        await answered(run, f"{trial.size} brief")
    async with run.watch() as view:
        await run.send(f"{trial.size} asking")
        await view.until(lambda state: len(state.questions) == trial.size)
    async with trial.job("Stop them"):
        await run.stop()
    async with trial.job("Delete the tree"):
        await run.delete()


# In one run


@case("Agents in a run", 6)
async def council(trial: Trial) -> None:
    worker, names = runwire.Worker(), [f"member-{number}" for number in range(trial.size)]
    for name in names:
        worker.agent(agents.brief, name=name)
    await trial.keep(serving(worker, trial.url))
    run = await trial.client.create_run(agents=names)
    for _ in range(10):
        await watched(trial, "Ten sends, which each answers", run)


@case("Messages in a run", 200, idle_s=IDLE_S)
async def messages(trial: Trial) -> None:
    run, last = await trial.client.create_run(agents=["reader"]), trial.size // 2 - 1
    async with trial.job("Send and answer them"):
        for number in range(last + 1):
            await answered(run, id=number)
    async with trial.job("Five turns that call `history()`"):
        for _ in range(5):
            await answered(run, "Read")
    for _ in range(2):
        await asyncio.sleep(1.5 * IDLE_S)
        async with trial.job("Wake the run, twice", grows=False):
            await run.state()
    async with trial.job("Ten edits near the end", grows=False):
        for number in range(10):
            await answered(run, replaces=str(last - number))
    async with trial.job("An edit near the start"):
        await answered(run, replaces="1")
    for _ in range(trial.size // 100):
        await for_each(100, lambda _: run.add_context("A note"))
        await answered(run)
    async with trial.job("Delete the run"):
        await run.delete()


@case("Messages in a sub-agent", 100)
async def cut_in_a_tree(trial: Trial) -> None:
    root = await trial.client.create_run(agents=["root"])
    await answered(root, "1 brief")
    child = trial.client.run((await root.state()).children[0].run_id)
    for number in range(trial.size // 2):
        await answered(child, id=number)
    async with trial.job("An edit near the start, which its parent shows too"):
        await answered(child, replaces="0")


@case("Files in a run", 20)
async def files(trial: Trial) -> None:
    run = await trial.client.create_run(agents=["reader"])
    async with trial.job("Send them, 200 KB each"):
        for _ in range(trial.size):
            await answered(run, files=[runwire.File("image/jpeg", os.urandom(200_000))])
    async with trial.job("A turn that calls `history()`"):
        await answered(run, "Read")
    async with trial.job("Delete the run"):
        await run.delete()


@case("Queued messages", 100)
async def queued(trial: Trial) -> None:
    run, go_on = await held_run(trial)
    await run.send("Hello")
    async with run.watch():
        async with trial.job("Queue them"):
            await for_each(trial.size - 1, lambda id: run.send("Hello", mode="queue", claims={"user": id}))
            last = await run.send("Hello", mode="queue")
        async with trial.job("Answer each in a turn of its own"):
            go_on.set()
            await last.result()


@case("Silent turns in a run", 100)
async def silent_turns(trial: Trial) -> None:
    run, go_on = await held_run(trial)
    async with trial.job("Start them all, then answer them"):
        sends = await asyncio.gather(*(run.send("Hello", silent=True) for _ in range(trial.size)))
        go_on.set()
        await asyncio.gather(*(sent.result() for sent in sends))


@case("Viewers of a run", 20)
async def viewers(trial: Trial) -> None:
    run = await trial.client.create_run(agents=["counted"])
    async with trial.job("Connect them, and show them 50 deltas"):
        clients = [await trial.keep(runwire.connect(trial.url)) for _ in range(trial.size)]
        views = [await trial.keep(client.run(run.id).watch()) for client in clients]
        await answered(run, "50 0.001")
        for view in views:
            await view.until(lambda state: state.messages and len(state.messages[-1].text) == 5000)


@case("Workspaces on a run", 100)
async def workspaces(trial: Trial) -> None:
    run = await trial.client.create_run(agents=["brief"])
    async with trial.job("Open a tab in each"):
        await for_each(trial.size, lambda name: trial.client.workspace(name).open_tab(run=run))
    async with trial.job("Five answers, which mark each unread"):
        for _ in range(5):
            await answered(run)


# In a space, or a broker


@case("Tabs in a workspace", 100)
async def tabs(trial: Trial) -> None:
    client, workspace = trial.client, trial.client.workspace("desk")
    await for_each(trial.size, lambda id: client.create_run(id, agents=["brief"]))
    await trial.keep(workspace.watch())
    await trial.keep((await workspace.open_tab(0)).watch())
    async with trial.job("Open, bind and mark each"):
        for id in range(trial.size):
            tab = await workspace.open_tab(id)
            await tab.bind(id)
            await tab.mark_read()
    async with trial.job("Save them in another order"):
        await workspace.save_layout({id: id for id in reversed(range(trial.size))})
    async with trial.job("Close each"):
        await for_each(trial.size, lambda id: workspace.tab(id).close())


@case("Runs in a space", 200)
async def runs(trial: Trial) -> None:
    client = trial.client
    async with client.watch_runs(), trial.job("Create them and answer once, with the feed open"):
        await for_each(trial.size, partial(one_turn, client))
    async with trial.job("List them"):
        rows = await client.list_runs()
        while rows:
            rows = await client.list_runs(cursor=rows[-1].cursor)
    async with trial.job("Open the feed 20 times", grows=False):
        for _ in range(20):
            async with client.watch_runs():
                pass
    async with trial.job("Delete the space"):
        await client.delete_space()


@case("Live runs in a space", 200)
async def live_runs(trial: Trial) -> None:
    client = trial.client
    await for_each(IDLE_ROWS + 1, lambda id: client.create_run(f"idle-{id}", agents=["brief"]))
    async with client.watch_runs(), trial.job("Leave each waiting for a person, with the feed open"):
        await for_each(trial.size, partial(one_question, client))


@case("Spaces", 200)
async def spaces(trial: Trial) -> None:
    async with trial.job("Leave a run waiting for a person in each"):
        await for_each(trial.size, lambda name: one_question(trial.client.space(f"s{name}"), "chat"))


@case("Turns that wait for a slot", 200)
async def waiting_turns(trial: Trial) -> None:
    async def send(id: int) -> None:
        sends.append(await (await trial.client.create_run(id, agents=["late"])).send("Hello"))

    sends: list[runwire.Sent] = []
    worker = runwire.Worker(slots=10)
    worker.agent(agents.brief, name="late")
    async with trial.job("Start them all, then answer them in 10 slots"):
        await for_each(trial.size, send)
        await trial.keep(serving(worker, trial.url))
        await for_each(trial.size, lambda number: sends[number].result())


@case("Workers", 10)
async def workers(trial: Trial) -> None:
    async with trial.job("Connect them"):
        for _ in range(trial.size):
            worker = runwire.Worker()
            worker.agent(agents.brief)
            await trial.keep(serving(worker, trial.url))
    async with trial.job("Answer 300 turns", grows=False):
        await for_each(300, partial(one_turn, trial.client))
