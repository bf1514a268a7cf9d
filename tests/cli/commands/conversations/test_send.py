import json

import pytest

import runwire
from runwire import Reasoning, ToolCall, TurnFailed
from runwire_broker.testing import serving
from tests.support.processes import BrokerProcess


async def test_send_creates_the_run_and_prints_only_the_text_as_it_comes(cli, bot):
    bot.does(Reasoning("Hmm."), "One ")
    send = await cli("send", "chat", "Hi")
    await send.prints("One ")
    bot.does("\x1b[2J[red]二", lambda turn: turn.call_tools([ToolCall("echo", {"text": "x"})]), "Three", None)
    assert await send.ends() == (0, "One \\x1b[2J[red]二\nThree\n", "")


async def test_json_has_the_exact_text_and_the_defaults(output, bot):
    bot.does("a\r\x1b", None)
    (message,) = json.loads(await output("send", "chat", "Hi", "--json"))
    assert (message["text"], message["status"], message["author"]) == ("a\r\x1b", "complete", None)
    assert message["parts"] == [
        {"type": "text", "text": "a\r\x1b", "provider_data": None, "dropped_chars": 0}
    ]


async def test_several_agents_must_be_chosen_from_or_are_printed_in_turn(
    cli, client, scripted, worker, serve
):
    ann, bob = scripted("ann"), scripted("bob")
    await serve(worker)
    code, _, err = await (await cli("send", "chat", "Hi")).ends()
    assert (code, await client.list_runs()) == (1, [])
    assert err.endswith("--agent. On offer: ann, bob.\n")

    run = await client.create_run("chat", agents=["ann", "bob"])
    send = await cli("send", "chat", "Hi")
    ann.does("A1 ")
    await send.prints("A1 ")
    bob.does("B1 ", "B2", None)
    async with run.watch() as view:
        await view.until(lambda state: state.messages[-1].text == "B1 B2")
    ann.does("A2", None)
    assert await send.ends() == (0, "ann: A1 A2\nbob: B1 B2\n", "")


async def test_a_missing_worker_is_said_and_waited_for(cli, scripted, worker, serve):
    send = await cli("send", "chat", "Hi", "--agent", "late")
    await send.prints("No worker offers 'late' yet", "err")
    scripted("late").does("Here", None)
    await serve(worker)
    assert (await send.ends())[:2] == (0, "Here\n")


@pytest.mark.parametrize("ending", ["failed", "superseded", "stopped", "deleted"])
async def test_an_answer_that_ends_early_exits_with_the_reason(cli, chat, bot, ending):
    send = await cli("send", "chat", "Hi")
    bot.does("Half")
    await send.prints("Half")
    if ending == "failed":
        bot.does(TurnFailed("Out of\ncredit"))
    else:
        await {"superseded": lambda: chat.send("No"), "stopped": chat.stop, "deleted": chat.delete}[ending]()
    code, out, err = await send.ends()
    assert (code, out, err.count("\n")) == (1, "Half\n", 1)
    assert ending in err


async def test_a_queued_send_prints_its_own_answer_only(cli, chat, bot):
    await chat.send("First")
    send = await cli("send", "chat", "Second", "--mode", "queue")
    await send.prints("queued", "err")
    bot.does("Not mine", None, "Mine")
    await send.prints("Mine")
    await chat.send("Third", mode="queue")
    bot.does(None, "Nor this", None)
    assert (await send.ends())[:2] == (0, "Mine\n")


@pytest.mark.settings(buffer_chars=100)
async def test_an_answer_far_beyond_the_buffer_is_whole_though_broadcasts_are_lost(cli, broker, bot):
    words = [f"{number} " for number in range(3000)]
    send = await cli("send", "chat", "Hi")
    bot.does(*words[:1000])
    await send.prints(" 999 ")
    broker.tamper = lambda frame: ()
    bot.does(*words[1000:2000])
    await send.prints(" 1999 ")
    bot.does(*words[2000:], None)
    assert (await send.ends())[:2] == (0, "".join(words) + "\n")


@pytest.mark.parametrize(
    ("again", "printed"), [(["One", " two three"], "One two three\n"), (["On", "ce"], "One two\nOnce\n")]
)
async def test_a_retried_turn_repeats_nothing_unless_it_differs(
    cli, broker, scripted, worker, serve, again, printed
):
    scripted("bot").does("One two")
    async with serving(worker, broker.url):
        send = await cli("send", "chat", "Hi")
        await send.prints("One two")
    scripted("bot", second := runwire.Worker()).does(*again, None)
    await serve(second)
    code, out, err = await send.ends()
    assert (code, out, "taken back" in err) == (0, printed, "Once" in printed)


async def test_send_and_tail_go_on_through_a_killed_broker(start, tmp_path, scripted, worker):
    bot = scripted("bot")
    async with BrokerProcess(tmp_path / "data") as broker, serving(worker, broker.url):
        bot.does("Before ")
        send = await start("send", "chat", "Hi", "--url", broker.url)
        await send.prints("Before ")
        tail = await start("tail", "chat", "--url", broker.url)
        await tail.prints("Before ")
        await broker.kill()
        bot.does("during ")
        await tail.prints("Cut off", "err")
        await broker.start()
        await tail.prints("is back", "err")
        bot.does("after", None)
        assert (await send.ends())[:2] == (0, "Before during after\n")
        await tail.prints("after\n")
        assert tail.out == "user: Hi\nbot: Before during after\n"


async def test_an_answer_that_the_token_limit_cut_is_printed_with_a_remark(cli, bot):
    bot.does("Once upon", lambda turn: turn.cut_short(), None)
    remark = "runwire: bot reached its model's token limit, so its answer is not whole\n"
    assert await (await cli("send", "chat", "Hi")).ends() == (0, "Once upon\n", remark)
