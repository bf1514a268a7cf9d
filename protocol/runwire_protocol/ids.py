"""The patterns of ids and names, and the functions that read a run's place in its tree from its id.

A child's id is `<root>~<n>`. The digits of `n` spell the path from the root: each level is the child's number
written with the digits 1 to 9, and a 0 separates the levels. So `a~3` is the third child of `a`, and `a~302`
is the second child of `a~3`. No run has to ask another for an id, a parent or a depth.
"""

import secrets
from typing import Annotated

from msgspec import Meta

PATTERN_END = r"$(?!\n)"
"""Ends every pattern of an id. `$` alone would also match before a final newline."""
_SPACE = r"^[^\x00-\x1f\x7f-\x9f]{1,256}" + PATTERN_END
_CLIENT_ID = r"^(?!\.+(?:~|$))[A-Za-z0-9._:-]{1,128}"

Id = Annotated[str, Meta(pattern=_CLIENT_ID + PATTERN_END)]
"""An id or a name that a client chooses. It has no `~`, so it cannot equal an id that the broker makes."""

AnyId = Annotated[str, Meta(pattern=_CLIENT_ID + r"(?:~[A-Za-z0-9~]{1,256})?" + PATTERN_END)]
"""An id that a client or the broker made."""

Space = Annotated[str, Meta(pattern=_SPACE)]
Label = Annotated[str, Meta(max_length=256)]
TITLE_CHARS = 1000
Title = Annotated[str, Meta(max_length=TITLE_CHARS)]

PATH_CHARS = 220
"""The most digits after the `~` of a child's id. The ids of its questions, being longer, must fit `AnyId`."""

ID_RULE = "An id or name is 1 to 128 characters of A-Z a-z 0-9 . _ : - and not only dots."
SPACE_RULE = "A space is 1 to 256 characters, without control characters."


def broken_rule(problem: str) -> str | None:
    """The sentence to show a user in place of a msgspec error that quotes a pattern. None for others."""
    if repr(_SPACE) in problem:
        return SPACE_RULE
    if repr(_CLIENT_ID).strip("'") in problem:
        return ID_RULE
    quoted_end = repr(PATTERN_END).removeprefix("'")
    return "It is not well formed." if quoted_end in problem else None


def new_id() -> str:
    return secrets.token_hex(8)


def child_id(parent: str, number: int) -> str:
    """The id of the child with this `number`, counting from 1, of the run `parent`."""
    digits = ""
    while number:
        number, digit = divmod(number - 1, 9)
        digits = f"{digit + 1}{digits}"
    return _children_prefix(parent) + digits


def number_of(child: str) -> int:
    """The number of a child among its parent's children, counting from 1."""
    number = 0
    for digit in child.partition("~")[2].rpartition("0")[2]:
        number = 9 * number + int(digit)
    return number


def _children_prefix(run: str) -> str:
    """The start that the ids of all the runs below `run` share."""
    return run + ("0" if "~" in run else "~")


def root_of(run: str) -> str:
    return run.partition("~")[0]


def depth_of(run: str) -> int:
    """How many levels a run is below its root. A root has depth 0."""
    path = run.partition("~")[2]
    return path.count("0") + 1 if path else 0


def parent_of(run: str) -> str | None:
    depth = depth_of(run)
    return run.rpartition("0" if depth > 1 else "~")[0] if depth else None


def is_within(run: str, ancestor: str) -> bool:
    """Whether `run` is `ancestor` itself or a run below it."""
    return run == ancestor or run.startswith(_children_prefix(ancestor))
