"""The console never draws one of the three faults of docs/architecture.md."""

import asyncio
import re
import time
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

import runwire
from runwire_protocol import wire

pytestmark = pytest.mark.needs("chromium")


async def test_after_a_resend_no_old_text_is_drawn(console, run, stage):
    ui = await console(run)
    await ui.send("First")
    old = await stage.turn("First")
    await old.write("Old answer")
    await expect(ui.texts).to_have_text(["First", "Old answer"])
    await ui.send("Second")
    new = await stage.turn("Second")
    await expect(ui.texts).to_have_text(["First", "Second"])
    await asyncio.gather(old.write(", late"), return_exceptions=True)
    await new.finish("New answer")
    await expect(ui.spinners).to_have_count(0)
    await expect(ui.texts).to_have_text(["First", "Second", "New answer"])


async def test_after_a_dropped_removal_no_pending_row_is_drawn(console, broker, run, played):
    queued = await run.send("Also this", mode="queue")
    ui = await console(run)
    await expect(ui.pending).to_contain_text("Also this")
    dropped = []
    broker.tamper = lambda frame: dropped.append(frame) or []
    await run.recall(queued.id)
    await expect(ui.pending).to_have_count(0)
    assert any(b"pending_removed" in frame for frame in dropped)


async def test_a_rounds_rows_leave_though_its_promotion_was_dropped(console, broker, run, played):
    ui = await console(run)
    calls = [runwire.ToolCall("missing", {}), runwire.ToolCall("email", {"to": "ann"})]
    calling = asyncio.create_task(played.turn.call_tools(calls))
    await expect(ui.pending).to_contain_text("missing")
    await expect(ui.button("Approve")).to_be_visible()
    broker.tamper = lambda frame: [] if frame.startswith(wire.prefix("default", "run/chat")) else [frame]
    await ui.button("Approve").click()
    await calling
    await expect(ui.pending).to_have_count(0)
    await expect(ui.transcript.locator(".tool .state")).to_have_text(["Failed", "Done"])


FIRST_FRAME = """tab => new Promise(resolve => {
  tab.click();
  requestAnimationFrame(() => {
    const find = (selector) => document.querySelector(`main ${selector}`);
    resolve([find("h1").innerText, Boolean(find(".spinner")), find(".age")?.innerText]);
  });
})"""


async def test_after_a_switch_the_first_frame_has_the_spinner_and_true_age_and_then_the_whole_text(
    console, client, page, run, played, monkeypatch
):
    # Two hours pass for the broker, whose clock counts, and a day for the browser.
    monkeypatch.setattr(
        "runwire_actors.services.clock.time", SimpleNamespace(time=lambda: time.time() + 7201)
    )
    await page.clock.set_system_time(time.time() + 86_400)
    await played.write("From the first word")
    held = []

    def hold_snapshots(socket):
        server = socket.connect_to_server()
        socket.on_message(
            lambda text: held.append((server, text)) if "run/chat" in text else server.send(text)
        )

    await page.route_web_socket("**/v1/ws", hold_snapshots)
    ui = await console(await client.create_run("other", agents=["helper"]), run)
    tab = ui.tabs.nth(1).get_by_role("button").first
    await expect(tab).to_contain_text(re.compile("chat.*2h 0m"))
    assert await tab.evaluate(FIRST_FRAME) == ["chat", True, "2h 0m"]

    await played.write(" to the last")
    await expect(ui.texts).to_have_count(0)
    for server, text in held:
        server.send(text)
    await expect(ui.texts).to_have_text(["Go", "From the first word to the last"])
    await expect(ui.transcript.locator(".age")).to_have_text("2h 0m")
