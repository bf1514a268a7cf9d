"""A key or a click answers only the question that the person saw."""

import asyncio
from types import SimpleNamespace

import pytest

from runwire import ToolCall
from runwire_cli.tui.panels import question_panel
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


async def test_always_allow_approves_later_calls_until_it_is_forgotten(ui, played):
    async with ui("chat") as terminal:
        asking = one_after_the_other(played.turn, "ann", "bo")
        await terminal.shows("• always allow email")
        await terminal.press("tab", "down", "down", "enter")
        assert await asking == [True, True]
        await terminal.shows("Always allowed", "only for whoever allowed it", without=["Approve", "Pending"])
        await terminal.press("tab", "delete")
        await terminal.shows(without=["Always allowed"])
        asking = one_after_the_other(played.turn, "cy")
        await terminal.shows("Approve this call?")
        asking.cancel()


async def test_only_what_an_approval_takes_is_offered(ui, client, worker, serve):
    @worker.tool(approval=lambda *_, **__: True)
    async def pay(amount: int): ...

    @worker.agent
    async def clerk(turn):
        await turn.call_tools([ToolCall("pay", {"amount": 9})])
        await (await turn.report_call(ToolCall("shell", {}))).ask_approval()

    await serve(worker)
    await (await client.create_run("chat", agents=["clerk"])).send("Go")
    async with ui("chat") as terminal:
        await terminal.shows("│ pay {", "• edit the arguments", without=["always"])
        await terminal.press("tab", "enter")
        await terminal.shows("│ shell {", "• always allow shell", without=["• edit"])


async def test_arguments_are_edited_and_no_refusal_or_other_tab_loses_them(ui, client, run, played):
    for each in (run, await client.create_run("other", agents=["critic"])):
        await client.workspace("console").open_tab(run=each)
    async with ui() as terminal:
        calling = asyncio.create_task(played.turn.call_tools([ToolCall("email", {"to": "a\u202e\x9b"})]))
        await terminal.shows("• edit the arguments")
        await terminal.press("tab", "up", "enter", "enter")
        await terminal.shows("nothing is changed", r'"to": "a\u202e\u009b"', without=["• yes"])
        await terminal.press("down", "end", "x", "enter")
        await terminal.shows("must be a JSON object", r'\u009b"x')
        await terminal.press("backspace", *',"to":5', "enter")
        await terminal.shows("string", ',"to":5', without=["JSON object"])
        await terminal.press("escape")
        await terminal.shows("• yes", without=[',"to":5'])
        await terminal.press("up", "enter", "down", "end", "0", "ctrl+n")
        await terminal.shows("Write to critic", without=['"to"'])
        await terminal.press("ctrl+n")
        await terminal.shows("• yes")
        await terminal.press("tab", "up", "enter")
        await terminal.shows(',"to":50')
        await terminal.press("down", "end", *["backspace"] * 8, "left", "z", "enter")
        assert (await calling)[0].output.endswith("mailed a\u202e\x9bz")
        await terminal.press("!")
        await terminal.shows("│ ! ", "✓ email (arguments edited)", without=["Approve"])


async def test_a_diff_is_in_sight_before_approving_however_long_the_arguments(ui, played):
    call = await played.turn.report_call(ToolCall("edit", {"text": "x" * 4980 + "END", "path": "a.py"}))
    diff = {"path": "a.py", "old_text": "keep\nold\n", "new_text": "keep\n[red]new\x1b[2J\n"}
    asking = asyncio.create_task(call.ask_approval(data={"diffs": [diff], "always_allow": "[b]All edits"}))
    async with ui("chat") as terminal:
        await terminal.shows('│ edit {"path":"a.py"', "│ @@ a.py", "│ -old", r"│ +[red]new\x1b[2J")
        await terminal.shows('• always allow edit (to the agent: "[b]All edits")')
        await terminal.press("tab", "tab", "end")
        await terminal.shows('END"}')
        await terminal.press("shift+tab", "enter")
        assert await asking
