"""Parts, files and large values, from an agent to a view and back."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

import runwire
from runwire import Data, File, Reasoning, Source, Text, ToolCall

BIG = "0123456789" * 20_000
PICTURE = File("image/png", data=bytes(range(256)) * 1000, name="a.png")


@pytest.fixture
def start(worker, serve, client):
    """`await start(agent)` serves it and gives a run with it."""

    async def start(agent):
        worker.agent(name="agent")(agent)
        await serve(worker)
        return await client.create_run("chat", agents=["agent"])

    return start


async def ask(run, text="Hello", **options):
    return await (await run.send(text, **options)).result()


async def echo(turn):
    yield turn.text


async def test_every_part_reaches_views_without_its_provider_data_and_history_with_it(start):
    plain = [
        Reasoning("Hmm"),
        Text("See"),
        File("a/b", b"x"),
        File("a/b", url="u"),
        Source("u", "T"),
        Data("d", [1]),
    ]
    parts, histories = [replace(part, provider_data={"secret": 1}) for part in plain], []

    async def agent(turn):
        histories.append(await turn.history())
        for part in parts:
            await turn.add_part(part)

    run = await start(agent)
    async with run.watch() as view:
        (answer,) = await ask(run)
        state = await view.until(lambda state: state.activity == "idle")
    assert answer == state.messages[-1] == (await run.history())[-1] == await run.message(answer.id)
    assert list(answer.parts) == plain
    assert [part.type for part in plain] == ["reasoning", "text", "file", "file", "source", "data"]
    await ask(run)
    assert list(histories[1][1].parts) == parts


async def test_streamed_thinking_is_signed_afterwards_and_goes_back_to_anthropic(start):
    requests = []

    async def agent(turn):
        await turn.write("Hmm", kind="reasoning")
        await turn.add_part(Reasoning("", provider_data={"signature": "s"}))
        await turn.add_part(Reasoning("", provider_data={"redacted": "r"}))
        await turn.call_tools([ToolCall("missing", {})])
        requests.append(runwire.to_anthropic(await turn.history()))

    await ask(await start(agent))
    thinking, redacted, use = requests[0][1]["content"]
    assert thinking == {"type": "thinking", "thinking": "Hmm", "signature": "s"}
    assert redacted == {"type": "redacted_thinking", "data": "r"}
    assert requests[0][2]["content"][0]["tool_use_id"] == use["id"]


async def test_a_large_file_is_stored_once_cut_for_views_and_whole_for_agents(start, tmp_path):
    seen = []

    async def agent(turn):
        seen.append(
            [part for message in await turn.history() for part in message.parts if part.type == "file"]
        )
        yield turn.files[0]

    def copies():
        with closing(sqlite3.connect(f"file:{tmp_path}/data/runwire.db?mode=ro", uri=True)) as store:
            return sum(value.count(PICTURE.data) for (value,) in store.execute("SELECT value FROM records"))

    run = await start(agent)
    for _ in range(2):
        assert (await ask(run, files=[PICTURE]))[0].parts == (PICTURE,)
    assert seen[1] == [PICTURE] * 3  # an answer that is only a file is part of the conversation too
    for message in (await run.state()).messages:
        assert message.dropped_chars
        assert message.parts[-1].data is None
        assert (await run.message(message.id)).parts[-1] == PICTURE
    assert copies() == 1
    await run.delete()
    assert copies() == 0


@pytest.mark.settings(max_message_bytes=100_000)
async def test_a_file_past_the_limit_is_refused_from_either_side_and_the_run_goes_on(start):
    async def agent(turn):
        with pytest.raises(runwire.RunwireError, match="max_message_bytes") as refused:
            await turn.add_part(PICTURE)
        yield refused.value.code

    run = await start(agent)
    for file in (PICTURE, File("a/b", bytes(3_000_000))):
        with pytest.raises(runwire.RunwireError, match="max_message_bytes") as refused:
            await run.send("Look", files=[file])
        assert refused.value.code == "too_large"
    await ask(run)
    assert [message.text for message in await run.history()] == ["Hello", "too_large"]


async def test_large_arguments_results_and_pending_text_are_cut_and_fetched_whole(start, worker):
    @worker.tool
    async def mirror(text: str, call: runwire.Call):
        if text == BIG:
            await call.progress("Stuck")
            await asyncio.Event().wait()
        return BIG

    async def agent(turn):
        await turn.call_tools([ToolCall("mirror", {"text": BIG}), ToolCall("mirror", {"text": ""})])

    run = await start(agent)
    async with run.watch() as view:
        await run.send("Hello")
        await view.until(lambda state: state.pending and state.calls[0].progress == "Stuck")
        await run.send(BIG, mode="queue")
        await run.add_context(BIG)
        state = await view.until(lambda state: len(state.pending) == 3)
    assert [entry.kind for entry in state.pending] == ["tool_result", "user", "context"]
    assert state.pending[0].source == "mirror"
    for entry in state.pending:
        assert 0 < entry.dropped_chars == len(BIG) - len(entry.text)
        assert (await run.message(entry.id)).text == BIG
    call = state.messages[-1].parts[0]
    assert call.dropped_chars
    assert (await run.message(call.id)).parts[0].arguments == {"text": BIG}
    await run.stop()
    assert (await run.state()).held
    for id in (call.id, state.messages[-1].id):
        assert (await run.message(id)).parts[0].arguments == {"text": BIG}


@pytest.mark.settings(buffer_chars=100)
async def test_the_end_of_a_long_answer_knows_its_open_fence(start):
    text = f"```scratchpad\n{'secret ' * 50}\n```\nDone"
    run = await start(echo)
    (whole,) = await ask(run, text)
    shown = (await run.state()).messages[-1]
    assert (whole.text, shown.text, shown.open_fence) == (text, text[shown.dropped_chars :], "```scratchpad")
    assert runwire.visible_text(shown, hide=("scratchpad",)).strip() == "Done"


@pytest.mark.settings(snapshot_messages=4, snapshot_bytes=32_768, inline_bytes=8192)
async def test_history_pages_back_to_the_first_message(start):
    async def agent(turn):
        yield str(len(await turn.history()))

    run, expected = await start(agent), []
    for number in range(12):
        expected += [f"{number:3000}", str(2 * number + 1)]
        await ask(run, expected[-2])
    messages = list((await run.state()).messages)
    assert len(messages) <= 4
    while page := await run.history(before=messages[0].id, limit=3):
        assert len(page) <= 3
        messages[:0] = page
    assert [message.text for message in messages] == expected
    assert await run.history() == messages
    with pytest.raises(runwire.RunwireError, match="no message 'nothing'"):
        await run.history(before="nothing")


async def test_a_turn_is_told_what_was_sent_and_its_usage_and_title_are_shown(start, client):
    async def agent(turn):
        await turn.set_title("Greeting")
        for _ in range(2):
            await turn.add_usage(input_tokens=3, output_tokens=4, model="small")
        told = turn.run_id, turn.space, turn.author, turn.claims, turn.metadata, turn.agent, turn.silent
        yield Data("told", [*told, turn.generation, turn.attempt])

    run = await start(agent)
    sent = await run.send("Hello", author="ann", claims={"admin": True}, metadata=[1])
    told = (await sent.result())[0].parts[0].value
    assert told == ["chat", "default", "ann", {"admin": True}, [1], "agent", False, sent.generation, 1]
    await run.update(metadata={"pinned": True})
    state = await run.state()
    assert state.usage == state.turns[0].usage == runwire.Usage(6, 8)
    assert (state.title, state.metadata, state.messages[0].author) == ("Greeting", {"pinned": True}, "ann")
    (summary,) = await client.list_runs()
    assert (summary.title, summary.pending_count, summary.parent) == ("Greeting", 0, None)
    assert state.turns[0].started_at <= summary.updated_at
    assert client.now() == pytest.approx(summary.updated_at, abs=600)


async def test_steering_can_be_edited_or_recalled_until_the_turn_takes_it(start):
    go = asyncio.Event()

    async def agent(turn):
        yield "Working. "
        await go.wait()
        yield ",".join(message.text for message in await turn.take_steering())

    run = await start(agent)
    first = await run.send("Hello")
    kept, dropped = [await run.send(text, mode="steer") for text in ("Left", "Back")]
    await run.edit_pending(kept.id, "Right")
    await run.recall(dropped.id)
    go.set()
    assert (await first.result())[-1].text == "Right"


async def test_a_retracted_message_leaves_every_view_and_the_turn_writes_another(client, puppet):
    run = await client.create_run(agents=["helper"])
    async with run.watch() as view:
        sent, played = await run.send("Hi"), await puppet.turn()
        await played.turn.retract()  # there is none yet
        await played.write("Wrong")
        await view.until(lambda state: state.messages[-1].text == "Wrong")
        await played.turn.retract()
        await played.finish("Right")
        assert [message.text for message in await sent.result()] == ["Right"]
        assert [m.text for m in (await view.until(lambda s: s.activity == "idle")).messages] == [
            "Hi",
            "Right",
        ]
