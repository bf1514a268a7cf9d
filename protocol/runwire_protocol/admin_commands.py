"""The requests that span all spaces: reading the change log, and listing the spaces.

A *consumer* is a name with a stored cursor in each space. A *reader* is one process's use of that name. A
reader asks every node for changes, and holds a space from getting its entries until it has acknowledged them.
"""

from typing import Annotated

from msgspec import Meta

from runwire_protocol.changes import ChangeKind, LogEntry
from runwire_protocol.commands import Query, Request
from runwire_protocol.ids import Id, Space
from runwire_protocol.state import Usage, Value

CONSUMERS_SPACE = "runwire:consumers"
"""The space in which consumers' names are stored. `AddConsumer` and `ForgetConsumer` are sent in it."""


class AddConsumer(Request[str], frozen=True, tag="add_consumer"):
    """Store a consumer's name, unless it is stored. The reply is its id, which the other requests take."""

    name: Id


class ForgetConsumer(Request[bool], frozen=True, tag="forget_consumer"):
    """Remove a consumer's name and its cursors. The reply says whether there was such a consumer."""

    name: Id


class ChangeBatch(Value, frozen=True):
    """The reply to `ReadChanges`: some entries, in order within each space, and a new lease."""

    entries: tuple[LogEntry, ...]
    mark: str
    """What the reader's next request to this node gives as `after`."""
    continues: bool
    """False if `after` was not the last mark. The reader must then drop what it has not yet handed on.

    All that it has not acknowledged comes again.
    """
    lease_s: float


class ReadChanges(Request[ChangeBatch], frozen=True, tag="read_changes"):
    """Ask one node for the next entries of its spaces. If it has none, it waits a moment for some."""

    consumer: Id
    reader: Id
    after: str = ""
    kinds: tuple[ChangeKind, ...] | None = None
    """The only kinds that are wanted beside `gap`. The cursors pass over the others."""
    paced: bool = False
    """Whether to give only a few entries of a space, and no more of it until those are acknowledged."""
    only_renew: bool = False


class AckChanges(Request[None], frozen=True, tag="ack_changes"):
    """Move a consumer's cursor in this space past the entry at `position`. The reply waits for the commit.

    It does nothing while another reader holds the space.
    """

    consumer: Id
    reader: Id
    position: Annotated[int, Meta(ge=0)]


class StopReading(Request[None], frozen=True, tag="stop_reading"):
    """Tell one node that a reader has left, so that others get its spaces without waiting for its lease."""

    consumer: Id
    reader: Id


class ListSpaces(Request[tuple[str, ...]], Query, frozen=True, tag="list_spaces"):
    """Ask any node for the names after `cursor` of the spaces that have a run or a tab, in order."""

    cursor: Space | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class SpaceSummary(Value, frozen=True):
    """What a space holds: its `runs`, sub-agents too, their `bytes`, and the `usage` of those runs.

    `bytes` is what `max_space_bytes` counts. `cursor` is opaque: `spaces` takes it, and gives the next page.
    """

    name: str
    runs: int
    bytes: int
    usage: Usage
    cursor: str


class MeasureSpace(Request[SpaceSummary], Query, frozen=True, tag="measure_space"):
    """Ask what this space holds."""


AdminRequest = (
    AddConsumer | ForgetConsumer | ReadChanges | AckChanges | StopReading | ListSpaces | MeasureSpace
)
