"""`log`, the logger that all of runwire's packages use. Log ids and sizes, never a message's text."""

import logging
from collections.abc import Iterable
from typing import Any

import structlog

from runwire_protocol.events import Event, PendingAdded, PendingRemoved
from runwire_protocol.logs.repeats import repeats as _repeat_limiter  # `repeats` here is the module

_structured = structlog.get_logger("runwire")
_logger = logging.getLogger("runwire")
_standard = structlog.stdlib.BoundLogger(
    _logger,
    [
        structlog.stdlib.filter_by_level,
        _repeat_limiter.process,
        structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback),
    ],
    {},
)


class _Log:
    """Sends each line to structlog if the program has configured it, and otherwise to `logging`.

    Left unconfigured, structlog would print every line to stdout.
    """

    def debug(self, event: str, **fields: Any) -> None:
        if structlog.is_configured():
            _structured.debug(event, **fields)
        elif _logger.isEnabledFor(logging.DEBUG):
            _standard.debug(event, **fields)

    def __getattr__(self, level: str) -> Any:
        return getattr(_structured if structlog.is_configured() else _standard, level)


log = _Log()


def log_entries(side: str, run: str, seq: int, events: Iterable[Event]) -> None:
    """Log the pending entries that a step's events add, remove or promote.

    The broker and the client both call this, each with its `side`, so that their logs can be compared.
    """
    for event in events:
        if type(event) is PendingAdded:
            names = ["pending_created"]
        elif type(event) is PendingRemoved:
            names = ["pending_removed", "pending_promoted"] if event.promoted else ["pending_removed"]
        else:
            continue
        entry = event.entry
        for name in names:
            log.debug(
                name,
                side=side,
                run=run,
                round=entry.round_id,
                pending=entry.id,
                kind=entry.kind,
                source=entry.source,
                call=entry.call_id,
                seq=seq,
            )
