"""The entries of the change log, by which the rest of a product learns what has happened in runs."""

from typing import Literal

from runwire_protocol.state import TurnState, Usage, Value

ChangeKind = Literal[
    "run_created",
    "run_updated",
    "run_deleted",
    "message_added",
    "transcript_changed",
    "turn_ended",
    "usage_added",
    "question_opened",
    "question_closed",
    "gap",
]
"""What an entry can tell of. A `gap` stands for entries that expired before its consumer had read them."""


class LogEntry(Value, frozen=True):
    """One thing that happened. It has ids, names, states and counts but no text, and may outlive its run."""

    kind: ChangeKind
    at: float
    run_id: str | None = None
    author: str | None = None
    message_id: str | None = None
    role: str | None = None
    agent: str | None = None
    turn_id: str | None = None
    turn: TurnState | None = None
    written_chars: int | None = None
    usage: Usage | None = None
    model: str | None = None
    question_id: str | None = None
    call_id: str | None = None
    answered: bool | None = None
    space: str = ""
    id: str = ""
    position: int = 0
    """The entry's place in its space's log. Like `space` and `id`, it is filled in when the entry is read."""
