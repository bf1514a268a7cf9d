"""A message as rows of a given width. A delta redraws only the end of the line that it adds to."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rich.cells import chop_cells

from runwire import Message, Part, Reasoning, Text, ToolCall, ToolResult, visible_text
from runwire_cli.output.screen import describe, result_name
from runwire_cli.output.terminal import inert, one_line
from runwire_protocol.content.values import as_text
from runwire_protocol.messages.code_blocks import LINE_CHARS, after_line

FOLDED_ROWS = 3
BROKEN = "This could not be drawn."
_HEADING = re.compile(r"#{1,6} ")


class Row(NamedTuple):
    """`look` names a style of the transcript."""

    look: str
    text: str


def printable(text: str) -> str:
    return inert(text).replace("\t", "    ")


def wrap(line: str, width: int) -> list[str]:
    """Break a line after spaces where it can. The pieces add up to the line."""
    pieces, start = [], 0
    while start < len(line):
        piece = next(filter(None, chop_cells(line[start : start + width], width)))
        if start + len(piece) < len(line):
            piece = piece[: piece.rfind(" ") + 1] or piece
        pieces.append(piece)
        start += len(piece)
    return pieces or [""]


class Block:
    """The rows of one message. If drawing it raises, it becomes one row that says so."""

    def __init__(self, message: Message, width: int, *, to: str = "", folded: bool = True) -> None:
        self.message, self.width, self.to, self.folded = message, width, to, folded
        self.rows: list[Row] = []
        self._broken = False
        self._fence, self._line_start = message.open_fence, message.cut_line
        self._kind = "text"
        self._settled = 0
        """The rows after this many show `_loose`, and may still change."""
        self._loose = ""
        with self._contained():
            self._begin()
            self.add(message.parts)
            if message.status == "partial":
                self._note("marker", "Cut short.")

    @property
    def can_unfold(self) -> bool:
        message = self.message
        return self.folded or (message.dropped_chars > 0 and message.status != "streaming")

    def add(self, parts: Iterable[Part]) -> None:
        with self._contained():
            for part in () if self._broken else parts:
                if isinstance(part, Text | Reasoning):
                    self._prose(part)
                else:
                    self._note(*_summary(part, self.message), cut=part.dropped_chars)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._broken, self.rows = True, [Row("text", ""), Row("error", BROKEN)]

    def _begin(self) -> None:
        message = self.message
        if message.role != "tool":
            look = message.role if message.role in ("user", "assistant", "sending") else "context"
            name = message.agent or message.author or {"user": "you", "sending": "you · sending…"}.get(look)
            self.rows += [Row("text", ""), Row(look, one_line((name or message.role) + self.to, self.width))]
        self._settle()
        if dropped := message.dropped_chars - sum(p.dropped_chars for p in message.parts if not _is_prose(p)):
            remedy = "" if message.status == "streaming" else " ctrl+l loads them."
            self._note("marker", f"… {dropped:,} earlier characters are not shown.{remedy}")

    def _settle(self) -> None:
        self._settled, self._loose = len(self.rows), ""

    def _note(self, look: str, text: str, cut: int = 0) -> None:
        shown = text[: FOLDED_ROWS * self.width] if self.folded else text
        pieces = [piece for line in printable(shown).split("\n") for piece in wrap(line, self.width)]
        self.rows += [Row(look, piece) for piece in (pieces[:FOLDED_ROWS] if self.folded else pieces)]
        if cut or shown != text or (self.folded and len(pieces) > FOLDED_ROWS):
            self.rows.append(Row("marker", "… ctrl+l shows the rest."))
        self._settle()

    def _prose(self, part: Text | Reasoning) -> None:
        if part.type != self._kind:
            self._kind = part.type
            self._settle()
        *lines, rest = part.text.split("\n")
        for line in lines:
            self._write(line, ends=True)
        if rest:
            self._write(rest, ends=False)

    def _write(self, text: str, *, ends: bool) -> None:
        look, decided = self._kind, True
        if look == "text":
            start = self._line_start = (self._line_start + text)[:LINE_CHARS]
            look, decided = self._look(start, ends), len(start) == LINE_CHARS
            if ends:
                self._fence, self._line_start = after_line(self._fence, start), ""
        pieces = wrap(self._loose + printable(text), self.width)
        self.rows[self._settled :] = [Row(look, piece) for piece in pieces if look != "hidden"]
        if ends:
            self._settle()
        elif decided:
            self._settled, self._loose = len(self.rows) - (look != "hidden"), pieces[-1]
        else:
            self._loose = "".join(pieces)

    def _look(self, start: str, ends: bool) -> str:
        """How a line is drawn, judged by its start."""
        line = Message("", "", (Text(start + "\n" * ends),), self.message.status, open_fence=self._fence)
        if self.message.role == "assistant" and not visible_text(line):
            return "hidden"
        if (self._fence is None) != (after_line(self._fence, start) is None):
            return "fence"
        return "code" if self._fence else "heading" if _HEADING.match(start) else "text"


def _is_prose(part: Part) -> bool:
    return isinstance(part, Text | Reasoning)


def _summary(part: Part, message: Message) -> Row:
    match part:
        case ToolCall():
            return Row("call", f"→ {part.name} {as_text(part.arguments)}")
        case ToolResult(is_error=True):
            return Row("error", f"✗ {result_name(part)}: {as_text(part.output)}")
        case ToolResult():
            return Row("result", f"✓ {result_name(part)}: {as_text(part.output)}")
    return Row("attachment", f"◆ {describe(part, message.agent or message.author or 'you')}")
