"""Sets up what a visitor finds after the stories: tabs already at work, and the commands to try."""

import shlex
import sys
from importlib.util import find_spec
from typing import NamedTuple

import runwire
from runwire.config.addresses import DEFAULT_URL
from runwire_cli.demo.agent_texts import OPINIONS
from runwire_cli.output.console_address import token_command, with_token

NOTES = runwire.File("text/plain", data=b"Milk, eggs and a longer cable.\n", name="notes.txt")


class DemoTab(NamedTuple):
    """A run that the demo starts, and opens in a tab of the same id."""

    id: str
    title: str | None
    agents: list[str]
    first_message: str


TABS = (
    DemoTab("welcome", None, ["guide"], "What can I try here?"),
    DemoTab("slow", "A slow answer", ["narrator"], "Explain the send modes, and take your time."),
    DemoTab("tools", "Tools", ["engineer"], "Check the release and deploy it."),
    DemoTab("trip", "Sub-agents", ["planner"], "Plan a weekend away."),
    DemoTab("files", "Files", ["clerk"], "How large is this?"),
    DemoTab("failure", "A failure", ["flaky"], "What is the answer?"),
    DemoTab("council", "Council", list(OPINIONS), "Shall we release today?"),
)


async def open_tabs(client: runwire.Client) -> None:
    """Delete the stories' runs, and start each of `TABS` in the console's workspace."""
    for story_run in await client.list_runs():  # their agents have gone, and would never answer
        if not story_run.parent:
            await client.run(story_run.id).delete()
    for id, title, agents, text in TABS:
        run = await client.create_run(id, agents=agents, title=title, order="sequential", mentions=True)
        await client.workspace("console").open_tab(id, run=run)
        await run.send(text, files=[NOTES] if "clerk" in agents else [])


def invitation(url: str, http_url: str) -> str:
    """Return the text that gives the console's address and some commands to try.

    The commands name the program as it was started, since `runwire` may not be on the PATH.
    """
    where = [] if url == DEFAULT_URL else ["--url", url]
    commands = [["send", "hello", "Hi there", "--agent", "greeter"], ["tail", "hello"], ["ls"]]
    if find_spec("textual"):
        commands.insert(0, ["tui"])
    lines = "".join(f"  {shlex.join([sys.argv[0], *command, *where])}\n" for command in commands)
    console = (
        with_token(http_url) if sys.stdout.isatty() else f"{http_url}\nIt asks for a token: {token_command()}"
    )
    return (
        f"\nOpen the console: {console}\n\n"
        f"The broker is on {url}. In another terminal, from this folder, try:\n\n{lines}\nCtrl-C ends it."
    )
