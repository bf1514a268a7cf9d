"""A chunk: as much of a run's long work as one step may do."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from runwire_actors.records.store import Change
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.limits import MIB

CHUNK_BYTES = 2 * MIB
CHUNK_RECORDS = 512
CHUNK_MESSAGES = 160


class Chunk(Struct, frozen=True):
    """Some changes to the store, which a reader has worked out, and how the run then notes its progress."""

    changes: Sequence[Change] = ()
    size_bytes: int = 0
    """About how much the changes write or erase."""
    advance: Callable[[LoadedRun], None] = lambda run: None
    erases: bool = False
    copies: bool = False
    is_of_delete: bool = False
    """Whether a person has deleted what it erases, so that no trace of that may stay in the store's files."""
    is_last: bool = False
    """For a run that does not exist: whether nothing of it is left after this chunk."""
