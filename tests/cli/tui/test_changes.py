"""The terminal UI stays true when finished messages change, also those that only the screen holds."""

import re

import pytest

from runwire import Data, MessageRemoved, ToolCall
from runwire_cli.tui.transcript.displayed_run import DisplayedRun
from tests.support.ui_fixtures import ROUND, numbered

pytestmark = pytest.mark.settings(snapshot_messages=4)

TALL = (80, 90)
"""A screen on which the top is always in sight, so that all older messages load."""


async def has(terminal, ids):
    """Wait until the screen has just these of the `numbered` messages, in this order."""
    await terminal.until(lambda frame: re.findall(r"<(\w+)>", frame) == ids)


def ids(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


async def test_a_deleted_message_leaves_wherever_it_is(ui, run):
    await run.append(numbered("a", 10))
    async with ui("chat", size=TALL) as terminal:
        await has(terminal, ids("a", range(10)))
        for number in (2, 6, 7, 8, 9):
            await run.delete_message(f"a{number}")
        await has(terminal, ids("a", [0, 1, 3, 4, 5]))


async def test_a_deleted_result_takes_its_call_out_of_an_older_message(ui, run):
    await run.append([*ROUND, *numbered("a", 6)])
    async with ui("chat", size=TALL) as terminal:
        await terminal.shows("→ peek", "✓ peek")
        await run.delete_message("result")
        await terminal.shows("Looking", "<a0>", "<a5>", without=["peek"])


@pytest.mark.parametrize("before", [0, 6])
async def test_a_long_import_leaves_no_hole(ui, run, before):
    await run.append(numbered("a", before))
    async with ui("chat", size=(60, 370)) as terminal:
        await terminal.shows("idle")
        await has(terminal, ids("a", range(before)))
        await run.append(numbered("b", 110))  # views get only its end
        await has(terminal, ids("a", range(before)) + ids("b", range(110)))


async def test_only_the_selected_version_shows(ui, run, stage):
    await run.append(numbered("a", 12))
    async with ui("chat", size=TALL) as terminal:
        await has(terminal, ids("a", range(12)))
        await run.send("<other>", replaces="a3", id="other")
        await (await stage.turn("<other>")).finish("<answer>")
        await has(terminal, [*ids("a", range(3)), "other", "answer"])
        await run.select_version("a3")
        await has(terminal, ids("a", range(12)))
        await run.select_version("other")
        await has(terminal, [*ids("a", range(3)), "other", "answer"])


@pytest.mark.settings(inline_bytes=1024)
async def test_data_changes_in_place_in_a_streaming_and_in_an_unfolded_message(ui, played):
    async with ui("chat", size=TALL) as terminal:
        for value in ("first", "second " * 200 + "the end"):
            await played.turn.add_part(Data("plan", value, id="plan"))
            await terminal.shows(f"plan: {value[:5]}")
        await played.turn.call_tools([ToolCall("echo", {"text": "done"})])
        await terminal.shows("✓ echo", without=["first", "the end"])
        await terminal.press("ctrl+l")
        await terminal.shows("end")
        await played.turn.add_part(Data("plan", "third", id="plan"))
        await terminal.shows("plan: third", without=["second"])


async def test_an_answer_that_a_limit_cut_says_so(ui, played):
    async with ui("chat") as terminal:
        await played.write("Half")
        await played.turn.cut_short()
        await played.finish()
        await terminal.shows("Half", "Cut short.", "idle")


async def test_a_page_that_was_read_before_a_delete_is_not_kept(run, monkeypatch):
    await run.append(numbered("a", 6))
    displayed, history = DisplayedRun(run, await run.state()), run.history

    async def overtaken(**options):
        page = await history(**options)
        displayed.apply([MessageRemoved("a0")])
        return page

    monkeypatch.setattr(run, "history", overtaken)
    await displayed.load_older()
    assert [message.id for message in displayed.read()[1]] == ids("a", range(2, 6))
    assert not displayed.at_start
