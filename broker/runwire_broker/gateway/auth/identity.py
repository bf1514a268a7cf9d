"""Who a caller is, and what it asks to do. Tokens and the operator's hooks both speak in these terms."""

import hashlib
import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field
from msgspec.structs import force_setattr

from runwire import RunwireError
from runwire.arguments import as_id
from runwire_protocol import wire
from runwire_protocol.callers import Caller
from runwire_protocol.commands import MAX_TREES
from runwire_protocol.ids import AnyId, Id, Label, Space, parent_of, root_of
from runwire_protocol.wire import pack

ActionName = Literal["read", "create", "send", "answer", "stop", "annotate", "manage", "append", "delete"]
"""The kinds of action. Listing, searching, watching the status feed and changing tabs all count as `read`."""
RunRights = Annotated[Mapping[AnyId, Sequence[ActionName]], Meta(max_length=MAX_TREES)]

_RESERVED_SPACE = re.compile("default|runwire:.*")


class Identity(Struct, frozen=True, kw_only=True):
    """Who a caller is: what an `identify` hook returns, and what a token says.

    The caller sees only `space`, which by default is named by `subject`. `subject` is the `author` of all
    that it does, and agents get `claims` as `turn.claims`. `can` names the only actions that it may do. With
    `runs` it has only those runs and the runs below them, each with the actions that are listed for it.
    `agents` names the only agents that it may give work to. `expires_at` is in Unix seconds.
    """

    space: Space = UNSET  # type: ignore[assignment]
    subject: Label | None = None
    claims: Any = None
    can: Sequence[ActionName] | None = None
    runs: RunRights | None = None
    agents: Sequence[Id] | None = None
    expires_at: float = math.inf

    def __post_init__(self) -> None:
        force_setattr(self, "subject", as_id(self.subject))
        force_setattr(self, "space", as_id(self.space))
        # Users often choose their own subjects, which must not give them a reserved space.
        if _lacks_space(self) and not _RESERVED_SPACE.fullmatch(str(self.subject)):
            force_setattr(self, "space", self.subject)


def _lacks_space(identity: Identity) -> bool:
    return identity.space is UNSET  # type: ignore[comparison-overlap]


class Action(Struct, frozen=True):
    """What a caller asks to do, as an `authorize` hook gets it.

    `run_id` is None for a list, a search, the status feed and a workspace, and for a new run whose id the
    broker will choose. `fields` has the request's parameters, without message text and files.
    """

    name: ActionName
    run_id: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)

    @property
    def root_id(self) -> str | None:
        """The id of the conversation that the run is in: its own, unless it is a sub-agent's."""
        return self.run_id and root_of(self.run_id)


def checked_identity(identity: Identity) -> Identity:
    """Return a copy of an identity, or raise `invalid` if it is malformed."""
    if _lacks_space(identity):
        raise RunwireError(
            "invalid", f"The subject {identity.subject!r} gets no space of that name. Name a space."
        )
    copy = wire.checked(identity)
    # `checked` replaces lone surrogates, which would give several different names the same space.
    if isinstance(identity.space, str) and copy.space != identity.space:
        raise RunwireError("invalid", "The space is not valid Unicode.")
    return copy


def actions_on(run: str | None, runs: RunRights) -> set[ActionName] | None:
    """Return the actions that `runs` lists for a run or for any above it. None if it has none of those."""
    listed = []
    while run:
        if run in runs:
            listed.append(runs[run])
        run = parent_of(run)
    return set().union(*listed) if listed else None


def readable_trees(identity: Identity) -> tuple[str, ...] | None:
    """Return those of a caller's `runs` that it may read, or None if it has its whole space."""
    runs = identity.runs
    return None if runs is None else tuple(run for run, actions in runs.items() if "read" in actions)


def caller_of(identity: Identity) -> Caller:
    """Return what the broker is told about a caller, beside each of its requests."""
    return Caller(identity.subject, None if identity.agents is None else tuple(identity.agents))


def has_expired(identity: Identity) -> bool:
    return time.time() >= identity.expires_at


def expired_error() -> RunwireError:
    return RunwireError("unauthorized", "The token has expired. Get a new one.")


def claimant_of(identity: Identity, screen: str = "") -> str:
    """Return the broker's name for one of a caller's screens, which no other caller can have."""
    return hashlib.sha256(pack((identity.subject, screen))).hexdigest()
