"""The three faults, played against the terminal UI and judged by its frames."""

import asyncio
import re
import time
from types import SimpleNamespace

import runwire
from runwire_cli.tui.basics.activity import SPINNER
from runwire_protocol import wire


async def test_after_a_second_send_no_old_text_is_drawn(ui, run, stage):
    async with ui("chat") as terminal:
        await terminal.send("Paris?")
        old = await stage.turn("Paris?")
        await old.write("The Louvre is")
        await terminal.shows("The Louvre is")
        await terminal.send("No, Rome")
        new = await stage.turn("No, Rome")
        await asyncio.gather(old.write(" on the Seine"), return_exceptions=True)
        await new.finish("The Forum")
        await terminal.shows("Paris?", "No, Rome", "The Forum", "idle")
    assert not [
        frame for frame in terminal.frames if "Seine" in frame or ("Louvre" in frame and "Forum" in frame)
    ]


async def test_after_a_dropped_removal_no_pending_row_is_drawn(ui, broker, run, played):
    queued = await run.send("Also this", mode="queue")
    async with ui("chat") as terminal:
        await terminal.shows("Pending", "queued Also this")
        dropped = []
        broker.tamper = lambda frame: dropped.append(frame) or []
        await run.recall(queued.id)
        await terminal.shows("Go", without=["Pending", "Also this"])
    assert any(b"pending_removed" in frame for frame in dropped)


async def test_a_rounds_rows_leave_though_its_promotion_was_dropped(ui, broker, played):
    calls = [runwire.ToolCall("missing", {}), runwire.ToolCall("email", {"to": "ann"})]
    async with ui("chat") as terminal:
        calling = asyncio.create_task(played.turn.call_tools(calls))
        await terminal.shows("Pending", "✗ missing", "Approve this call?")
        broker.tamper = lambda frame: [] if frame.startswith(wire.prefix("default", "run/chat")) else [frame]
        await terminal.press("tab", "enter")
        await calling
        await terminal.shows("✓ email: mailed ann", "✗ missing:", without=["Pending", "Approve"])


async def test_the_first_frame_after_a_switch_has_the_text_the_spinner_and_the_true_age(
    ui, client, run, played, monkeypatch
):
    two_hours_on = SimpleNamespace(time=lambda: time.time() + 7200)
    monkeypatch.setattr("runwire_actors.services.clock.time", two_hours_on)  # the broker alone
    await played.write("First words, ")
    await client.workspace("console").open_tab(run=await client.create_run("other", agents=["critic"]))
    await client.workspace("console").open_tab(run=run)
    async with ui() as terminal:
        await terminal.shows("Write to critic")
        await played.write("written in the background")
        await terminal.keeps("written in the background")
        snapshot_allowed, enter = asyncio.Event(), runwire.View.__aenter__

        async def enter_late(view):
            await snapshot_allowed.wait()
            return await enter(view)

        monkeypatch.setattr(runwire.View, "__aenter__", enter_late)
        terminal.frames[:-1] = []
        await terminal.press("ctrl+n")
        await terminal.shows(without=["critic"])
        first = next(frame for frame in terminal.frames if "Write to critic" not in frame)
        assert re.search(f"^ [{SPINNER}] 2h00m helper running", first, re.MULTILINE)
        assert "\n   First words, written in the background" in first
        await played.write(", and")
        snapshot_allowed.set()
        await played.write(" on screen")
        await terminal.shows("\n   First words, written in the background, and on screen")
