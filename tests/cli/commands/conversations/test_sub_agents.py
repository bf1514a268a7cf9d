import asyncio
import re
import signal
from contextlib import asynccontextmanager

from runwire import TurnFailed
from tests.support.stage import until


async def test_a_run_is_working_while_a_grandchild_is_and_then_shows_its_ending(
    output, client, run, stage, played
):
    scout, child = await stage.spawn(played, "scout")
    await stage.spawn(child, "digger", background=True)
    await child.finish("Digging")
    await scout.result()
    await played.finish("Started")
    async with client.watch_runs() as feed:
        await feed.until(lambda state: [row.activity for row in state.runs].count("idle") == 2)
    await until(run, lambda state: state.activity == state.children[0].activity == "idle")
    listed, shown, why = await asyncio.gather(output("ls"), output("show", "chat"), output("why", "chat"))
    assert re.search(r"\nchat +working \(1 below\) ", listed)
    assert "activity  working (1 below)" in shown
    assert "sub-agent scout (chat~1) is working (1 below)" in shown
    assert "turn helper waits" in why
    assert await output("stop", "chat") == "Stopped chat.\n"
    listed = await output("ls")
    assert re.search(r"\nchat +idle \(stopped\) ", listed)
    assert re.search(r"\nchat~\w+ +idle \(stopped\) ", listed)


async def test_a_send_to_a_child_streams_the_childs_answer_and_tail_shows_whom_it_was_for(cli, stage, played):
    _, child = await stage.spawn(played, "scout")
    await played.write("So far")
    tail = await cli("tail", "chat")
    await tail.prints("So far")
    send = await cli("send", "chat", "How goes it?", "--agent", "Scout")
    await send.prints("queued", "err")
    await tail.prints("user → @scout: How goes it?\n")
    await played.write(", so good")
    await tail.prints("helper: , so good")
    await child.finish("3 boxes")
    await (aside := await stage.turn("How goes it?")).write("All ")
    await send.prints("All ")
    await aside.finish("done")
    assert (await send.ends())[:2] == (0, "All done\n")


async def test_a_recipient_is_shown_only_where_there_is_a_choice(output, client):
    for id, agents in [("one", ["ann"]), ("two", ["ann", "bob"])]:
        await (await client.create_run(id, agents=agents)).send("Hi", to="ann")
    assert "\nuser: Hi" in await output("show", "one")
    assert "\nuser → @ann: Hi" in await output("show", "two")


async def test_a_message_for_a_child_does_not_hide_a_queued_sends_answer(cli, run, stage, played):
    await stage.spawn(played, "scout", background=True)
    send = await cli("send", "chat", "Next", "--mode", "queue")
    await send.prints("queued", "err")
    send.process.send_signal(signal.SIGSTOP)  # so that it first sees the exchange with both in it
    await played.finish("Not mine")
    await (await stage.turn("Next")).write("Mine")
    await until(run, lambda state: state.messages[-1].text == "Mine")
    await run.send("Hello", to="scout")
    send.process.send_signal(signal.SIGCONT)
    await send.prints("Mine")
    assert send.out == "Mine"


async def test_send_succeeds_if_any_agent_answers_and_names_the_one_that_failed(
    cli, client, scripted, worker, serve
):
    scripted("ann").does(TurnFailed("No credit"))
    scripted("bob").does("Here", None)
    await serve(worker)
    await client.create_run("chat", agents=["ann", "bob"])
    code, out, err = await (await cli("send", "chat", "Hi")).ends()
    assert (code, out) == (0, "bob: Here\n")
    assert re.fullmatch("runwire: ann: .*No credit.*\n", err)


async def test_a_turn_that_waits_for_its_resource_says_so(cli, output, worker, serve):
    @asynccontextmanager
    async def slow(run):
        yield await asyncio.Future()

    @worker.agent(resource=slow)
    async def coder(turn): ...

    await serve(worker)
    await (await cli("send", "chat", "Hi")).prints("coder waiting for its resource", "err")
    assert re.search(r"turns +coder waiting for its resource for \d", await output("show", "chat"))
    assert "its resource to open" in await output("why", "chat")


async def test_show_says_how_a_child_ended_and_that_it_holds_a_message(output, run, stage, played):
    await stage.spawn(played, "scout")
    await run.send("How goes it?", to="scout")
    await run.stop()
    await until(run, lambda state: state.children[0].held)
    assert "scout (chat~1) is idle (stopped), holds a message]" in await output("show", "chat")
