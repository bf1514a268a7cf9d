"""`runwire why`: what a run is waiting for, as a tree."""

import asyncio
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from runwire import Wait
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.questions import asking, diff_block, how_to_answer, other_ways
from runwire_cli.output.screen import NOTE_CHARS
from runwire_cli.output.terminal import duration, one_line, print_json
from runwire_protocol.ids import parent_of

UNWRAPPED = 10_000


async def why(
    run_id: RunId,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Say what each unfinished thing in a run waits for, who holds it, and until when."""
    async with connect(url, data, space, timeout_s) as client:
        run = client.run(run_id)
        waits, state = await asyncio.gather(run.why(), run.state())
        now = client.now()
    if json:
        print_json(waits)
    elif waits:
        console = Console()
        console.width = console.width if console.is_terminal else UNWRAPPED
        console.print(tree(run_id, waits, now))
        for question in state.questions:  # not in the tree, whose lines would get into a copied command
            print(f"\n{one_line(asking(question), NOTE_CHARS)}\n{diff_block(question)}", end="")
            for line in filter(None, (how_to_answer(run, question), other_ways(question))):
                print(one_line(line, NOTE_CHARS), flush=True)
    else:
        print(f"Nothing is unfinished in {run_id}.", flush=True)


def tree(run_id: str, waits: Sequence[Wait], now: float) -> Tree:
    runs = {run_id: Tree(Text(run_id, "bold"))}

    def branch(run: str) -> Tree:
        if run not in runs:
            runs[run] = branch(parent_of(run) or run_id).add(Text(run, "bold"))
        return runs[run]

    nodes = {(wait.run_id, wait.id): Tree(Text(_line(wait, now))) for wait in waits}
    for wait in waits:
        whole = nodes.get((wait.run_id, wait.part_of or "")) or branch(wait.run_id)
        whole.children.append(nodes[wait.run_id, wait.id])
    return runs[run_id]


def _line(wait: Wait, now: float) -> str:
    line = f"{wait.kind} {wait.name or wait.id} waits for {wait.waits_for}"
    if wait.holder:
        line += f", held by {wait.holder}"
    if wait.deadline is not None:
        line += f", {duration(wait.deadline - now)} left"
    return one_line(line)
