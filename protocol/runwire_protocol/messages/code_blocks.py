"""Markdown code fences: which one is open at a cut, and what a reader should see."""

import re
from collections.abc import Iterable

from runwire_protocol.state import Message

LINE_CHARS = 200
"""A line is judged by this much of its start, so that a cut never has to carry more."""

_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
_FORMING = re.compile(r"[ \t]*(?:`{1,2}|~{1,2})?")


def after_line(fence: str | None, line: str) -> str | None:
    """The fence that is open after `line`, given the one that was open before it."""
    if not (found := _FENCE.match(line[:LINE_CHARS])):
        return fence
    if fence is None:
        return found[0].strip()
    closes = not found[2].strip() and found[1].startswith(_split(fence)[0])
    return None if closes else fence


def advance(fence: str | None, cut_line: str, text: str) -> tuple[str | None, str]:
    """Move a cut past `text`: the fence that is open there, and the start of the line that it is in."""
    *lines, rest = (cut_line + text).split("\n")
    for line in lines:
        fence = after_line(fence, line)
    return fence, rest[:LINE_CHARS]


def _split(fence: str) -> tuple[str, str]:
    """A fence's marks and its label."""
    info = fence.lstrip(fence[0])
    return fence[: len(fence) - len(info)], "".join(info.lower().split()[:1])


def visible_text(message: Message, *, hide: Iterable[str] = ("scratchpad",)) -> str:
    """A message's text without the fenced blocks whose label is in `hide`, closed or still open.

    Where the message's start was dropped inside an ordinary fence, the text opens that fence again.
    While it streams, a last line that may yet become a hidden fence is held back.
    """
    labels = {label.lower() for label in ([hide] if isinstance(hide, str) else hide)}

    def hidden(fence: str | None) -> bool:
        return fence is not None and _split(fence)[1] in labels

    fence, start = message.open_fence, message.cut_line
    shown = [f"{fence}\n"] if fence and not hidden(fence) else []
    for line in re.findall(r"[^\n]*\n|[^\n]+", message.text):
        whole = start + line
        before, fence = fence, after_line(fence, whole.removesuffix("\n"))
        unfinished = message.status == "streaming" and not line.endswith("\n")
        if unfinished and before is None and _may_become(whole, fence, labels):
            break
        if not (hidden(before) or hidden(fence)):
            shown.append(line if fence == before else whole)
        start = ""
    return "".join(shown)


def _may_become(line: str, fence: str | None, labels: set[str]) -> bool:
    if fence is None:
        return bool(labels and _FORMING.fullmatch(line))
    return any(label.startswith(_split(fence)[1]) for label in labels)
