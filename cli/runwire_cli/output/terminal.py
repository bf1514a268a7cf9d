"""Putting other people's text on a terminal, so that it stays text."""

import json
import re
import sys
from collections.abc import Sequence

from runwire_protocol.plain_json import plain

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spell out what would move the cursor, change the terminal or reorder a line. Keeps tabs and lines."""
    return _CONTROLS.sub(lambda found: "" if found[0] == "\r" else ascii(found[0])[1:-1], text)


def one_line(text: str, most: int | None = None) -> str:
    line = " ".join(inert(text).split())
    return line if most is None or len(line) <= most else line[: most - 1] + "…"


class Cursor:
    """Whether standard output stopped in mid-line. There is one terminal, so there is one of these."""

    mid_line = False


def say(text: str) -> None:
    """Tell the person something that is not the command's output, on a line of its own."""
    if Cursor.mid_line and sys.stdout.isatty() and sys.stderr.isatty():
        print(flush=True)
        Cursor.mid_line = False
    print(f"runwire: {one_line(text)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(plain(value)), flush=True)


def print_table(*rows: Sequence[str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
