"""Receipts: how a command takes effect only once, however often its client sends it.

A client gives each command an id, and sends it again until it gets a reply. The actor stores the reply under
that id, in the same commit as the command's effects. A later copy gets the stored reply, and is not decided.
"""

from typing import Any

from msgspec import Raw, Struct

from runwire_actors.records import keys
from runwire_actors.records.store import Put, Reads
from runwire_actors.rules.decision import Forward, digest
from runwire_actors.services.envelope import Envelope
from runwire_protocol import wire
from runwire_protocol.commands import DeleteRun
from runwire_protocol.errors import Failure

RECEIPT_S = 24 * 3600
"""How long a receipt is kept."""


class Receipt(Struct, frozen=True, array_like=True):
    """The stored reply to one command."""

    digest: bytes
    """A hash of the command. A migration empties it, and any command with the same id is then a repeat."""
    failure: Failure | None
    result: Raw

    def reply_to(self, envelope: Envelope) -> Any:
        """The stored reply for a repeat of the command, and `id_conflict` for another with its id."""
        if self.digest and self.digest != digest(envelope.message):
            message = f"The id {envelope.id!r} was used for another command. Use a new one."
            return Failure("id_conflict", message)
        return self.failure or self.result


async def find(store: Reads, space: str, topic: str, envelope: Envelope) -> Receipt | None:
    stored = await store.get(space, keys.RECEIPTS, keys.receipt(topic, envelope.id))
    return wire.decoder(Receipt).decode(stored) if stored else None


def is_needed(command: Any, reply: Any) -> bool:
    """Whether a command that got this reply leaves a receipt.

    A refusal leaves none: it changed nothing, and time may cure it, so the same id may be tried again. The
    exception is a refused delete, because a late copy of it would delete a run that was made in the meantime.
    A command that is forwarded leaves its receipt with the actor that answers it.
    """
    if type(reply) is Failure:
        return type(command) is DeleteRun
    return type(reply) is not Forward


def put(topic: str, envelope: Envelope, reply: Any, now: float) -> Put:
    """The change that stores a command's receipt. `now` is in Unix seconds."""
    failure, result = (reply, None) if type(reply) is Failure else (None, reply)
    receipt = Receipt(digest(envelope.message), failure, Raw(wire.pack(result)))
    return Put(
        keys.RECEIPTS, keys.receipt(topic, envelope.id), wire.pack(receipt), expires_at=now + RECEIPT_S
    )
