"""The console draws streaming Markdown whole, safely, and without redrawing what has not changed."""

import pytest
from playwright.async_api import expect

import runwire

pytestmark = pytest.mark.needs("chromium")

COPIED = """button => new Promise(resolve => {
  addEventListener("copy", (event) => resolve(event.clipboardData.getData("text/plain")));
  button.click();
})"""


async def test_reasoning_markdown_and_an_open_code_block_are_drawn_as_they_stream(console, run, played):
    ui = await console(run)
    await played.write("Let me think", kind="reasoning")
    await expect(ui.texts).to_have_text(["Go", "Let me think"])
    await played.write("A **bold** [link](https://example.test/a)\n\n```python\nimport o")
    await expect(ui.transcript.locator("pre .hljs-keyword")).to_have_text("import")
    await expect(ui.transcript.locator("strong")).to_have_text("bold")
    await expect(ui.page.get_by_role("link")).to_have_attribute("href", "https://example.test/a")
    await expect(ui.transcript).not_to_contain_text("Let me think")
    await ui.page.get_by_text("Reasoning").click()
    await expect(ui.transcript).to_contain_text("Let me think")


async def test_a_hidden_block_of_any_length_never_shows_and_the_prose_after_it_does(console, run, played):
    ui = await console(run)
    await played.write("Before\n```scratch")
    await expect(ui.texts).to_have_text(["Go", "Before"])
    await played.write("pad\n" + "secret\n\n" * 2000)
    await played.write("```\nAfter")
    await expect(ui.texts.last).to_have_text("BeforeAfter")
    await played.finish()
    await expect(ui.spinners).to_have_count(0)
    await expect(ui.texts.last).to_have_text("BeforeAfter")


@pytest.mark.settings(buffer_chars=1000)
async def test_past_the_cap_an_early_page_keeps_all_and_a_late_one_says_what_it_lacks(
    console, new_page, run, played
):
    early, text = await console(run), ""
    for number in range(12):
        text += (delta := f"{number}😀 " * 100)
        await played.write(delta)
        await expect(early.texts.last).to_have_text(text)
    hidden = "\n```scratchpad\n" + "secret\n" * 200 + "```\nEnd"
    await played.write(hidden)
    late = await console(page=await new_page())
    missing = f"{len(text + hidden) - 1000:,} earlier characters not shown"
    for ui in early, late:  # that delta was larger than the buffer
        await expect(ui.transcript).to_contain_text(missing)
        await expect(ui.texts.last).to_have_text("End")
    await played.finish()
    await late.button("Show all").click()
    await expect(late.texts.last).to_have_text(text.strip() + "End")


LONG = {
    "paragraphs": "".join(f"Paragraph {number} has a few words.\n\n" for number in range(400)),
    "one paragraph": "".join(f"word{number} " for number in range(1500)),
    "one code block": "```python\n" + "".join(f"def f{number}():\n    pass\n\n" for number in range(500)),
    "one table": "| n | name |\n|---|---|\n" + "".join(f"| {number} | a row |\n" for number in range(500)),
}


async def test_a_delta_redraws_only_the_end_of_a_long_answer_and_the_pieces_lose_nothing(console, run, stage):
    ui = await console(run)
    for shape, text in LONG.items():
        await run.send(shape)
        played = await stage.turn(shape)
        prose = ui.transcript.locator(".prose")
        await expect(prose).to_have_count(0)  # the last answer said "Nearly" too
        await played.write(text + "Nearly")
        await expect(prose).to_contain_text("Nearly")
        await prose.evaluate("""prose => {
          window.redrawn = 0;
          new MutationObserver((changes) => {
            for (const node of changes.flatMap((change) => [...change.addedNodes])) {
              redrawn += node.textContent.length;
            }
          }).observe(prose, { childList: true, subtree: true });
        }""")
        await played.write(" done")
        await expect(prose).to_contain_text("Nearly done")
        assert 0 < await ui.page.evaluate("redrawn") < 4000, shape
        await expect(ui.transcript.locator(".status")).to_be_in_viewport()
        if shape == "one code block":
            await ui.page.keyboard.press("Shift")  # a page may copy only after a gesture
            assert await ui.button("Copy").evaluate(COPIED) == text.partition("\n")[2] + "Nearly done\n"
        elif shape == "one table":
            assert await prose.locator("td").count() == 2 * 501
        else:
            assert (await prose.inner_text()).split() == (text + "Nearly done").split()


async def test_a_reader_who_scrolls_up_is_left_there(console, run, played):
    ui = await console(run)
    await played.write("Line\n\n" * 100)
    await expect(ui.texts.first).not_to_be_in_viewport()
    await ui.transcript.evaluate("log => log.scrollTo(0, 0)")
    await expect(ui.button("Go to the latest")).to_be_visible()
    await played.write("The end")
    await expect(ui.transcript).to_contain_text("The end")
    await expect(ui.texts.first).to_be_in_viewport()
    await ui.button("Go to the latest").click()
    await expect(ui.page.get_by_text("The end")).to_be_in_viewport()


async def test_html_a_javascript_link_and_a_remote_image_stay_text_and_nothing_is_fetched(
    console, http, new_page, run, stage
):
    lines = [
        '<img src="/fetched" onerror="document.title = 1"><script>document.title = 1</script>',
        "<style>body { display: none }</style> <b>bold</b> <!-- comment -->",
        "[click](javascript:alert(1)) <javascript:alert(1)> [here](/v1/runs)",
        "![pixel](/fetched.png) [bold red]Rich[/] \x1b[2J",
    ]
    text = "\n\n".join(lines)
    page = await new_page(bypass_csp=True)  # the console must be safe without it
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    await run.update(title=lines[0])
    await run.send(text)
    played = await stage.turn(text)
    await played.write(f"{text}\n\n![remote](http://images.test/fetched.png)")
    await played.turn.add_part(runwire.File("image/png", url="http://images.test/fetched.png", name="far"))
    await played.turn.add_part(runwire.Source("javascript:alert(1)", title="cited"))
    await played.turn.add_part(runwire.Data("chart", lines[0]))
    await played.finish()
    ui = await console(run, page=page)
    await ui.transcript.get_by_text("chart").click()
    await expect(ui.transcript.locator("pre")).to_have_text(lines[0])
    await expect(ui.texts.first).to_have_text(text)
    await expect(ui.transcript.locator(".prose p")).to_contain_text([*lines, "![remote]"])
    await expect(page.get_by_role("heading", level=1)).to_have_text(lines[0])
    await expect(ui.transcript.locator("img, script, style, b")).to_have_count(0)
    await expect(page.get_by_role("link")).to_have_text(["far"])
    assert not [url for url in requests if "fetched" in url or not url.startswith(http)]
