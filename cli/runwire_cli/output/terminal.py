"""Prints to a terminal, and escapes other people's text so that it cannot control the terminal."""

import json
import re
import sys
from collections.abc import Sequence

from runwire_protocol.plain_json import plain

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """Replace characters that would move the cursor, change the terminal or reorder a line with escapes.

    Tabs and newlines are kept, and carriage returns are dropped.
    """
    return _CONTROLS.sub(lambda found: "" if found[0] == "\r" else ascii(found[0])[1:-1], text)


def one_line(text: str, max_chars: int | None = None) -> str:
    """Return `text` escaped and on a single line, cut to `max_chars` with an ellipsis."""
    line = " ".join(escape_controls(text).split())
    return line if max_chars is None or len(line) <= max_chars else line[: max_chars - 1] + "…"


class Cursor:
    """Records whether standard output stopped in mid-line. It is global, since there is one terminal."""

    mid_line = False


def say(text: str) -> None:
    """Print a remark on standard error, on a line of its own, to keep it out of the command's output."""
    if Cursor.mid_line and sys.stdout.isatty() and sys.stderr.isatty():
        print(flush=True)
        Cursor.mid_line = False
    print(f"runwire: {one_line(text)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(plain(value)), flush=True)


def print_table(*rows: Sequence[str]) -> None:
    """Print rows of cells in left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def duration(seconds: float) -> str:
    """Return a length of time in its two largest units, such as "1m30s" or "2d05h"."""
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
