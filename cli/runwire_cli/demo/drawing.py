"""Stages as panels, or as plain lines. The conversation in each is drawn from its view's state alone."""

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
from runwire_cli.demo.stage import Stage
from runwire_cli.output.status import activity_of, run_status

_NARROWEST_PANEL = 26


class _Steady:
    """Takes at least `height` lines, so that a panel does not jump as it fills."""

    def __init__(self, height: int, *items: RenderableType) -> None:
        self._height, self._items = height, Group(*items)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(self._items, options)
        yield SegmentLines(lines + [[]] * (self._height - len(lines)), new_lines=True)


class Panels:
    """The stages side by side, in as many rows as the terminal's width needs."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = stages
        self._spinner = Spinner("dots", style="yellow")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        across = max(1, min(len(self._stages), options.max_width // _NARROWEST_PANEL))
        grid, width = Table.grid(), options.max_width // across
        for first in range(0, len(self._stages), across):
            grid.add_row(*(self._panel(stage, width) for stage in self._stages[first : first + across]))
        yield grid

    def _panel(self, stage: Stage, width: int) -> Panel:
        checks = [Text(f"✓ {c}", "green") if held else Text(f"✗ {c}", "red") for c, held in stage.checks]
        body = Group(
            _Steady(9, self._status(stage.state), *_conversation(stage.state)),
            Rule(style="dim"),
            _Steady(3, Text("".join(stage.captions[-1:]), "italic")),
            _Steady(3, *checks),
        )
        colour = "blue" if not stage.finished else "green" if stage.passed else "red"
        return Panel(body, title=Text(stage.story.title, "bold"), width=width, border_style=colour)

    def _status(self, state: runwire.RunState | None) -> RenderableType:
        if not state or activity_of(state) == "idle":
            return Text("idle" if state else "(not on screen)", "dim")
        turn = state.turns[-1]
        own = f"{turn.state} {time.time() - turn.started_at:.1f} s"
        self._spinner.update(text=Text(run_status(state) if state.activity == "idle" else own, "yellow"))
        return self._spinner.render(time.monotonic())


def plain(stage: Stage) -> Iterator[str]:
    yield stage.story.title
    yield from (f"  {caption}" for caption in stage.captions)
    yield from (f"    | {line.plain}" for line in _conversation(stage.state))
    yield from (f"  {'ok' if held else 'FAILED'}: {claim}" for claim, held in stage.checks)
    yield ""


def _conversation(state: runwire.RunState | None) -> Iterator[Text]:
    if not state:
        return
    for message in state.messages:
        if message.role == "user":
            yield Text(f"> {message.text}", "bold cyan")
        elif isinstance(result := next(iter(message.parts), None), runwire.ToolResult):
            yield Text(f"{result.name}: {'error' if result.is_error else message.text}", "dim")
        elif message.text:
            yield Text.assemble((f"{message.agent}: " if len(state.agents) > 1 else "", "bold"), message.text)
    for child in state.children:
        done = activity_of(child) == "idle"
        yield Text(f"  {child.name}: {'ended' if done else run_status(child)}", "dim" if done else "yellow")
    yield from (Text(f"{entry.source}: pending", "magenta") for entry in state.pending)
    yield from (Text(f"{call.name}: running", "yellow") for call in state.calls)
