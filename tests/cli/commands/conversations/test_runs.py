import asyncio
import json
import re

from rich.console import Console

from runwire import Wait
from runwire_cli.commands.conversations.why import tree


async def test_a_working_run_is_listed_shown_explained_stopped_and_removed(output, client, chat, bot):
    await chat.update(title="[red]Plan\x1b[0m\nB")
    await chat.send("Hi")
    bot.does("So far")
    await chat.send("Next", mode="queue")
    async with chat.watch() as view, client.watch_runs() as feed:
        await view.until(lambda state: state.messages[-1].text == "So far")
        await feed.until(lambda state: state.runs and state.runs[0].pending_count)
    listed, rows, elsewhere, shown, why = await asyncio.gather(
        output("ls"),
        output("ls", "--json"),
        output("ls", "--json", RUNWIRE_SPACE="other"),
        output("show", "chat"),
        output("why", "chat"),
    )
    assert re.fullmatch(r"chat +working +\d+s +1 +\d+s ago +\[red\]Plan\\x1b\[0m B", listed.splitlines()[1])
    assert [(row["id"], row["parent"]) for row in json.loads(rows)] == [("chat", None)]
    assert json.loads(elsewhere) == []
    assert re.search(r"turns +bot running for \d+s\n", shown)
    assert shown.endswith("\nuser: Hi\nbot: So far\n[pending user: Next]\n")
    assert "├── turn bot waits for the agent's next write, held by worker-" in why

    assert await output("stop", "chat") == "Stopped chat.\n"
    assert (await chat.state()).activity == "idle"
    assert json.loads(await output("rm", "chat", "--json")) == {"id": "chat", "deleted": True}
    assert await client.list_runs() == []


def test_why_nests_parts_in_their_whole_and_runs_in_their_parent():
    waits = [
        Wait("a", "call", "c", "the tool's result", "w", 190, "[red]search", part_of="r"),
        Wait("a", "turn", "t", "tool results", name="bot"),
        Wait("a", "round", "r", "1 of 2 results", part_of="t"),
        Wait("a~302", "turn", "t", "a free slot", name="aide"),
    ]
    console = Console(width=200, color_system=None)
    with console.capture() as drawn:
        console.print(tree("a", waits, now=100))
    assert drawn.get().splitlines() == [
        "a",
        "├── turn bot waits for tool results",
        "│   └── round r waits for 1 of 2 results",
        "│       └── call [red]search waits for the tool's result, held by w, 1m30s left",
        "└── a~3",
        "    └── a~302",
        "        └── turn aide waits for a free slot",
    ]
