"""The console in Chromium, on a long streaming answer: what a delta costs early in it and at its end."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from statistics import median

from playwright.async_api import Page, async_playwright

import runwire
from runwire_broker import Broker, Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving

EARLY_CHARS, LATE_CHARS = 10_000, 400_000
DELTAS, DELTA_CHARS = 150, 40
"""Together about two of the console's pieces, so that each sample covers short and long ones alike."""

SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "Many paragraphs": (
        "",
        lambda n: f"Paragraph {n} has **bold** text and `code`. {'It goes on. ' * 20}\n\n",
    ),
    "One paragraph": ("", lambda n: f"word{n} "),
    "One code block": ("```python\n", lambda n: f"def function_{n}(value):\n    return value * {n}\n"),
}

DRAWN = """() => new Promise(resolve => {
  const observer = new MutationObserver(() => (observer.disconnect(), setTimeout(resolve)));
  observer.observe(document.querySelector(".prose"), { childList: true, subtree: true });
})"""


def answer(shape: str) -> str:
    start, line = SHAPES[shape]
    lines, chars = [start], 0
    for number in count():
        if chars > LATE_CHARS + 2 * DELTAS * DELTA_CHARS:
            break
        lines.append(line(number))
        chars += len(lines[-1])
    return "".join(lines)


async def ms_per_delta(page: Page, turn: runwire.Turn, text: str) -> float:
    """The CPU time of the page's main thread, from the socket to the paint, with a frame for each delta."""
    session = await page.context.new_cdp_session(page)
    await session.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def busy_ms() -> float:
        metrics = (await session.send("Performance.getMetrics"))["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    costs = []
    for start in range(0, len(text), DELTA_CHARS):
        await page.evaluate(f"void (window.drawn = ({DRAWN})())")
        before = await busy_ms()
        await turn.write(text[start : start + DELTA_CHARS])
        await page.evaluate("drawn")
        costs.append(await busy_ms() - before)
    await session.detach()
    return median(costs)


async def measure() -> dict[str, list[float]]:
    """For each shape of answer, a delta's cost in ms: early, just below the buffer's cap, and past it."""
    if not (chromium := shutil.which("chromium")):
        sys.exit("chromium is not installed. Debian has a package of that name.")
    worker, turns, figures = runwire.Worker(), asyncio.Queue[runwire.Turn](), {}

    @worker.agent
    async def writer(turn: runwire.Turn) -> None:
        turns.put_nowait(turn)
        await asyncio.Event().wait()

    with tempfile.TemporaryDirectory() as folder:
        async with (
            Broker(data=folder) as broker,
            serving(worker, broker.url),
            hosting(Gateway(broker.url, no_auth=True), "127.0.0.1:0") as url,
            runwire.connect(broker.url) as client,
            async_playwright() as playwright,
            await playwright.chromium.launch(executable_path=chromium) as browser,
        ):
            for number, shape in enumerate(SHAPES):
                run = await client.create_run(agents=["writer"])
                await client.workspace(number).open_tab(run=run)
                await run.send("Write")
                # A spinner's frames are no delta's cost.
                page = await browser.new_page(reduced_motion="reduce")
                await page.goto(f"{url}/?workspace={number}")
                figures[shape] = await follow(page, await turns.get(), answer(shape))
                await page.close()
    return figures


async def follow(page: Page, turn: runwire.Turn, text: str) -> list[float]:
    sample, written, costs = DELTAS * DELTA_CHARS, EARLY_CHARS - DELTAS * DELTA_CHARS, []
    await turn.write(text[:written])
    await page.wait_for_selector(".prose")
    for start in (written, EARLY_CHARS, LATE_CHARS - sample, LATE_CHARS):
        if start > written:
            await page.evaluate(f"void (window.drawn = ({DRAWN})())")
            await turn.write(text[written:start])
            await page.evaluate("drawn")
        written = start + sample
        costs.append(await ms_per_delta(page, turn, text[start:written]))
    return costs[1:]  # the first warms up the compiler
