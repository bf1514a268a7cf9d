"""A chat that comes from another store, or from a log, goes on as if it had always been here.

`chat_completions_log.json` is a recording. Its answers are `model_dump()`s of what the `openai` package got
from SmolLM2-135M-Instruct on llama.cpp's server. The model was shown one example of a call, which is not in
the log, and the tool's result is made up. Its last answer is a stray call, which the server left as text.
"""

import json
from pathlib import Path

import pytest

import runwire
from runwire import Data, File, NewMessage, Reasoning, Text, ToolCall, ToolResult, from_openai, to_openai
from runwire_broker import testing
from tests.support.sample_files import MP3, PDF, PNG, WAV, in_base64
from tests.support.stage import refusal, until

LOG = json.loads(Path(__file__).with_name("chat_completions_log.json").read_text())
SMALL, LARGE = File("text/plain", b"milk", name="list.txt"), File("image/png", bytes(range(256)) * 1000)
CALL, RESULT = ToolCall("look", {}, "call_0"), ToolResult("look", "call_0", "ok")


async def exported(run):
    return [message async for message in run.export()]


async def history_after(run, puppet, **bound):
    """What the agent is given before the next message."""
    sent = await run.send("Go on")
    played = await puppet.turn()
    history = await played.turn.history(**bound)
    await played.finish("Done")
    await sent.result()
    return history[:-1]


def shopper(histories):
    worker = runwire.Worker()

    @worker.tool(approval=True)
    async def buy(item: str) -> dict:
        return {"receipt": item * 50_000}

    @worker.agent
    async def helper(turn):
        histories.append(await turn.history())
        if turn.files:
            await turn.annotate({"model": "small"})
            yield Reasoning("Hmm", provider_data={"signature": "s"})
            calls = [("buy", {"item": "milk"}), ("no_such_tool", "{broken")]
            await turn.call_tools([ToolCall(*call, "call_0", provider_data={"a": 1}) for call in calls])
            yield Data("plan", ["pay"], "plan")
            yield LARGE
        yield "Bought."

    return worker


async def test_an_exported_chat_goes_on_in_another_store_with_the_same_history(client, run, puppet):
    histories = []
    async with testing.serve(shopper(histories)) as elsewhere:
        source = await elsewhere.create_run(agents=["helper"])
        await source.add_context("It is Monday.", author="ops")
        sent = await source.send("Buy it", files=[SMALL, LARGE], author="ann", annotations={"page": "cart"})
        (question,) = (await until(source, lambda state: state.questions)).questions
        assert not any(isinstance(part, ToolCall) for m in await exported(source) for part in m.parts)
        await source.answer(question.id, True, author="bob")
        await source.annotate((await sent.result())[-1].id, {"vote": 1})
        original = await exported(source)
        assert await run.append(source.export()) == [message.id for message in original]
        await (await source.send("Go on")).result()

    assert await exported(run) == original
    assert await history_after(run, puppet) == histories[-1][:-1]
    _, asked, called, bought, failed, answer = original
    assert (asked.parts[1:], asked.ending.state) == ((SMALL, LARGE), "completed")
    assert [part.provider_data for part in called.parts] == [{"signature": "s"}, {"a": 1}, {"a": 1}]
    assert [(closed.value, closed.author) for closed in called.questions] == [(True, "bob")]
    assert (len(bought.text) > 200_000, failed.parts[0].is_error) == (True, True)
    assert (answer.annotations, answer.parts[1]) == ({"model": "small", "vote": 1}, LARGE)
    assert (await run.message(asked.id)).parts[2] == LARGE


async def test_a_real_chat_completions_log_goes_on_and_can_be_moved_again(client, run, puppet):
    await run.append(from_openai(LOG))
    moved = await client.create_run(agents=["helper"])
    await moved.append(run.export())
    history = await history_after(run, puppet)
    assert await history_after(moved, puppet) == history
    asked, called, result, *rest = to_openai(history)
    assert asked["content"] == f"[Context]\n{LOG[0]['content']}\n\nWhat is the weather in Paris?"
    (call,) = called["tool_calls"]
    assert call["function"] == {"name": "weather", "arguments": '{"city":"Paris"}'}
    assert result == {**LOG[3], "tool_call_id": call["id"]}
    assert rest == [{"role": message["role"], "content": message["content"]} for message in LOG[4:]]
    assert (history[1].author, history[2].parts[0].provider_id) == ("ann", LOG[3]["tool_call_id"])


async def test_a_request_that_is_imported_is_made_again(run, puppet):
    blocks = [
        {"type": "text", "text": "Look"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{in_base64(PNG)}"}},
        {"type": "image_url", "image_url": {"url": "https://a.example/b"}},
        {"type": "input_audio", "input_audio": {"data": in_base64(MP3), "format": "mp3"}},
        {"type": "input_audio", "input_audio": {"data": in_base64(WAV), "format": "wav"}},
        {
            "type": "file",
            "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{in_base64(PDF)}"},
        },
    ]
    request = [{"role": "user", "content": blocks}, {"role": "assistant", "content": "Seen"}]
    elsewhere = {"role": "user", "content": [{"type": "file", "file": {"file_id": "f1"}}]}
    await run.append(from_openai([*request, {"role": "assistant", "content": None}, elsewhere]))
    *again, note = to_openai(await history_after(run, puppet))
    assert again == request
    assert note["content"] == "[A file that is not shown: f1, application/octet-stream]"


def rounds(count):
    for number in range(count):
        yield NewMessage("user", f"Question {number}")
        yield NewMessage("assistant", [CALL])
        yield NewMessage("tool", [ToolResult("look", "call_0", number)])


async def watched(run, messages):
    for message in messages:
        yield message
    assert await run.history() == []


async def test_a_long_import_whose_last_message_is_wrong_leaves_nothing(run):
    unanswered = [*rounds(1000), NewMessage("assistant", [CALL])]
    assert "`messages[3000]`" in (await refusal(run.append(watched(run, unanswered)))).message
    assert await exported(run) == []


async def test_a_long_import_shows_only_when_it_is_whole_and_a_repeat_changes_nothing(run, puppet):
    with pytest.raises(ZeroDivisionError):
        await run.append(NewMessage("user", str(1 / left)) for left in reversed(range(150)))
    ids = await run.append(watched(run, rounds(1000)), id="log")
    assert await run.append(rounds(1000), id="log") == ids
    assert [message.id for message in await exported(run)] == ids
    assert len(set(ids)) == 3000
    texts = [message.text for message in await history_after(run, puppet, last=8)]
    assert texts == ["Question 998", "", "998", "Question 999", "", "999"]


async def test_a_round_that_is_copied_within_a_run_gets_a_call_id_of_its_own(run, puppet):
    await run.append(rounds(1))
    await run.append([NewMessage(message.role, message.parts) for message in await exported(run)])
    history = await history_after(run, puppet)
    assert [message.id for message in history] == [message.id for message in await exported(run)][:6]
    assert history[1].parts[0].id != history[4].parts[0].id


async def test_bad_input_gets_a_clear_error_and_changes_nothing(run):
    good = NewMessage("user", "Hi")
    await run.append([NewMessage("user", "First", id="taken")])
    before = await run.state()
    shortened = runwire.Message("m", "user", (Text("So [9 characters left out]", dropped_chars=9),))
    for bad, said in [
        ([NewMessage("system", "Hi")], "`messages[1]` has the role 'system'"),
        ([{"role": "user", "content": "Hi"}], "from_openai"),
        ([NewMessage("user", None)], "`content` of `messages[1]`"),
        ([runwire.Message("m", "user", ending=runwire.Ending("running"))], "ending whose state"),
        ([NewMessage("user", "Hi", created_at=float("nan"))], "created_at"),
        ([NewMessage("user", [Data("chart", object())])], "`messages[1]`"),
        ([shortened], "shortened copy"),
        ([NewMessage("user", "Hi", id="taken")], "taken"),
        ([NewMessage("user", "Hi", id="twice")] * 2, "twice"),
        ([NewMessage("assistant", [CALL])], "result"),
        ([NewMessage("tool", [RESULT])], "call"),
        ([NewMessage("tool", "ok")], "result"),
        ([NewMessage("user", [CALL]), NewMessage("tool", [RESULT])], "call"),
        ([NewMessage("assistant", [CALL, RESULT])], "result"),
        ([NewMessage("assistant", [CALL]), *[NewMessage("tool", [RESULT])] * 2], "call"),
    ]:
        error = await refusal(run.append([good, *bad]))
        assert (error.code in ("invalid", "id_conflict"), said.lower() in error.message.lower()) == (
            True,
            True,
        ), error
    assert await run.state() == before
