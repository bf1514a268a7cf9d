"""Thinning out log lines that repeat, so that no caller can fill a disk by causing one again and again."""

import logging
import sys
import time
from collections import Counter
from typing import Any

import structlog

LINES_PER_PERIOD = 20
PERIOD_S = 60

Kind = tuple[object, ...]


class Repeats:
    """Lets through the first lines of each kind in each period. The next one says how many were left out.

    A kind is an event and the class of its exception. This is a structlog processor and a `logging` filter.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._period_ends = 0.0
        self._lines: Counter[Kind] = Counter()
        self._left_out: Counter[Kind] = Counter()

    def process(self, logger: Any, level: str, fields: Any) -> Any:
        if level == "debug":
            return fields
        error = fields.get("exc_info")
        kind = fields["event"], sys.exc_info()[0] if error is True else type(error)
        if not self._admit(kind):
            raise structlog.DropEvent
        if left_out := self._left_out.pop(kind, 0):
            fields["left_out"] = left_out
        return fields

    def filter(self, record: logging.LogRecord) -> bool:
        kind = record.pathname, record.lineno, record.exc_info and record.exc_info[0]
        if not self._admit(kind):
            return False
        if left_out := self._left_out.pop(kind, 0):
            record.msg = f"{record.msg} left_out={left_out}"
        return True

    def _admit(self, kind: Kind) -> bool:
        if (now := time.monotonic()) >= self._period_ends:
            self._period_ends, self._lines = now + PERIOD_S, Counter()
        self._lines[kind] += 1
        if self._lines[kind] > LINES_PER_PERIOD:
            self._left_out[kind] += 1
        return self._lines[kind] <= LINES_PER_PERIOD


repeats = Repeats()
