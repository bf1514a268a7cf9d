"""A key or a click answers only the question that the person saw."""

from types import SimpleNamespace

import pytest

from runwire_cli.tui import question_panel
from tests.support.ui_fixtures import long_call, one_after_the_other

GESTURES = {
    "click": lambda terminal: terminal.pilot.click("QuestionPanel OptionList", offset=(3, 0)),
    "keys": lambda terminal: terminal.press("tab", "enter"),
}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr(question_panel, "time", clock)
    return clock


@pytest.mark.parametrize("approve", GESTURES.values(), ids=GESTURES)
async def test_a_gesture_made_twice_does_not_approve_the_next_call(ui, run, played, clock, approve):
    async with ui("chat") as terminal:
        asking = one_after_the_other(played.turn, "ann", "everyone")
        await terminal.shows('email {"to":"ann"}', "• yes")
        await approve(terminal)
        await terminal.shows('│ email {"to":"everyone"}', "• yes", without=["another screen"])
        await approve(terminal)
        await terminal.shows("Not answered: this is another question.")
        assert (await run.state()).questions[0].call.arguments == {"to": "everyone"}
        clock.now += 1
        await terminal.press("enter")
        assert await asking == [True, True]


async def test_a_screen_is_told_when_another_has_answered(ui, run, played):
    async with ui("chat") as terminal:
        asking = one_after_the_other(played.turn, "ann")
        await terminal.shows("Approve this call?")
        await run.answer((await run.state()).questions[0].id, False, author="bo")
        await terminal.shows("Answered on another screen by bo: no")
        await asking


async def test_all_of_a_sub_agents_long_call_can_be_read_and_a_short_argument_comes_first(ui, played, stage):
    _, child = await stage.spawn(played, "scout")
    async with ui("chat") as terminal:
        calling = long_call(child.turn)
        await terminal.shows('│ {"path":"/etc/passwd"')
        await terminal.shows("120,0", "characters: tab comes here, pagedown scrolls")
        await terminal.press("tab", "pagedown")
        await terminal.shows("• yes", without=['│ {"path"'])
        await terminal.press("tab", "end")
        await terminal.shows('END"}')
        await terminal.press("shift+tab", "enter")
        assert (await calling)[0].output == "/etc/passwd"
