import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import runwire
from runwire import Message, Text
from runwire_cli.tui.panels import lists
from runwire_cli.tui.transcript import rows


async def test_an_agents_voice_is_named(ui, played):
    async with ui("chat") as terminal:
        await played.turn.annotate({"speaker": "Billing"})
        await played.turn.write("Paid")
        await terminal.shows(f"{played.turn.agent} (Billing)", "Paid")


async def test_a_tools_files_are_named_under_its_result(ui, played):
    async with ui("chat", size=(140, 40)) as terminal:
        call = await played.turn.report_call(runwire.ToolCall("look", {}))
        await call.finish("Seen", files=[runwire.File("image/png", b"p" * 100_000, name="screen.png")])
        await terminal.shows("✓ look: Seen", "◆ file from look: screen.png (image/png)")


async def test_every_kind_of_part_is_drawn_and_a_long_result_unfolds(ui, played):
    async with ui("chat", size=(140, 40)) as terminal:
        await played.write("Let me think", kind="reasoning")
        await played.write("Looking")
        await played.turn.add_part(runwire.File("image/png", b"png", name="chart.png"))
        await played.turn.add_part(runwire.Source("https://example.org", "Atlas"))
        await terminal.shows("┊ Let me think", "   Looking", "chart.png (image/png)", "Atlas")
        await played.turn.call_tools([runwire.ToolCall("echo", {"text": "a\nb\nc\nd\nthe end"})])
        await terminal.shows('→ echo {"text"', "✓ echo: a", "shows the rest", without=["   the end"])
        await terminal.press("ctrl+l")
        await terminal.shows("   the end", without=["shows the rest"])
        await terminal.press("ctrl+l")
        await terminal.shows("shows the rest", without=["   the end"])


async def test_a_hidden_block_never_shows_and_what_follows_it_does(ui, played):
    async with ui("chat") as terminal:
        for delta in ("Before\n``", "`scratch", "pad\nsecret\n", "```\nAfter\n```py\nopen_code()"):
            await played.write(delta)
        await terminal.shows("   Before\n   After\n   ```py\n   open_code()")
    assert not [frame for frame in terminal.frames if "secret" in frame or "scratch" in frame]


@pytest.mark.settings(buffer_chars=1000)
async def test_a_late_screen_says_how_much_was_dropped_and_can_load_it(ui, run, played):
    text = "The start\n```scratchpad\n" + "secret\n" * 300 + "```\nThe end"
    await played.write(text)
    async with ui("chat") as terminal:
        await terminal.shows(f"{len(text) - 1000:,} earlier characters", "The end", without=["The start"])
        await played.finish()
        await terminal.shows("idle", "ctrl+l loads them")
        await terminal.press("ctrl+l")
        await terminal.shows("The start\n   The end", without=["earlier characters"])
    assert not [frame for frame in terminal.frames if "secret" in frame]


@pytest.mark.settings(snapshot_messages=10)
async def test_scrolling_up_loads_older_messages_and_new_text_does_not_move_the_reader(ui, run, stage):
    for number in range(70):
        await run.send(f"Message {number}.")
    played = await stage.turn("Message 69.")
    async with ui("chat") as terminal:
        await terminal.shows("Message 69.", without=["Message 0."])
        while "Message 0." not in terminal.text:
            await terminal.press("pageup")
        await played.finish("News")
        await terminal.shows("idle", "Message 0.\n\n you\n   Message 1.", without=["News"])
        await terminal.press("ctrl+end")
        await terminal.shows("Message 69.", "News")


async def test_text_is_wrapped_again_when_the_terminal_is_resized(ui, played):
    line = "word " * 17 + "end"
    async with ui("chat") as terminal:
        await played.write(line)
        await terminal.shows("word end", without=[line])
        await terminal.pilot.resize_terminal(140, 40)
        await played.write(" more")
        await terminal.shows(f"{line} more")


async def test_escape_codes_and_markup_stay_text_wherever_they_are(ui, run, played):
    odd, shown = "[b]\x1b[2J[/x]", r"[b]\x1b[2J[/x]"
    await run.update(title=odd)
    await run.send(f"later {odd}", mode="queue", author="[i]ann")
    await played.write(f"said {odd}")
    asking = asyncio.create_task(played.turn.ask(f"asked {odd}", choices=[f"pick {odd}"]))
    async with ui("chat", size=(140, 40)) as terminal:
        frame = await terminal.shows(*(f"{where} {shown}" for where in ("later", "said", "asked", "pick")))
        assert shown in frame.splitlines()[0]
        await terminal.press("tab", "enter")
        await asking
        await played.finish()
        await terminal.shows(" [i]ann\n")
        await terminal.press("ctrl+o")
        await terminal.shows("Open a run", f"{shown}  chat")
    assert not [frame for frame in terminal.frames if "\x1b" in frame]


async def test_a_failed_turn_says_why_as_text(ui, client, worker, serve):
    @worker.agent
    async def helper(turn):
        yield "Half"
        raise runwire.TurnFailed("[red]No\x1b[0m credit")

    await serve(worker)
    await client.create_run("chat", agents=["helper"])
    async with ui("chat") as terminal:
        await terminal.send("Go")
        await terminal.shows("Half", "Cut short.", r"helper failed: [red]No\x1b[0m credit")


async def test_a_renderer_that_raises_harms_only_its_item_which_still_leaves(ui, run, played, monkeypatch):
    def touchy(draw):
        return lambda item: 1 / 0 if "bad" in str(item) else draw(item)

    monkeypatch.setattr(rows, "printable", touchy(rows.printable))
    monkeypatch.setattr(lists, "pending_row", touchy(lists.pending_row))
    async with ui("chat") as terminal:
        bad = await run.send("bad!", mode="queue", id="one")
        await run.send("good", mode="queue", id="two")
        await terminal.shows(f"│ {rows.BROKEN}", "queued good")
        await run.recall(bad.id)
        await terminal.shows("queued good", without=[rows.BROKEN])
        await played.write("bad!")
        await terminal.shows("Go", rows.BROKEN, "queued good")
        await run.send("Again")
        await terminal.shows("Again", without=[rows.BROKEN])


@pytest.mark.parametrize("filler", ["a line\n", "one endless line "])
async def test_a_delta_lays_out_no_more_than_the_end_of_its_line(ui, played, monkeypatch, filler):
    await played.write(filler * (300_000 // len(filler)) + "Mark")
    async with ui("chat") as terminal:
        await terminal.shows("Mark", "helper running")
        laid_out, wrap = [], rows.wrap
        monkeypatch.setattr(rows, "wrap", lambda line, width: laid_out.append(line) or wrap(line, width))
        await played.write("er")
        await terminal.shows("Marker")
        await played.turn.set_title("Retitled")
        await terminal.shows("Retitled")
    assert 0 < sum(map(len, laid_out)) < 100


BITS = ["\n", " ", "word", "x" * 90, "```", "`", "scratchpad", "py", "# ", "漢字", "😀", "\t", "\x1b"]


@given(st.lists(st.sampled_from(BITS), max_size=40), st.integers(10, 80))
def test_deltas_give_the_rows_that_the_whole_text_gives(deltas, width):
    def block(text):
        return rows.MessageRows(Message("m", "assistant", (Text(text),), "streaming"), width)

    streamed = block("")
    for delta in deltas:
        streamed.add([Text(delta)])
    assert streamed.rows == block("".join(deltas)).rows
    assert all(cell_len(row.text) <= width and row.text != rows.BROKEN for row in streamed.rows)
