"""How a message gets to an actor, and how its reply gets back."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from runwire_protocol.callers import NOBODY, Caller
from runwire_protocol.errors import Failure

INTERNAL_FAILURE = Failure("internal", "The broker failed at this. Its log says why.")
"""The reply to a request whose handling raised an exception that no rule meant to raise."""


class Cascade:
    """A count of the notices that are on their way through a tree because of one cause, such as a stop.

    Each notice may cause further ones, which join the count. The `waiting` callbacks run when it reaches
    zero.
    """

    def __init__(self, *, restored: bool = False) -> None:
        self.restored = restored
        """Whether the cause is the recovery of a store that was restored from a backup."""
        self.outstanding = 0
        self.waiting: list[Callable[[], None]] = []


class Envelope(Struct):
    """What goes into an actor's inbox: a request, a notice or a signal, and what is needed to answer it."""

    message: Any
    reply: Callable[[Any], None] | None = None
    """The function to call with the result, or with a `Failure`."""
    id: str = ""
    """For a command: the id that its client gave it, under which its receipt is stored."""
    peer: bytes = b""
    """For a request: the connection that it came on."""
    caller: Caller = NOBODY
    outbox_key: str = ""
    """For a notice: the key of its record in the outbox, which the receiver erases."""
    cascade: Cascade | None = None
    """For a notice: the cascade that it is counted in."""
    retried: bool = False
    """For a notice: whether its receiver has already raised on it once."""


Deliver = Callable[[str, str, Envelope], None]
"""A function that puts an envelope into the inbox of the actor of a space and topic."""


async def ask(deliver: Deliver, space: str, topic: str, message: Any) -> Any:
    """Send an actor a message and wait for its reply. This is for background tasks: actors never wait."""
    reply = asyncio.get_running_loop().create_future()

    def on_reply(result: Any) -> None:
        if not reply.done():
            reply.set_result(result)

    deliver(space, topic, Envelope(message, on_reply))
    return await reply
