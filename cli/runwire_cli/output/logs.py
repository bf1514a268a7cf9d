"""Sets up the log of a `runwire` command, on standard error. The other packages never set one up."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog
import typer

from runwire import RunwireError
from runwire_protocol.logs import log
from runwire_protocol.logs.repeats import repeats

_LEVEL_AND_TIME: list[Any] = [structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
# Both formats use plain tracebacks. The richer ones show locals, which hold users' text and secrets.
_JSON: list[Any] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]


def configure(level: str) -> None:
    """Log events of `level` and above as lines for people, in colour on a terminal."""
    colors = sys.stderr.isatty()
    plain = structlog.dev.plain_traceback
    _configure(level, structlog.dev.ConsoleRenderer(colors=colors, exception_formatter=plain))


def _configure(level: str, *rendering: Any) -> None:
    logging.getLogger("asyncio").addFilter(repeats)
    structlog.configure(
        processors=[repeats.process, *_LEVEL_AND_TIME, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


@contextmanager
def service_logging(level: str, format: str) -> Iterator[None]:
    """Configure the log of a long-running command, in the format `text` or `json`.

    With `json`, all that Python itself would print is logged as JSON too, and so is a `RunwireError` that
    ends the block.
    """
    if format != "json":
        configure(level)
        yield
        return
    _configure(level, *_JSON)
    _log_python_output_as_json(level)
    try:
        yield
    except RunwireError as error:
        log.error("failed", code=error.code, cause=error.message)
        raise typer.Exit(1) from None


def _log_python_output_as_json(level: str) -> None:
    """Send the standard `logging` module's records, warnings and uncaught exceptions to the JSON log."""
    handler = logging.StreamHandler()
    handler.setLevel(level.upper())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*_LEVEL_AND_TIME, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *_JSON],
        )
    )
    # Libraries are kept to warnings, because below that they log the frames and bodies that they carry.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, traceback: log.error("crashed", exc_info=error)
    threading.excepthook = lambda about: log.error("thread_crashed", exc_info=about.exc_value)
    sys.unraisablehook = lambda about: log.error("exception_ignored", exc_info=about.exc_value)
