"""Makes docs/tui.svg: `python -m tests.cli.tui.screenshot`."""

import asyncio
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import runwire
from runwire_broker import Broker
from runwire_broker.testing import serving
from runwire_cli.output import logs
from tests.support.stage import Stage
from tests.support.terminal_ui import terminal_ui

ANSWER = """The test reads the queue before `flush()` has returned, so it fails on a **slow disk**.

```python
await queue.flush()
assert queue.read() == ["paid"]
```

The reviewer is checking the other callers. May I push the fix?"""


def picture(terminal):
    """The screen as SVG, without the web fonts that a viewer would have to fetch."""
    svg = re.sub(
        r"\s*@font-face \{.*?\}", "", terminal.app.export_screenshot(title="runwire tui"), flags=re.S
    )
    return svg.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas")


async def main(path):
    worker = runwire.Worker()
    stage = Stage(worker)

    @worker.tool
    async def run_tests(path: str):
        return "1 failed, 41 passed"

    @worker.tool(approval=True)
    async def git_push(branch: str): ...

    with TemporaryDirectory() as data:
        async with (
            Broker(data=data) as broker,
            serving(worker, broker.url),
            runwire.connect(broker.url) as client,
        ):
            for title in ("Flaky checkout test", "Release notes", "Trip to Rome"):
                run = await client.create_run(title.split()[0], agents=["helper"], title=title)
                await client.workspace("console").open_tab(run=run)
            await client.run("Release").send("Draft them")
            await client.run("Trip").send("Plan it")
            await (await stage.turn("Plan it")).finish("Start at the Forum.")
            await client.run("Flaky").send("Why does the checkout test fail only in CI?")
            played = await stage.turn("Why does the checkout test fail only in CI?")
            await played.write("Only in CI, so timing is the first suspect.", kind="reasoning")
            await played.turn.call_tools([runwire.ToolCall("run_tests", {"path": "tests/checkout"})])
            await stage.spawn(played, "reviewer", background=True)
            await played.write(ANSWER)
            await client.run("Flaky").send("Then update the changelog", mode="queue")
            push = asyncio.create_task(
                played.turn.call_tools([runwire.ToolCall("git_push", {"branch": "fix"})])
            )
            async with terminal_ui(broker.url, "Flaky", size=(120, 32)) as terminal:
                await terminal.shows("Approve this call?", "waiting for you", "● Trip", "disk**", "Quit")
                await terminal.pilot.pause()  # the footer is built twice at the start
                path.write_text(picture(terminal))
            push.cancel()


if __name__ == "__main__":
    logs.configure("error")
    asyncio.run(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[3] / "docs/tui.svg"))
