"""Lays out a message as rows of a given width.

A message may be very long and get many deltas a second, so a delta must not lay it out again. Rows are
*settled* once nothing that is appended can change them. Only the text after the settled rows, which is the
end of the last line, is wrapped again with each delta.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rich.cells import chop_cells

from runwire import Message, Part, Reasoning, Text, ToolCall, ToolResult, visible_text
from runwire_cli.output.run_printer import describe_part, result_name
from runwire_cli.output.status import speaker_of
from runwire_cli.output.terminal import one_line
from runwire_cli.tui.basics.safe_drawing import BROKEN, printable
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.code_blocks import LINE_CHARS, opener_after_line

FOLDED_ROWS = 3
"""How many rows of a call, a result or an attachment are shown until the user unfolds its message."""
_HEADING = re.compile(r"#{1,6} ")


class TranscriptRow(NamedTuple):
    """One row of the transcript on screen. `look` names its style, which app.tcss has as `look-<name>`."""

    look: str
    text: str


def wrap(line: str, width: int) -> list[str]:
    """Break a line into segments of at most `width` cells, after spaces where possible, losing nothing."""
    segments = []
    start = 0
    while start < len(line):
        segment = next(filter(None, chop_cells(line[start : start + width], width)))
        if start + len(segment) < len(line):
            segment = segment[: segment.rfind(" ") + 1] or segment
        segments.append(segment)
        start += len(segment)
    return segments or [""]


class MessageRows:
    """The rows of one message. If laying it out raises, it becomes one row that says so.

    `to` is the text to put after the speaker's name, such as " → @helper". With `folded`, parts that are not
    prose are cut to `FOLDED_ROWS`.
    """

    def __init__(self, message: Message, width: int, *, to: str = "", folded: bool = True) -> None:
        self.message = message
        self.width = width
        self.to = to
        self.folded = folded
        self.rows: list[TranscriptRow] = []
        self._broken = False
        self._open_code_block = message.open_fence
        """The line that opened the Markdown code block which the text is in, or None outside one."""
        self._line_start = message.cut_line
        """The first characters of the current line, which say whether it is text, a heading or code."""
        self._prose_type = "text"
        self._settled_rows = 0
        """How many rows are final. Those after them show `_unsettled_text`, and may still change."""
        self._unsettled_text = ""
        with self._placeholder_on_error():
            self._add_heading()
            self.add(message.parts)
            if message.status == "partial":
                self._add_note("marker", "Cut short.")

    @property
    def can_unfold(self) -> bool:
        """Whether unfolding could show more: the message is folded, or has dropped text to fetch."""
        message = self.message
        return self.folded or (message.dropped_chars > 0 and message.status != "streaming")

    def add(self, parts: Iterable[Part]) -> None:
        """Lay out parts that were appended to the message."""
        with self._placeholder_on_error():
            for part in () if self._broken else parts:
                if isinstance(part, Text | Reasoning):
                    self._add_prose(part)
                else:
                    self._add_note(*_summary(part, self.message), cut=part.dropped_chars)

    @contextmanager
    def _placeholder_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._broken = True
            self.rows = [TranscriptRow("text", ""), TranscriptRow("error", BROKEN)]

    def _add_heading(self) -> None:
        """Add the speaker's name, and a marker if the start of the message was dropped from the state."""
        message = self.message
        if message.role != "tool":
            look = message.role if message.role in ("user", "assistant", "sending") else "context"
            name = speaker_of(message) or {"user": "you", "sending": "you · sending…"}.get(look)
            self.rows += [
                TranscriptRow("text", ""),
                TranscriptRow(look, one_line((name or message.role) + self.to, self.width)),
            ]
        self._settle()
        dropped_from_other_parts = sum(p.dropped_chars for p in message.parts if not _is_prose(p))
        dropped = message.dropped_chars - dropped_from_other_parts
        if dropped:
            remedy = "" if message.status == "streaming" else " ctrl+l loads them."
            self._add_note("marker", f"… {dropped:,} earlier characters are not shown.{remedy}")

    def _settle(self) -> None:
        """Make all the rows so far final, so that further text starts a new row."""
        self._settled_rows = len(self.rows)
        self._unsettled_text = ""

    def _add_note(self, look: str, text: str, cut: int = 0) -> None:
        """Add rows for something that is not prose. `cut` is how many of its characters the state dropped."""
        shown = text[: FOLDED_ROWS * self.width] if self.folded else text
        segments = [segment for line in printable(shown).split("\n") for segment in wrap(line, self.width)]
        self.rows += [
            TranscriptRow(look, segment) for segment in (segments[:FOLDED_ROWS] if self.folded else segments)
        ]
        if cut or shown != text or (self.folded and len(segments) > FOLDED_ROWS):
            self.rows.append(TranscriptRow("marker", "… ctrl+l shows the rest."))
        self._settle()

    def _add_prose(self, part: Text | Reasoning) -> None:
        if part.type != self._prose_type:
            self._prose_type = part.type
            self._settle()
        *lines, rest = part.text.split("\n")
        for line in lines:
            self._add_to_line(line, ends=True)
        if rest:
            self._add_to_line(rest, ends=False)

    def _add_to_line(self, text: str, *, ends: bool) -> None:
        """Append text to the current line and wrap it again. With `ends`, the line is complete.

        A line's first `LINE_CHARS` characters decide its style, such as heading or code. So none of its rows
        is settled until that many have come, or the line has ended.
        """
        look = self._prose_type
        is_look_final = True
        if look == "text":
            start = self._line_start = (self._line_start + text)[:LINE_CHARS]
            look = self._look_of_line(start, ends)
            is_look_final = len(start) == LINE_CHARS
            if ends:
                self._open_code_block = opener_after_line(self._open_code_block, start)
                self._line_start = ""
        segments = wrap(self._unsettled_text + printable(text), self.width)
        self.rows[self._settled_rows :] = [
            TranscriptRow(look, segment) for segment in segments if look != "hidden"
        ]
        if ends:
            self._settle()
        elif is_look_final:
            self._settled_rows = len(self.rows) - (look != "hidden")
            self._unsettled_text = segments[-1]
        else:
            self._unsettled_text = "".join(segments)

    def _look_of_line(self, start: str, ends: bool) -> str:
        """Return the look of the line that begins with `start`: text, heading, code, delimiter or hidden."""
        line = Message(
            "", "", (Text(start + "\n" * ends),), self.message.status, open_fence=self._open_code_block
        )
        if self.message.role == "assistant" and not visible_text(line):
            return "hidden"
        if (self._open_code_block is None) != (opener_after_line(self._open_code_block, start) is None):
            return "delimiter"
        return "code" if self._open_code_block else "heading" if _HEADING.match(start) else "text"


def _is_prose(part: Part) -> bool:
    return isinstance(part, Text | Reasoning)


def _summary(part: Part, message: Message) -> TranscriptRow:
    """Return the look and the unwrapped text for a part that is not prose."""
    match part:
        case ToolCall():
            return TranscriptRow("call", f"→ {part.name} {as_text(part.arguments)}")
        case ToolResult(is_error=True):
            return TranscriptRow("error", f"✗ {result_name(part)}: {as_text(part.output)}")
        case ToolResult():
            return TranscriptRow("result", f"✓ {result_name(part)}: {as_text(part.output)}")
    speaker = message.agent or message.author or "you"
    return TranscriptRow("attachment", f"◆ {describe_part(part, message, speaker)}")
