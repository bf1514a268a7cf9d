"""Draws the stories, as animated panels or as plain lines.

Each story's conversation is drawn from the state of its view alone, as any UI would draw it.
"""

import time
from collections.abc import Iterator, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.rule import Rule
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

import runwire
from runwire_cli.demo.story import StoryPlayer
from runwire_cli.output.status import activity_of, run_status

_MIN_PANEL_COLUMNS = 26


class _MinHeight:
    """Pads what it holds to at least `height` lines, so that a panel does not jump as it fills."""

    def __init__(self, height: int, *items: RenderableType) -> None:
        self._height = height
        self._items = Group(*items)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(self._items, options)
        yield SegmentLines(lines + [[]] * (self._height - len(lines)), new_lines=True)


class StoryPanels:
    """Draws a panel for each story, side by side, in as many rows as the terminal's width needs."""

    def __init__(self, players: Sequence[StoryPlayer]) -> None:
        self._players = players
        self._spinner = Spinner("dots", style="yellow")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        across = max(1, min(len(self._players), options.max_width // _MIN_PANEL_COLUMNS))
        grid = Table.grid()
        width = options.max_width // across
        for first in range(0, len(self._players), across):
            grid.add_row(*(self._panel(player, width) for player in self._players[first : first + across]))
        yield grid

    def _panel(self, player: StoryPlayer, width: int) -> Panel:
        checks = [Text(f"✓ {c}", "green") if held else Text(f"✗ {c}", "red") for c, held in player.checks]
        body = Group(
            _MinHeight(9, self._status(player.state), *_conversation(player.state)),
            Rule(style="dim"),
            _MinHeight(3, Text("".join(player.captions[-1:]), "italic")),
            _MinHeight(3, *checks),
        )
        colour = "blue" if not player.finished else "green" if player.passed else "red"
        return Panel(body, title=Text(player.story.title, "bold"), width=width, border_style=colour)

    def _status(self, state: runwire.RunState | None) -> RenderableType:
        """Draw a spinner with the turn's state and age, or a dim word if the run is not working."""
        if not state or activity_of(state) == "idle":
            return Text("idle" if state else "(not on screen)", "dim")
        turn = state.turns[-1]
        own = f"{turn.state} {time.time() - turn.started_at:.1f} s"
        self._spinner.update(text=Text(run_status(state) if state.activity == "idle" else own, "yellow"))
        return self._spinner.render(time.monotonic())


def plain_lines(player: StoryPlayer) -> Iterator[str]:
    """Yield a finished story as plain text: its title, captions, conversation and checks."""
    yield player.story.title
    yield from (f"  {caption}" for caption in player.captions)
    yield from (f"    | {line.plain}" for line in _conversation(player.state))
    yield from (f"  {'ok' if held else 'FAILED'}: {claim}" for claim, held in player.checks)
    yield ""


def _conversation(state: runwire.RunState | None) -> Iterator[Text]:
    """Yield a line for each message, sub-agent, pending entry and running call of a run."""
    if not state:
        return
    for message in state.messages:
        first_part = next(iter(message.parts), None)
        if message.role == "user":
            yield Text(f"> {message.text}", "bold cyan")
        elif isinstance(first_part, runwire.ToolResult):
            yield Text(f"{first_part.name}: {'error' if first_part.is_error else message.text}", "dim")
        elif message.text:
            yield Text.assemble((f"{message.agent}: " if len(state.agents) > 1 else "", "bold"), message.text)
    for child in state.children:
        done = activity_of(child) == "idle"
        yield Text(f"  {child.name}: {'ended' if done else run_status(child)}", "dim" if done else "yellow")
    yield from (Text(f"{entry.source}: pending", "magenta") for entry in state.pending)
    yield from (Text(f"{call.name}: running", "yellow") for call in state.calls)
