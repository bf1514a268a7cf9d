"""A reader that can only add to what it has shown is told of each change to the transcript, once."""

import pytest

from runwire import Data, Text, ToolCall
from runwire.sync.message_diff import MessageDiff, TranscriptDiff
from tests.support.ui_fixtures import numbered

pytestmark = pytest.mark.settings(snapshot_messages=4, inline_bytes=1024)


@pytest.fixture
async def run(client):
    return await client.create_run("chat", agents=["helper"])


@pytest.fixture
async def played(run, puppet):
    await run.send("Go")
    return await puppet.turn()


@pytest.fixture
def news(run):
    """`await news()` gives what is new: each new text or data value, and `-id` for a removed message."""
    diff = TranscriptDiff(run)

    async def news():
        words = []
        for message, parts, status in await diff.compare((await run.state()).messages):
            words += [f"-{message.id}"] * (status == "removed")
            words += [part.text.strip("<>") for part in parts if isinstance(part, Text)]
            words += [part.value for part in parts if isinstance(part, Data)]
        return " ".join(words)

    return news


async def test_a_delete_is_told_and_an_annotation_or_paging_is_not(run, news):
    await run.append(numbered("a", 4))
    assert await news() == "a0 a1 a2 a3"
    await run.delete_message("a0")
    await run.delete_message("a2")
    await run.annotate("a1", {"vote": 1})
    assert await news() == "-a0 -a2"
    await run.append(numbered("b", 3))
    assert await news() == "b0 b1 b2"


async def test_a_long_import_comes_whole_also_into_an_empty_run(run, news):
    assert await news() == ""
    await run.append(numbered("a", 6))
    assert await news() == "a0 a1 a2 a3 a4 a5"
    await run.append(numbered("b", 6))
    assert await news() == "b0 b1 b2 b3 b4 b5"


@pytest.mark.parametrize("earlier", [0, 3])
async def test_a_version_that_comes_back_comes_whole_and_nothing_before_it_does(run, news, earlier):
    await run.append([*numbered("x", earlier), *numbered("a", 6)])
    await run.send("b", replaces="a0", id="b")
    await run.stop()
    await run.append(numbered("c", 3))
    assert await news() == "b c0 c1 c2"
    await run.select_version("a0")
    assert await news() == "-b -c0 -c1 -c2 a0 a1 a2 a3 a4 a5"


async def test_data_that_is_replaced_comes_again_also_in_a_finished_message(played, news):
    async def plan(value):
        await played.turn.add_part(Data("plan", value, id="plan"))
        await played.turn.history()  # the reply comes after the part is stored
        return await news()

    assert await plan("first") == "Go first"
    assert await plan("second") == "second"
    await played.turn.call_tools([ToolCall("echo", {"text": "a"})])
    assert await news() == ""
    assert await plan("third") == "third"
    assert await news() == ""


async def test_a_large_value_that_changes_only_at_its_end_comes_whole(run, played):
    diff = None
    for end in ("todo", "done"):
        part = Data("plan", "x" * 2000 + end, id="plan")
        await played.turn.add_part(part)
        await played.turn.history()
        message = (await run.state()).messages[-1]
        diff = diff or MessageDiff(message, lambda cut: run.message(cut.id), needs_whole_values=True)
        assert (await diff.compare(message)).parts == (part,)
