"""The stored values that make up a run's transcript. `keys.py` says where each one is kept.

Field names, and the order of fields in an `array_like` struct, are the stored format.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from runwire_protocol.operations import AddPart
from runwire_protocol.state import Message, ToolSpec
from runwire_protocol.wire import decoder, pack
from runwire_protocol.worker_commands import Delta, Origin


class Prompt(Struct, frozen=True, omit_defaults=True):
    """What a turn is to answer: a message's id, who caused it, and which agent it is for, if only one."""

    message: str
    origin: Origin = Origin()
    to: str | None = None
    metadata: Any = None
    spawned_at: int = 0
    """For a child's report: the transcript's next ordinal when the child was spawned, or 0 if unknown."""
    for_parent: bool = False
    """For a child's report: whether this run spawned that child while on a task for its own parent.

    If so, this run's answer to the report is sent to its parent too.
    """
    trace: str = ""
    """The span of the send, regenerate or spawn that asks for the answer, if that was traced."""
    tools: tuple[ToolSpec, ...] = ()
    """The tools that came with the send."""

    def spawned_before(self, ordinal: int) -> bool:
        """Whether this is the report of a child that was spawned before the message at `ordinal` came."""
        return 0 < self.spawned_at <= ordinal


class PlacedMessage(Struct, frozen=True, array_like=True):
    """A message at its place in the transcript, as views get it: with large values shortened.

    What can change without the message's parts changing is stored beside it: see `state/details.py`.
    """

    message: Message
    has_whole: bool
    """Whether anything was shortened, so that a `WholeMessage` is stored too."""


class MessageIndex(Struct, frozen=True, array_like=True):
    """Where a message is in the transcript and, if it starts turns, the prompt to answer it again with."""

    ordinal: int
    prompt: Prompt | None


class WholeMessage(Struct, frozen=True, array_like=True):
    """A message with nothing shortened. The bytes of its files may be stored apart."""

    message: Message
    files: dict[int, str]
    """The SHA-256 of each file whose bytes are stored apart, by the position of its part."""


class Summary(Struct, frozen=True, array_like=True):
    """What an agent reads in place of its history through the message that has the ordinal `through`."""

    message: Message
    through: int
    uncovered: tuple[int, ...]
    """The ordinals, in order, of earlier messages that the agent still reads: see `workers/memory.py`."""


class StoredDelta(Struct, frozen=True, array_like=True, gc=False):
    """One addition to a streaming message, with the number of the worker's batch that brought it.

    A record holds several of these, each after its length in four bytes, so that more can be appended.
    """

    batch: int
    addition: Delta | AddPart

    def encode(self) -> bytes:
        data = pack(self)
        return len(data).to_bytes(4) + data


def deltas_in(record: bytes) -> Iterator[StoredDelta]:
    rest = memoryview(record)
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        yield decoder(StoredDelta).decode(rest[4:end])
        rest = rest[end:]
