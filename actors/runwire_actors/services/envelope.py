"""What goes into an actor's inbox, and how its outputs leave the runtime."""

from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from runwire_protocol.worker_commands import Push


class Outlet(Protocol):
    def publish(self, prefix: bytes, seq: int, step: bytes) -> None: ...
    def push(self, peer: bytes, push: Push) -> None: ...


class Cascade:
    """Notices on their way through a tree, such as those of a stop, and what waits for the last of them."""

    def __init__(self, *, restored: bool = False) -> None:
        self.restored = restored
        """Whether it is all that comes of what a restored store had left over."""
        self.outstanding = 0
        self.waiting: list[Callable[[], None]] = []


class Envelope(Struct):
    message: Any
    reply: Callable[[Any], None] | None = None
    """Takes the result, or a `Failure`."""
    id: str = ""
    """A command's id, for its receipt."""
    peer: bytes = b""
    outbox_key: str = ""
    cascade: Cascade | None = None
    retried: bool = False
