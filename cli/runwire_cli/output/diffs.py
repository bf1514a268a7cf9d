"""The changes to files that an approval carries in its `data`, as the lines of a unified diff."""

import difflib
import re
from collections.abc import Iterator

import msgspec

from runwire import Question
from runwire_cli.output.terminal import inert, one_line

COMPARED_LINES = 2000
"""Comparing takes more than linear time, so a longer file is shown as replaced whole."""


class Diff(msgspec.Struct, frozen=True):
    path: str
    new_text: str
    old_text: str | None = None


class _Data(msgspec.Struct, frozen=True):
    diffs: tuple[Diff, ...]


def diff_lines(question: Question) -> list[str]:
    """They are safe to print, and each starts with a mark of ours. Data of another shape gives none."""
    try:
        diffs = msgspec.convert(question.data, _Data).diffs if question.call else ()
    except msgspec.ValidationError:
        return []
    return [line for diff in diffs for line in _lines(diff)]


def _lines(diff: Diff) -> Iterator[str]:
    yield f"@@ {one_line(diff.path)}{' (new file)' if diff.old_text is None else ''}"
    old, new = (re.findall(r".*\n|.+", text) for text in (diff.old_text or "", diff.new_text))
    if max(len(old), len(new)) > COMPARED_LINES:
        lines = [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(difflib.unified_diff(old, new))[2:]  # without its two lines for the files' names
    for line in lines:
        yield inert(line.removesuffix("\n").replace("\r", r"\r"))  # a change of line endings must show
        if not line.endswith("\n"):
            yield r"\ No newline at the end"
