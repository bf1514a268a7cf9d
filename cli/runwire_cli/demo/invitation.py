"""What a visitor finds: tabs that are already at work, and the commands that lead to them."""

import shlex
import sys
from importlib.util import find_spec

import runwire
from runwire.config.addresses import DEFAULT_URL
from runwire_cli.demo.scripts import OPINIONS
from runwire_cli.output.console_address import token_command, with_token

NOTES = runwire.File("text/plain", data=b"Milk, eggs and a longer cable.\n", name="notes.txt")

TABS = (
    # The id of the run and of its tab, its title, its agents, and what is sent first.
    ("welcome", None, ["guide"], "What can I try here?"),
    ("slow", "A slow answer", ["narrator"], "Explain the send modes, and take your time."),
    ("tools", "Tools", ["engineer"], "Check the release and deploy it."),
    ("trip", "Sub-agents", ["planner"], "Plan a weekend away."),
    ("files", "Files", ["clerk"], "How large is this?"),
    ("failure", "A failure", ["flaky"], "What is the answer?"),
    ("council", "Council", list(OPINIONS), "Shall we release today?"),
)


async def open_tabs(client: runwire.Client) -> None:
    for left in await client.list_runs():  # the stories' agents have gone, and would never answer a send
        if not left.parent:
            await client.run(left.id).delete()
    for id, title, agents, text in TABS:
        run = await client.create_run(id, agents=agents, title=title, order="sequential", mentions=True)
        await client.workspace("console").open_tab(id, run=run)
        await run.send(text, files=[NOTES] if "clerk" in agents else [])


def invitation(url: str, http_url: str) -> str:
    """The commands name the program as it was started, since it may not be on the PATH."""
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
