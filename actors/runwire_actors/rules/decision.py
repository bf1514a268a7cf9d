"""What goes into a decision besides the request, and what comes out of it."""

import hashlib
import math
from typing import Any

from msgspec import Struct, field, msgpack
from msgspec.structs import replace

from runwire_actors.records.notices import Notice
from runwire_actors.records.store import Change
from runwire_protocol.commands import EditPending, Regenerate, Request, SendMessage, UseTab
from runwire_protocol.events import AnyEvent, RunListed, RunUnlisted

_canonical = msgpack.Encoder(order="deterministic").encode


class Now(Struct, frozen=True, gc=False):
    wall: float
    """Unix seconds. It never repeats, so it also orders the list of runs."""
    up: float
    """Seconds that the broker has been running and not paused. Deadlines use this."""
    live_children: int = 0
    """How many sub-agents are working in the run's tree."""
    free_bytes: float = math.inf
    """How much more the store has room for."""
    restored: bool = False
    """Whether what is being decided was left over in a store that has been put back."""


class Decision(Struct):
    """What to store, and what to say once that is on disk."""

    events: list[AnyEvent] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notices: list[tuple[str, Notice]] = field(default_factory=list)
    """Each with the topic of the actor that it is for."""
    signals: list[Any] = field(default_factory=list)
    """For the dispatcher, or for clients that wait for a send's result."""
    row: RunListed | RunUnlisted | None = None
    """For the status feed."""
    erasing: bool | None = None
    """Whether the run has records left to erase, where that may have changed."""
    endings: tuple[str, ...] = ()
    """For the figures: the state of each turn that ended."""
    first_deltas: tuple[float, ...] = ()
    """For the figures: when each turn began that gave its first output."""


class Forward(Struct, frozen=True):
    """A reply that says: another actor answers this."""

    request: Request[Any]


def digest(request: Request[Any]) -> bytes:
    """Tells a repeat of a command from another command with the same id.

    Claims are left out, because a retry may come with a renewed token. The author is not.
    """
    return _hash(_without_claims(request))


def is_repeat(request: Request[Any], stored: bytes) -> bool:
    """Whether this is the command that has that digest. A send's is kept for good, and may cover claims."""
    return stored == digest(request) or stored == _hash(request)


def _without_claims(request: Any) -> Any:
    if isinstance(request, UseTab):
        return replace(request, message=_without_claims(request.message))
    return (
        replace(request, claims=None)
        if isinstance(request, SendMessage | Regenerate | EditPending)
        else request
    )


def _hash(request: Request[Any]) -> bytes:
    return hashlib.sha256(_canonical(request)).digest()[:16]
