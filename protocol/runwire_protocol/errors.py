"""runwire's exceptions and error codes, and the structs in which errors cross the wire."""

from typing import Literal

from msgspec import Struct

Code = Literal[
    "already_answered",
    "forbidden",
    "id_conflict",
    "internal",
    "invalid",
    "limit_reached",
    "moved",
    "not_found",
    "overloaded",
    "run_busy",
    "store_unavailable",
    "too_large",
    "turn_ended",
    "turn_failed",
    "unauthorized",
    "unreachable",
    "unsupported_version",
]
"""The codes of errors. They are stable, so programs may compare them."""

Reason = Literal[
    "agent_error",
    "agent_failed",
    "deleted",
    "held",
    "length",
    "no_slot",
    "no_worker",
    "parent_ended",
    "recalled",
    "restored",
    "silence",
    "stopped",
    "superseded",
    "too_large",
    "worker_lost",
]
"""The reasons for which a turn or a send can end without a whole answer."""


class RunwireError(Exception):
    """The base of every error of runwire. `code` is stable; `message` says what to do and may be reworded."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class TurnEnded(RunwireError):
    """Raised when a turn ended without an answer, or when this attempt at the turn may no longer write.

    `state` is how the turn ended and `reason` why. `error` is the message of the agent's `TurnFailed`.
    """

    def __init__(self, state: str, reason: str | None = None, error: str | None = None) -> None:
        why = f" ({reason})" if reason and reason != state else ""
        detail = f": {error}" if error else "."
        super().__init__("turn_ended", f"The turn ended as {state}{why}{detail}")
        self.args = (state, reason, error)
        self.state = state
        self.reason = reason
        self.error = error


class TurnFailed(RunwireError):
    """Raise this in an agent to fail its turn and show `message` to the user."""

    def __init__(self, message: str) -> None:
        super().__init__("turn_failed", str(message))
        self.args = (message,)


class Ending(Struct, frozen=True, omit_defaults=True):
    """How a turn, an exchange or a child ended, and why. `exception()` gives the `TurnEnded` for it."""

    state: str
    reason: str | None = None
    error: str | None = None

    def exception(self) -> TurnEnded:
        """The error that `result()` raises for this ending."""
        return TurnEnded(self.state, self.reason, self.error)


class Failure(Struct, frozen=True, omit_defaults=True):
    """A `RunwireError` as a struct, so that it can be sent in a reply or stored."""

    code: Code
    message: str
    ending: Ending | None = None

    @classmethod
    def of(cls, error: RunwireError) -> "Failure":
        ending = Ending(error.state, error.reason, error.error) if isinstance(error, TurnEnded) else None
        return cls(error.code, error.message, ending)

    def exception(self) -> RunwireError:
        """Make the exception that this failure stands for."""
        if self.ending:
            return self.ending.exception()
        return RunwireError(self.code, self.message)
