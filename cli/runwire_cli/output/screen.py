"""A run as lines in a terminal: what `show` prints once, and `tail` adds to."""

from rich.console import Console

from runwire import (
    Data,
    File,
    Message,
    Part,
    Reasoning,
    Run,
    RunState,
    Source,
    Text,
    ToolCall,
    ToolResult,
)
from runwire.sync.message_diff import Piece
from runwire_cli.output.questions import asking, diff_block, how_to_answer, other_ways
from runwire_cli.output.reader import Reader
from runwire_cli.output.status import recipient, run_status, turn_status
from runwire_cli.output.terminal import Cursor, inert, one_line
from runwire_protocol.content.values import as_text

NOTE_CHARS = 300
TURN_CHARS = 72
"""While several agents stream, each gets the screen for a line, or for about this much of a long one."""

_COLORS = {"user": "bold green", "assistant": "bold cyan"}


class Screen:
    def __init__(self, run: Run) -> None:
        self._console = Console()
        self._run, self._reader = run, Reader(run)
        self._speaker: tuple[str, str] | None = None
        """The message and the kind of prose that was printed last."""
        self._held: dict[str, Text | Reasoning] = {}
        """For each message that has started and not ended, the prose that waits for its turn."""
        self._rows: dict[str, str] = {}
        self._agents: tuple[str, ...] = ()

    async def draw(self, state: RunState) -> None:
        """Print what `state` has that the last one had not."""
        self._agents = state.agents
        crowded = sum(message.status == "streaming" for message in state.messages) > 1
        for piece in await self._reader.read(state.messages):
            self._draw_piece(piece, crowded)
        rows, placed = _rows(self._run, state), {message.id for message in state.messages}
        for id, row in self._rows.items():
            if row.startswith("pending user") and id not in rows and id not in placed:
                self._note(f"no longer {row}")
            elif id.startswith("question ") and id not in rows:
                self._note(f"{id} is closed")
        for id, row in rows.items():
            if self._rows.get(id) != row:
                self._note(await in_full(self._run, state, id, row), "yellow", most=None)
                self._write(diff_under(state, id))
        self._rows = rows

    def close(self) -> None:
        if Cursor.mid_line:
            self._write("\n")
        self._speaker = None

    def _draw_piece(self, piece: Piece, crowded: bool) -> None:
        message, parts, status = piece
        for part in parts:
            held = self._held.get(message.id)
            if isinstance(part, Text | Reasoning):
                if held and held.type != part.type:
                    self._prose(message, held)
                text = (held.text if held and held.type == part.type else "") + part.text
                end = _pause(text, first=not held) if crowded and status == "streaming" else len(text)
                self._prose(message, type(part)(text[:end]))
                self._held[message.id] = type(part)(text[end:])
            else:
                self._release(message)
                self._note(describe(part, _name(message)))
        if status == "removed":
            self._held.pop(message.id, None)
            self._note(
                f"removed: the message of {_name(message)} above, {one_line(message.text, 40)!r}", "red"
            )
        elif status != "streaming":
            self._release(message)
            if status == "partial":
                self._note(f"{_name(message)} was cut short", "yellow")
            elif self._speaker and self._speaker[0] == message.id:
                self.close()

    def _release(self, message: Message) -> None:
        if held := self._held.pop(message.id, None):
            self._prose(message, held)

    def _prose(self, message: Message, part: Text | Reasoning) -> None:
        if not part.text:
            return
        thinking = isinstance(part, Reasoning)
        if self._speaker != (message.id, part.type):
            self.close()
            self._speaker = message.id, part.type
            label = one_line(_name(message) + recipient(message, self._agents)) + " (thinking)" * thinking
            self._write(f"{label}: ", _COLORS.get(message.role, "bold"))
        # Further lines are indented, so that no text can pass for another speaker or for a note.
        text = ("" if Cursor.mid_line else "  ") + inert(part.text).replace("\n", "\n  ")
        self._write(text[:-2] if part.text.endswith("\n") else text, "dim" if thinking else None)

    def _note(self, text: str, style: str = "dim", most: int | None = NOTE_CHARS) -> None:
        self.close()
        self._write(f"[{one_line(text, most)}]\n", style)

    def _write(self, text: str, style: str | None = None) -> None:
        if text:
            self._console.out(text, style=style, highlight=False, end="")
            Cursor.mid_line = not text.endswith("\n")


def _pause(text: str, *, first: bool) -> int:
    """How much of `text` to print now, when it has to share the screen."""
    if first or len(text.rpartition("\n")[2]) > TURN_CHARS:
        return max(text.rfind(" "), text.rfind("\n")) + 1 or len(text)
    return text.rfind("\n") + 1


def _name(message: Message) -> str:
    return one_line(message.agent or message.author or message.role)


def result_name(result: ToolResult) -> str:
    return result.name + " (arguments edited)" * result.edited


def describe(part: Part, who: str) -> str:
    match part:
        case ToolCall():
            return f"{who} calls {part.name} {as_text(part.arguments)}"
        case ToolResult():
            return f"{result_name(part)} {'failed' if part.is_error else 'returned'}: {as_text(part.output)}"
        case File():
            return f"file from {who}: {part.name or part.url or 'unnamed'} ({part.media_type})"
        case Source():
            return f"source: {part.title or ''} {part.url}"
        case Data():
            return f"data {part.name}: {as_text(part.value)}"
    return part.type


def waiting_rows(run: Run, state: RunState) -> dict[str, str]:
    """The resources, sub-agents and open questions, which explain why an answer is not coming yet."""
    rows = {f"resource {turn.id}": turn_status(turn) for turn in state.turns if turn.awaits_resource}
    for child in state.children:
        rows[f"child {child.run_id}"] = f"sub-agent {child.name} ({child.run_id}) is {run_status(child)}"
    for question in state.questions:
        rows[f"question {question.id}"] = asking(question)
        rows[f"how {question.id}"] = how_to_answer(run, question)
        if ways := other_ways(question):
            rows[f"ways {question.id}"] = ways
    return rows


def diff_under(state: RunState, id: str) -> str:
    """What is printed under a row."""
    return "".join(diff_block(question) for question in state.questions if id == f"question {question.id}")


async def in_full(run: Run, state: RunState, id: str, row: str) -> str:
    """A row as it is printed: cut to a line, unless it is an approval, of which all must be readable."""
    for question in state.questions:
        if question.call and id == f"question {question.id}":
            return asking(await run._whole(question))
    return one_line(row, NOTE_CHARS)


def _rows(run: Run, state: RunState) -> dict[str, str]:
    """Everything outside the transcript that is worth a line when it appears or changes."""
    rows = {
        entry.id: f"pending {entry.kind}{f' from {entry.source}' if entry.source else ''}: {entry.text}"
        for entry in state.pending
    }
    rows |= {f"call {call.id}": f"{call.name}: {call.progress}" for call in state.calls if call.progress}
    rows |= waiting_rows(run, state)
    for turn in state.turns:
        if turn.state == "failed":
            rows[f"turn {turn.id}"] = f"{turn.agent} failed: {turn.error or turn.reason}"
        elif turn.state == "stopped":
            rows[f"turn {turn.id}"] = f"{turn.agent} was stopped"
    if state.held:
        rows["the queue"] = "the queue is held until the next send"
    return rows
