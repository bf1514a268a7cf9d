"""What the adapters for frameworks share. A framework runs in the worker's process."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from runwire.adapters.fitting.refusals import RequestRefused, cause_of
from runwire.adapters.upstream import ServerFailures
from runwire.agents.turn import Turn
from runwire_protocol.errors import TurnFailed
from runwire_protocol.logs import log

PerTurn = Callable[[Turn], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]
"""A user's function, plain or async, that gives extra keyword arguments for a framework in each turn."""

MODEL_FAILURES = ServerFailures(
    "The model server",
    api_key_variable="the provider's key variable",
    not_found_advice="Check the model's name and URL.",
)

CHANGED = "The agent has changed since it asked for the approval, so the call was not run. Send again."


async def per_turn_arguments(turn: Turn, per_turn: PerTurn | None) -> dict[str, Any]:
    """Call the user's `per_turn` function, if there is one, and return a copy of the arguments it gives."""
    arguments = per_turn(turn) if per_turn else {}
    return dict(await arguments if inspect.isawaitable(arguments) else arguments)


def to_plain_json(value: Any) -> Any:
    """Convert any value to plain JSON: bytes become base64, NaN null, and an unknown object its text."""
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)


def call_cut_short() -> TurnFailed:
    """Make the error that ends a turn whose model was cut off in the middle of a tool call.

    The turn must end at once, or the framework would repair or default the arguments and run the call.
    """
    return TurnFailed("The model was cut off within a tool call, which was not run. Ask for less at once.")


def model_failed(turn: Turn, error: Exception, *, is_connection_error: bool, mid_answer: bool) -> TurnFailed:
    """Log an exception from a framework's model, and make the error that the user is shown for it.

    The exception's own text goes only to the log: it may hold an API key, and only the framework knows which.
    The error is a `RequestRefused` where less history might be answered.
    """
    status = getattr(error, "status_code", None)
    if status != 401:  # a 401 tends to quote part of the API key
        log.warning("model_failed", run=turn.run_id, agent=turn.agent, exc_info=error)
    if isinstance(status, int) and status >= 400:  # an error inside a stream has 200
        return MODEL_FAILURES.refused(status, to_plain_json(getattr(error, "body", None)) or str(error))
    if is_connection_error:
        return MODEL_FAILURES.cut_off() if mid_answer else MODEL_FAILURES.unreachable()
    failure = f"The model failed with {type(error).__name__}. Send again, or look at the worker's log."
    cause = cause_of(None, f"{type(error).__name__} {error}")
    return RequestRefused(failure, cause) if cause else TurnFailed(failure)
