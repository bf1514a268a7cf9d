import json
import os

import pytest

from runwire import Data, File, NewMessage, ToolCall, ToolResult
from runwire.internal import TranscriptDiff
from runwire_cli.harness.processes import RUNWIRE
from tests.support.processes import run_to_end


async def streamed(run, text):
    async with run.watch() as view:
        return await view.until(lambda state: state.messages[-1].text.endswith(text))


@pytest.mark.settings(buffer_chars=20)
async def test_tail_starts_at_the_first_word_and_shows_what_follows(cli, chat, bot):
    await chat.send("Hi [bold]\x1b]0;x\x07\nbot: forged")
    bot.does("The first word is long gone from the buffer.")
    await streamed(chat, "buffer.")
    tail = await cli("tail", "chat")
    await tail.prints("buffer.")
    bot.does(lambda turn: turn.call_tools([ToolCall("echo", {"text": "x"})]), "Stale")
    await tail.prints("Stale")
    queued = await chat.send("Later", mode="queue")
    await tail.prints("Later]")
    await chat.recall(queued.id)
    await tail.prints("no longer")
    await chat.send("Again")
    await tail.prints("Again")
    await chat.delete()
    code, out, err = await tail.ends()
    assert (code, err) == (0, "runwire: Run 'chat' was deleted.\n")
    assert [line for line in out.splitlines() if "pending tool_result" not in line] == [
        "user: Hi [bold]\\x1b]0;x\\x07",
        "  bot: forged",
        "bot: The first word is long gone from the buffer.",
        '[bot calls echo {"text":"x"}]',
        "[echo returned: x]",
        "bot: Stale",
        "[pending user: Later]",
        "[no longer pending user: Later]",
        "[removed: the message of bot above, 'Stale']",
        "user: Again",
    ]


async def test_agents_that_stream_at_once_take_turns_by_the_line(cli, client, scripted, worker, serve):
    ann, bob = scripted("ann"), scripted("bob")
    await serve(worker)
    run = await client.create_run("chat", agents=["ann", "bob"])
    await run.send("Hi")
    tail = await cli("tail", "chat")
    for script, text, shown in [(ann, "A1\n", "A1"), (bob, "B1\nB2 st", "B2"), (ann, "A2\nA3 st", "A2")]:
        script.does(text)
        await tail.prints(shown)
    bob.does("ays whole", None)
    await tail.prints("whole\n")
    ann.does("ays too", None)
    await tail.prints("too\n")
    assert tail.out == "user: Hi\nann: A1\nbob: B1\n  B2 \nann: A2\nbob: stays whole\nann: A3 stays too\n"


async def test_a_tools_files_are_named_after_its_result(cli, chat):
    result = [ToolResult("look", "p", "Seen"), File("image/png", b"p" * 100_000, name="screen.png")]
    await chat.append([NewMessage("assistant", [ToolCall("look", {}, "p")]), NewMessage("tool", result)])
    tail = await cli("tail", "chat")
    await tail.prints("[look returned: Seen]\n[file from look: screen.png (image/png)]")


async def test_json_starts_with_the_state_and_goes_on_with_events(cli, chat):
    tail = await cli("tail", "chat", "--json")
    await tail.prints("\n")
    await chat.send("Hi")
    await chat.delete()
    first, *events = map(json.loads, (await tail.ends())[1].splitlines())
    assert (first["type"], first["state"]["held"]) == ("resynced", False)
    assert [event["message"]["text"] for event in events if event["type"] == "message_added"] == ["Hi"]


@pytest.mark.parametrize("command", [["tail", "chat"], ["send", "chat", "Hi"]])
async def test_a_closed_pipe_is_quiet(broker, chat, bot, command):
    bot.does("One", None, "Two")
    await (await chat.send("Hi")).result()
    reading, writing = os.pipe()
    os.close(reading)
    flags = "--url", broker.url, "--space", "default"
    ended = await run_to_end(*RUNWIRE, *command, *flags, stdout=writing)
    os.close(writing)
    assert ended == (1, "", "")


@pytest.mark.settings(snapshot_messages=4)
async def test_a_reader_gets_what_passed_through_the_view_unseen_and_what_an_edit_removed(chat, bot):
    reader, sent = TranscriptDiff(chat), []

    async def exchange(text, **options):
        bot.does(text.upper(), None)
        sent.append(await chat.send(text, **options))
        await sent[-1].result()

    async def news():
        pieces = await reader.compare((await chat.state()).messages)
        return " ".join("-" * (piece.status == "removed") + piece.message.text for piece in pieces)

    await exchange("a")
    assert await news() == "a A"
    for text in "bcde":
        await exchange(text)
    assert await news() == "b B c C d D e E"
    await exchange("f", replaces=sent[-1].id)
    assert await news() == "-e -E f F"


async def test_tail_shows_live_parts_a_cut_answer_annotations_versions_and_a_deletion(cli, chat, bot):
    sent = await chat.send("Hi")
    tail = await cli("tail", "chat")
    for step, shown in [
        (Data("plan", 1, "p"), "plan: 1"),
        (Data("plan", 2, "p"), "plan: 2"),
        (lambda turn: turn.write_arguments("c", "echo", "{"), "being written"),
    ]:
        bot.does(step)
        await tail.prints(shown)
    bot.does("Long", lambda turn: turn.cut_short(), None)
    (first,) = await sent.result()
    await tail.prints("token limit")
    await chat.annotate(first.id, {"vote": "\x9b"})
    await tail.prints("vote")
    bot.does("Short", None)
    await (await chat.regenerate()).result()
    await tail.prints("Short\n")
    await chat.select_version(first.id)
    await tail.prints("1 of 2")
    await chat.delete_message(sent.id)
    await tail.prints("'Hi']\n")
    assert tail.out.splitlines() == [
        "user: Hi",
        "[data plan: 1]",
        "[data plan: 2]",
        "[a call of echo is being written]",
        "bot: Long",
        "[bot was cut short]",
        "[bot reached its model's token limit, so its answer is not whole]",
        '[annotated: the message of bot above, \'Long\': {"vote":"\\x9b"}]',
        "[removed: the message of bot above, 'Long']",
        "[version 2 of 2]",
        "bot: Short",
        "[removed: the message of bot above, 'Short']",
        "[version 1 of 2]",
        "[data plan: 2]",
        "bot: Long",
        "[bot was cut short]",
        "[removed: the message of user above, 'Hi']",
    ]
