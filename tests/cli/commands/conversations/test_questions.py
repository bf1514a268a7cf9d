import asyncio
import json
import os
import re
import shlex

import pytest

import runwire
from runwire_cli.harness.processes import RUNWIRE
from tests.support.processes import run_to_end


@pytest.fixture
async def asked(chat, bot):
    """`await asked(choices, ...)` opens a question for each, and gives the ids. The bot says the answers."""

    async def asked(*choices):
        async def ask(turn):
            values = await asyncio.gather(*(turn.ask("Which?\x1b[0m", choices=each) for each in choices))
            await turn.write(repr(values))

        bot.does(ask, None)
        async with chat.watch() as view:
            await chat.send("Hi")
            state = await view.until(lambda state: len(state.questions) == len(choices))
        return [question.id for question in state.questions]

    return asked


async def last_words(run):
    async with run.watch() as view:
        return (await view.until(lambda state: state.activity == "idle")).messages[-1].text


@pytest.mark.parametrize(
    ("choices", "typed", "value"),
    [(None, "no", "no"), ([1, 2], "2", 2), ([1, "1"], "1", "1"), ([0, False], "False", False)],
)
async def test_the_only_question_gets_the_value_that_was_typed(output, asked, chat, choices, typed, value):
    [id] = await asked(choices)
    assert json.loads(await output("answer", "chat", typed, "--json")) == {"id": id, "value": value}
    assert await last_words(chat) == repr([value])


async def test_the_command_that_is_suggested_works_in_another_space(cli, output, bot):
    async def ask(turn):
        await turn.write(await turn.ask("Which?"))

    bot.does(ask, None)
    send = await cli("send", "chat", "Hi", "--space", "ann's team")
    await send.prints("any text\n", "err")
    await output(*shlex.split(re.search("`runwire (.*) VALUE`", send.err)[1]), "tea")
    assert (await send.ends())[:2] == (0, "tea\n")


async def test_a_wrong_answer_is_one_line_and_leaves_the_questions_open(cli, asked, chat):
    drink, free = await asked(["tea", "coffee"], None)

    async def refused(code, reason, *words):
        ended = await (await cli("answer", "chat", *words)).ends()
        assert (ended[0], ended[1], ended[2].count("\n")) == (code, "", 1)
        assert reason in ended[2]

    await asyncio.gather(
        refused(1, f"2 open questions. Name one: {drink}, {free}", "tea"),
        refused(1, "It takes tea or coffee.", drink, "Tea"),
        refused(1, "no open question 'other'", "other", "tea"),
        refused(2, "Put the answer after it", free),
        refused(2, "in quotes", free, "two", "words"),
    )
    await chat.answer(drink, "tea")
    await chat.answer(free, "x")
    await asyncio.gather(
        refused(1, "The first answer stands", drink, "coffee"), refused(1, "has no open question.", "tea")
    )
    assert await last_words(chat) == "['tea', 'x']"


@pytest.mark.parametrize(("typed", "outcome"), [("yes", "paid 900"), ("no", "Too much")])
async def test_an_approval_in_a_grandchild_is_shown_and_decided_at_the_root(
    cli, output, client, worker, serve, typed, outcome
):
    @worker.tool(approval=True)
    async def pay(amount: int) -> str:
        return f"paid {amount}"

    @worker.agent
    async def clerk(turn):
        [result] = await turn.call_tools([runwire.ToolCall("pay", {"amount": 900})])
        yield result.output

    @worker.agent
    async def boss(turn):
        below = "boss" if turn.run_id == "chat" else "clerk"
        yield await (await turn.spawn(below, "Pay", name="aide")).result()

    await serve(worker)
    await client.create_run("chat", agents=["boss"])
    send, tail = await cli("send", "chat", "Pay"), await cli("tail", "chat")
    await asyncio.gather(send.prints("yes or no\n", "err"), tail.prints("yes or no]\n"))
    shown, why = await asyncio.gather(output("show", "chat"), output("why", "chat"))
    [question] = (await client.run("chat").state()).questions
    child_waits = "sub-agent aide (chat~1) is waiting for user"
    await asyncio.gather(send.prints(child_waits, "err"), tail.prints(child_waits))
    assert child_waits in shown
    assert re.search(rf"\n    └── {question.run_id}\n(.*\n){{3}} {{20}}└── question {question.id} ", why)
    for text in (send.err, tail.out, shown, why):
        assert f'approval {question.id}: pay {{"amount":900}}' in text
        assert f"`runwire answer chat {question.id} VALUE`: yes or no" in text

    answered = await output("answer", "chat", question.id, typed, "--note", "Too much")
    assert answered == f"Answered {question.id}: {typed}\n"
    code, out, _ = await send.ends()
    assert code == 0
    assert outcome in out
    await tail.prints(f"[question {question.id} is closed]")


@pytest.fixture
async def paying(worker, scripted, serve, client):
    """A run that waits for the approval of 100 KB of arguments, and then says the call's result."""

    @worker.tool(approval=True)
    async def pay(memo: str, amount: int) -> int:
        return amount

    async def call(turn):
        (result,) = await turn.call_tools(
            [runwire.ToolCall("pay", {"memo": "x" * 100_000 + "!", "amount": 9})]
        )
        await turn.write(str(result.output))

    scripted("payer").does(call, None)
    await serve(worker)
    async with (run := await client.create_run("chat", agents=["payer"])).watch() as view:
        await run.send("Pay")
        await view.until(lambda state: state.questions)
    return run


async def test_an_approval_is_printed_whole_and_can_be_given_other_arguments(output, paying):
    assert re.search(r'pay {"amount":9,"memo":"x{100000}!"}', await output("show", "chat"))
    await output("answer", "chat", "yes", "--arguments", '{"memo": "", "amount": 1}')
    assert (await last_words(paying)).endswith("With those: 1")
    assert "[pay (arguments edited) returned: " in await output("show", "chat")


async def at_a_terminal(typed, *arguments):
    """Run a command whose input is a terminal with `typed` in it. Return its exit code and its errors."""
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    code, _, err = await run_to_end(*RUNWIRE, *arguments, stdin=terminal)
    os.close(keyboard), os.close(terminal)
    return code, err


async def test_at_a_terminal_an_approval_that_is_not_named_is_shown_and_confirmed(broker, paying):
    for typed, code in [(b"n\n", 1), (b"y\n", 0)]:
        ended_with, prompt = await at_a_terminal(typed, "answer", "chat", "yes", "--url", broker.url)
        assert 'pay {"amount":9' in prompt
        assert (ended_with, len((await paying.state()).questions)) == (code, code)


async def test_an_approval_is_remembered_listed_and_forgotten(cli, output, paying):
    assert "to yes, add --remember to always allow it, or --arguments JSON" in await output("why", "chat")
    assert (await output("answer", "chat", "yes", "--remember")).endswith(": yes, always\n")
    assert await output("allowed", "chat") == "pay\n"
    assert "pay (only in the turns of whoever allowed it)" in await output("show", "chat")
    code, _, err = await (await cli("allowed", "chat", "--forget", "Pay")).ends()
    assert (code, err) == (1, "runwire: Run 'chat' does not allow 'Pay'. It allows pay.\n")
    assert await output("allowed", "chat", "--forget", "pay", "--json") == "[]\n"
    assert (await paying.state()).allowed_tools == ()


async def test_every_command_that_shows_an_approval_shows_its_diff(cli, output, broker, chat, bot):
    async def ask(turn):
        call = await turn.report_call(runwire.ToolCall("edit", {"path": "a.py"}))
        diff = {"path": "a.py", "old_text": "a\n", "new_text": "  \x1b[2J\n"}
        await call.ask_approval(data={"diffs": [diff], "always_allow": "All\x1b edits"})

    bot.does(ask)
    send = await cli("send", "chat", "Hi")
    await send.prints('edits")\n', "err")
    _, prompt = await at_a_terminal(b"n\n", "answer", "chat", "yes", "--remember", "--url", broker.url)
    for text in (send.err, prompt, await output("show", "chat"), await output("why", "chat")):
        assert "\n  @@ a.py\n  @@ -1 +1 @@\n  -a\n  +  \\x1b[2J\n" in text
        assert r'(to the agent: "All\x1b edits")' in text
        assert "--arguments" not in text
