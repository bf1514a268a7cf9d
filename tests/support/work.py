"""Counting work, which unlike time is the same on every machine."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Work:
    lines: int = 0


@contextmanager
def counting(*files):
    """Count the lines that this thread runs, in files whose paths contain one of `files`."""
    work, earlier = Work(), sys.gettrace()

    def on_line(frame, event, argument):
        work.lines += 1
        return on_line

    def on_call(frame, event, argument):
        return on_line if any(part in frame.f_code.co_filename for part in files) else None

    sys.settrace(on_call)
    try:
        yield work
    finally:
        sys.settrace(earlier)
    assert work.lines, f"Nothing ran in {files}. Have they moved?"
