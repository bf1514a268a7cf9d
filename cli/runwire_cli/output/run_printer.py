"""Prints a run as lines in a terminal: once for `runwire show`, and as it goes on for `runwire tail`."""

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
from runwire.internal import MessageUpdate, TranscriptDiff
from runwire_cli.output.rows import ROW_CHARS, RowKey, all_rows, diff_under, printed_row
from runwire_cli.output.status import recipient_suffix, speaker_of
from runwire_cli.output.terminal import Cursor, escape_controls, one_line
from runwire_protocol.content.values import as_text

SHARED_LINE_CHARS = 72
"""While several agents stream at once, each prints a line at a time, or about this much of a long one."""

_COLORS = {"user": "bold green", "assistant": "bold cyan"}


class RunPrinter:
    """Prints successive states of a run, adding only what is new, since printed text cannot be changed."""

    def __init__(self, run: Run) -> None:
        self._console = Console()
        self._run = run
        self._diff = TranscriptDiff(run)
        self._speaker: tuple[str, str] | None = None
        """The message id and the part type, text or reasoning, of the prose that was printed last."""
        self._held: dict[str, Text | Reasoning] = {}
        """The prose that is held back while several messages stream, by the id of each unfinished message."""
        self._rows: dict[RowKey, str] = {}
        self._messages: dict[str, Message] = {}
        """The messages of the last state, by id."""
        self._agents: tuple[str, ...] = ()

    async def draw(self, state: RunState) -> None:
        """Print what is new in `state` since the last call."""
        self._agents = state.agents
        several_streaming = sum(message.status == "streaming" for message in state.messages) > 1
        for update in await self._diff.compare(state.messages):
            self._print_update(update, several_streaming)
        for message in state.messages:
            self._print_new_annotations(message)
        self._messages = {message.id: message for message in state.messages}
        rows = all_rows(self._run, state)
        for key, row in self._rows.items():
            if key in rows:
                continue
            if key.kind == "queued_message" and key.id not in self._messages:
                self._print_note(f"no longer {row}")
            elif key.kind == "question":
                self._print_note(f"question {key.id} is closed")
        for key, row in rows.items():
            if self._rows.get(key) != row:
                self._print_note(await printed_row(self._run, state, key, row), "yellow", max_chars=None)
                self._write(diff_under(state, key))
        self._rows = rows

    def close(self) -> None:
        """End the current line, so that the next prose starts with its speaker's name."""
        if Cursor.mid_line:
            self._write("\n")
        self._speaker = None

    def _print_new_annotations(self, message: Message) -> None:
        if self._messages.get(message.id, message).annotations != message.annotations:
            self._print_note(f"annotated: {_reference_to(message)}: {as_text(message.annotations)}")

    def _print_update(self, update: MessageUpdate, several_streaming: bool) -> None:
        """Print a message's new parts, and a note if the message was removed or cut short."""
        message, parts, status = update
        if message.version_count > 1 and message.id not in self._messages:
            self._print_note(f"version {message.version} of {message.version_count}")
        for part in parts:
            held = self._held.get(message.id)
            if isinstance(part, Text | Reasoning):
                if held and held.type != part.type:
                    self._print_prose(message, held)
                text = (held.text if held and held.type == part.type else "") + part.text
                shares_screen = several_streaming and status == "streaming"
                end = _chars_to_print(text, first=not held) if shares_screen else len(text)
                self._print_prose(message, type(part)(text[:end]))
                self._held[message.id] = type(part)(text[end:])
            else:
                self._print_held(message)
                self._print_note(describe_part(part, message, _speaker_name(message)))
        if status == "removed":
            self._held.pop(message.id, None)
            self._print_note(f"removed: {_reference_to(message)}", "red")
        elif status != "streaming":
            self._print_held(message)
            if status == "partial":
                self._print_note(f"{_speaker_name(message)} was cut short", "yellow")
            elif self._speaker and self._speaker[0] == message.id:
                self.close()

    def _print_held(self, message: Message) -> None:
        if held := self._held.pop(message.id, None):
            self._print_prose(message, held)

    def _print_prose(self, message: Message, part: Text | Reasoning) -> None:
        """Print text or reasoning, after its speaker's name unless it continues what was printed last."""
        if not part.text:
            return
        thinking = isinstance(part, Reasoning)
        if self._speaker != (message.id, part.type):
            self.close()
            self._speaker = message.id, part.type
            label = (
                one_line(_speaker_name(message) + recipient_suffix(message, self._agents))
                + " (thinking)" * thinking
            )
            self._write(f"{label}: ", _COLORS.get(message.role, "bold"))
        # Further lines are indented, so that no text can pass for another speaker or for a note.
        text = ("" if Cursor.mid_line else "  ") + escape_controls(part.text).replace("\n", "\n  ")
        self._write(text[:-2] if part.text.endswith("\n") else text, "dim" if thinking else None)

    def _print_note(self, text: str, style: str = "dim", max_chars: int | None = ROW_CHARS) -> None:
        """Print a line in square brackets, for anything that is not a message's prose."""
        self.close()
        self._write(f"[{one_line(text, max_chars)}]\n", style)

    def _write(self, text: str, style: str | None = None) -> None:
        if text:
            self._console.out(text, style=style, highlight=False, end="")
            Cursor.mid_line = not text.endswith("\n")


def _chars_to_print(text: str, *, first: bool) -> int:
    """Return how much of `text` to print now, while several messages share the screen.

    That is its whole lines. At the start of a message, or in a long line, it is its whole words.
    """
    if first or len(text.rpartition("\n")[2]) > SHARED_LINE_CHARS:
        return max(text.rfind(" "), text.rfind("\n")) + 1 or len(text)
    return text.rfind("\n") + 1


def _speaker_name(message: Message) -> str:
    return one_line(speaker_of(message) or message.role)


def _reference_to(message: Message) -> str:
    return f"the message of {_speaker_name(message)} above, {one_line(message.text, 40)!r}"


def result_name(result: ToolResult) -> str:
    """Return the name of a result's tool, with a remark if a person edited the call's arguments."""
    return result.name + " (arguments edited)" * result.edited


def describe_part(part: Part, message: Message, who: str) -> str:
    """Describe a message's part that is not prose, such as a call or a file. `who` is its speaker."""
    match part:
        case ToolCall():
            return f"{who} calls {part.name} {as_text(part.arguments)}"
        case ToolResult():
            return f"{result_name(part)} {'failed' if part.is_error else 'returned'}: {as_text(part.output)}"
        case File():
            giver = next((each.name for each in message.parts if isinstance(each, ToolResult)), who)
            return f"file from {giver}: {part.name or part.url or 'unnamed'} ({part.media_type})"
        case Source():
            return f"source: {part.title or ''} {part.url}"
        case Data():
            return f"data {part.name}: {as_text(part.value)}"
    return part.type
