"""Turns the file changes that an approval carries in its `data` into the lines of a unified diff."""

import difflib
import re
from collections.abc import Iterator

import msgspec

from runwire import Question
from runwire_cli.output.terminal import escape_controls, one_line

COMPARED_LINES = 2000
"""The most lines that a file may have to be compared line by line.

Comparing takes more than linear time, so a longer file is shown as replaced whole.
"""


class FileDiff(msgspec.Struct, frozen=True):
    """A change to one file. `old_text` is None if the file is new."""

    path: str
    new_text: str
    old_text: str | None = None


class _ApprovalDiffs(msgspec.Struct, frozen=True):
    """The shape of an approval's `data` when it carries changes to files."""

    diffs: tuple[FileDiff, ...]


def diff_lines(question: Question) -> list[str]:
    """Return an approval's changes to files as diff lines, or none if its `data` has another shape.

    The lines are safe to print. Each starts with a diff's own prefix, so a file's text cannot fake one.
    """
    try:
        diffs = msgspec.convert(question.data, _ApprovalDiffs).diffs if question.call else ()
    except msgspec.ValidationError:
        return []
    return [line for diff in diffs for line in _lines(diff)]


def _lines(diff: FileDiff) -> Iterator[str]:
    yield f"@@ {one_line(diff.path)}{' (new file)' if diff.old_text is None else ''}"
    old, new = (re.findall(r".*\n|.+", text) for text in (diff.old_text or "", diff.new_text))
    if max(len(old), len(new)) > COMPARED_LINES:
        lines = [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(difflib.unified_diff(old, new))[2:]  # its first two lines name the files
    for line in lines:
        yield escape_controls(
            line.removesuffix("\n").replace("\r", r"\r")
        )  # a change of line endings must show
        if not line.endswith("\n"):
            yield r"\ No newline at the end"
