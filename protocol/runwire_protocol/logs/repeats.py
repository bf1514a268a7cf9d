"""A rate limit for log lines, so that no caller can fill a disk by causing the same line again and again."""

import logging
import sys
import time
from collections import Counter
from typing import Any

import structlog

LINES_PER_PERIOD = 20
PERIOD_S = 60

LineKind = tuple[object, ...]


class RepeatLimiter:
    """Passes `LINES_PER_PERIOD` log lines of each kind in each period, and drops the rest.

    Lines are of one kind if they have the same event and the same class of exception. The next line that
    passes says how many were left out. This is both a structlog processor and a `logging` filter.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._period_ends = 0.0
        self._lines: Counter[LineKind] = Counter()
        self._left_out: Counter[LineKind] = Counter()

    def process(self, logger: Any, level: str, fields: Any) -> Any:
        """As a structlog processor: drop the line if its kind is over the limit. Debug lines always pass."""
        if level == "debug":
            return fields
        error = fields.get("exc_info")
        error_class = sys.exc_info()[0] if error is True else type(error)
        kind = (fields["event"], error_class)
        if not self._admit(kind):
            raise structlog.DropEvent
        if left_out := self._left_out.pop(kind, 0):
            fields["left_out"] = left_out
        return fields

    def filter(self, record: logging.LogRecord) -> bool:
        """As a `logging` filter: whether to keep the record. Its place in the source stands for its event."""
        kind = record.pathname, record.lineno, record.exc_info and record.exc_info[0]
        if not self._admit(kind):
            return False
        if left_out := self._left_out.pop(kind, 0):
            record.msg = f"{record.msg} left_out={left_out}"
        return True

    def _admit(self, kind: LineKind) -> bool:
        """Count one line of this kind, and say whether it is within the limit."""
        now = time.monotonic()
        if now >= self._period_ends:
            self._period_ends = now + PERIOD_S
            self._lines.clear()
        self._lines[kind] += 1
        if self._lines[kind] > LINES_PER_PERIOD:
            self._left_out[kind] += 1
        return self._lines[kind] <= LINES_PER_PERIOD


repeats = RepeatLimiter()
