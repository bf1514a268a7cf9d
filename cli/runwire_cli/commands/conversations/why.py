"""`runwire why`: prints what a run is waiting for, as a tree."""

import asyncio
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from runwire import Wait
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.questions import approval_flags_hint, describe_question, diff_block, how_to_answer
from runwire_cli.output.rows import ROW_CHARS
from runwire_cli.output.terminal import duration, one_line, print_json
from runwire_protocol.ids import parent_of

UNWRAPPED_WIDTH = 10_000
"""The width in columns to assume when the output is not a terminal, so that no line is wrapped."""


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
        console.width = console.width if console.is_terminal else UNWRAPPED_WIDTH
        console.print(tree(run_id, waits, now))
        # Questions go below the tree, because its branch lines would get into a command that is copied.
        for question in state.questions:
            print(f"\n{one_line(describe_question(question), ROW_CHARS)}\n{diff_block(question)}", end="")
            for line in filter(None, (how_to_answer(run, question), approval_flags_hint(question))):
                print(one_line(line, ROW_CHARS), flush=True)
    else:
        print(f"Nothing is unfinished in {run_id}.", flush=True)


def tree(run_id: str, waits: Sequence[Wait], now: float) -> Tree:
    """Arrange the waits as a tree: each under the wait that it is part of, and each run under its parent."""
    runs = {run_id: Tree(Text(run_id, "bold"))}

    def branch(run: str) -> Tree:
        if run not in runs:
            runs[run] = branch(parent_of(run) or run_id).add(Text(run, "bold"))
        return runs[run]

    nodes = {(wait.run_id, wait.id): Tree(Text(_line(wait, now))) for wait in waits}
    for wait in waits:
        parent = nodes.get((wait.run_id, wait.part_of or "")) or branch(wait.run_id)
        parent.children.append(nodes[wait.run_id, wait.id])
    return runs[run_id]


def _line(wait: Wait, now: float) -> str:
    line = f"{wait.kind} {wait.name or wait.id} waits for {wait.waits_for}"
    if wait.holder:
        line += f", held by {wait.holder}"
    if wait.deadline is not None:
        line += f", {duration(wait.deadline - now)} left"
    return one_line(line)
