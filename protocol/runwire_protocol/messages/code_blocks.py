"""Tracks Markdown code blocks through a message's text, and hides the blocks that a reader should not see.

A view may hold only the end of a long message, and that end may begin inside a code block. So a cut message
carries the block's *opener*: the line, such as three backticks and a label, that opened it.
"""

import re
from collections.abc import Iterable

from runwire_protocol.state import Message

LINE_CHARS = 200
"""Only this much of a line decides whether it opens or closes a block, so a cut message carries no more."""

_DELIMITER = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
_DELIMITER_START = re.compile(r"[ \t]*(?:`{1,2}|~{1,2})?")


def opener_after_line(opener: str | None, line: str) -> str | None:
    """The opener of the block that is open after `line`, or None. `opener` is the one open before `line`."""
    found = _DELIMITER.match(line[:LINE_CHARS])
    if not found:
        return opener
    if opener is None:
        return found[0].strip()
    marks, rest = found.groups()
    closes = not rest.strip() and marks.startswith(_marks(opener))
    return None if closes else opener


def advance(opener: str | None, cut_line: str, text: str) -> tuple[str | None, str]:
    """Follow the code blocks through `text`, which is being dropped from the start of a message.

    Return the opener of the block that is open at the new cut, and the start of the line that the cut is in.
    """
    *lines, rest = (cut_line + text).split("\n")
    for line in lines:
        opener = opener_after_line(opener, line)
    return opener, rest[:LINE_CHARS]


def _marks(opener: str) -> str:
    """The backticks or tildes that an opener starts with."""
    return opener.removesuffix(opener.lstrip(opener[0]))


def _label(opener: str) -> str:
    """The first word after an opener's marks, in lower case. Empty if there is none."""
    words = opener.lstrip(opener[0]).lower().split()
    return words[0] if words else ""


def visible_text(message: Message, *, hide: Iterable[str] = ("scratchpad",)) -> str:
    """A message's text without the code blocks whose label is in `hide`, whether closed or still open.

    If the message's start was dropped inside an ordinary code block, the text opens that block again. While
    the message streams, a last line that may yet open a hidden block is held back.
    """
    labels = {label.lower() for label in ([hide] if isinstance(hide, str) else hide)}

    def hidden(opener: str | None) -> bool:
        return opener is not None and _label(opener) in labels

    opener = message.open_fence
    dropped_start = message.cut_line
    shown = [f"{opener}\n"] if opener and not hidden(opener) else []
    for line in re.findall(r"[^\n]*\n|[^\n]+", message.text):
        whole = dropped_start + line
        before = opener
        opener = opener_after_line(opener, whole.removesuffix("\n"))
        unfinished = message.status == "streaming" and not line.endswith("\n")
        if unfinished and before is None and _may_open_hidden_block(whole, opener, labels):
            break
        if not (hidden(before) or hidden(opener)):
            shown.append(line if opener == before else whole)
        dropped_start = ""
    return "".join(shown)


def _may_open_hidden_block(line: str, opener: str | None, labels: set[str]) -> bool:
    """Whether an unfinished line could still grow into the opener of a block with one of these labels."""
    if opener is None:
        return bool(labels and _DELIMITER_START.fullmatch(line))
    return any(label.startswith(_label(opener)) for label in labels)
