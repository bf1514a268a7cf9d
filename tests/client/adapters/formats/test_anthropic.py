"""`to_anthropic` keeps to the API's limits on files, and to its rule for signed thinking."""

import asyncio
import json

import pytest

from runwire import File, Message, Reasoning, Text, ToolCall, to_anthropic, to_openai
from tests.client.adapters.conversation import said
from tests.client.adapters.formats.provider_rules import ThinkingSigner, check_anthropic
from tests.support.sample_files import PNG, in_base64, png
from tests.support.stage import until

LARGE = png(padding=3_900_000)
FILES = {
    "over 5 MB in base64": ([png(padding=4_000_000), PNG], 1),
    "over 8000 pixels": ([png(1, 8001), png(8000)], 1),
    "over 100": ([PNG] * 100 + [png(2)], 100),
    "over 20, of which one is over 2000 pixels": ([PNG] * 25 + [png(2001)], 20),
    "over 32 MB in all": ([LARGE] * 7, 5),
}


@pytest.mark.parametrize(("images", "kept"), FILES.values(), ids=FILES)
def test_images_past_a_limit_become_notes_and_the_newest_stay(images, kept):
    request = to_anthropic(
        [Message(str(n), "user", (File("image/png", data),)) for n, data in enumerate(images)]
    )
    check_anthropic(request)
    *_, newest = blocks = request[0]["content"]
    assert [block["type"] for block in blocks] == ["text"] * (len(images) - kept) + ["image"] * kept
    assert newest["source"]["data"] == in_base64(images[-1])


def test_an_image_over_openais_limit_becomes_a_note():
    (message,) = to_openai([Message("m", "user", (File("image/png", PNG + bytes(21 << 20)),))])
    assert message["content"].startswith("[A file that is not shown")


def test_thinking_that_is_not_known_to_follow_these_messages_goes_back_only_since_the_last_question():
    def exchange(n):
        thinking = Reasoning("Hm", provider_data={"signature": f"s{n}"})
        return [
            Message(f"q{n}", "user", (Text("Hi"),)),
            Message(f"a{n}", "assistant", (thinking, Text("Yes"))),
        ]

    request = json.dumps(to_anthropic(exchange(1) + exchange(2)))
    assert "s2" in request and "s1" not in request


@pytest.fixture
def start(worker, serve, client):
    """Start an agent that thinks, calls a tool twice and answers, on a model that checks each signature."""

    async def start(read=lambda turn: turn.history(), **options):
        signer = ThinkingSigner()
        worker.tool(lambda: "x" * 300, name="look")

        @worker.agent
        async def claude(turn):
            for round in range(3):
                request = to_anthropic(await read(turn))
                check_anthropic(request)
                start.sent_back.append(signer.check(request))
                await turn.write("Hm", kind="reasoning")
                await turn.add_part(Reasoning("", provider_data={"signature": signer.sign(request)}))
                await turn.call_tools([ToolCall("look", {})] * (round < 2))
            await turn.write("Yes")

        await serve(worker)
        return await client.create_run(**{"agents": ["claude"]} | options)

    start.sent_back = []
    return start


async def test_all_thinking_goes_back_while_the_chat_only_grows(start):
    run = await start(auto_turns=1)
    await said(run)
    assert start.sent_back == [0, 1, 2, 3, 4, 5]
    assert {message.history_digest for message in await run.history()} == {None}


async def test_none_goes_back_from_after_a_deleted_message(start):
    run = await start()
    await said(run, "one")
    await run.add_context("A note")
    await said(run, "two")
    (note,) = [message for message in await run.history() if message.role == "context"]
    await run.delete_message(note.id)
    await said(run, "three")
    assert start.sent_back[6:] == [0, 1, 2]


async def sliced(turn):
    return (await turn.history())[-4:]


async def compacted(turn):
    history = await turn.history()
    if len(history) > 4:
        await turn.compact(f"{len(history)} messages before {history[-1].id}", through=history[-3].id)
    return await turn.history()


@pytest.mark.parametrize(
    "read",
    [lambda turn: turn.history(last=8), lambda turn: turn.history(max_chars=400), sliced, compacted],
    ids=["last", "max_chars", "sliced", "compacted"],
)
async def test_thinking_is_left_out_once_the_history_before_it_is_cut(start, read):
    run = await start(read)
    for _ in range(3):
        assert await said(run) == "Yes"
    assert start.sent_back[:2] == [0, 1]


async def test_and_once_another_agents_answer_has_come_before_it(start, worker):
    began, may_end = asyncio.Event(), asyncio.Event()

    @worker.agent
    async def slow(turn):
        await turn.add_part(Text("Slowly"))
        began.set()
        await may_end.wait()

    async def read(turn):
        await began.wait()
        if len(start.sent_back) == 2:
            may_end.set()
            await until(run, lambda state: state.messages[1].status == "complete")
        return await turn.history()

    run = await start(read, agents=["slow", "claude"])
    await said(run)
    assert start.sent_back == [0, 1, 0]
