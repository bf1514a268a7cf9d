"""Receipts: how a command takes effect only once, however often its client sends it.

A client gives each command an id, and sends it again until it gets a reply. The actor stores the reply under
that id, in the same commit as the command's effects. A later copy gets the stored reply, and is not decided.
"""

from typing import Any

from msgspec import Raw

from runwire_actors.records import keys
from runwire_actors.records.receipts import Receipt
from runwire_actors.records.store import Put, Reads
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.digests import digest
from runwire_actors.rules.run.table import RUN_TABLE
from runwire_actors.services.envelope import Envelope
from runwire_protocol import wire
from runwire_protocol.errors import Failure

RECEIPT_S = 24 * 3600
"""How long a receipt is kept."""


async def find(store: Reads, space: str, topic: str, envelope: Envelope) -> Receipt | None:
    stored = await store.get(space, keys.RECEIPTS, keys.receipt(topic, envelope.id))
    return wire.decoder(Receipt).decode(stored) if stored else None


def reply_from(receipt: Receipt, envelope: Envelope) -> Any:
    """Give the stored reply to a repeat of the command, and `id_conflict` to another command with its id."""
    if receipt.digest and receipt.digest != digest(envelope.message):
        return Failure("id_conflict", f"The id {envelope.id!r} was used for another command. Use a new one.")
    return receipt.failure or receipt.result


def is_needed(command: Any, reply: Any) -> bool:
    """Whether a command that got this reply leaves a receipt.

    A refusal leaves none: it changed nothing, and time may cure it, so the same id may be tried again. The
    exception is a refused delete, because a late copy of it would delete a run that was made in the meantime.
    A command that is forwarded leaves its receipt with the actor that answers it.
    """
    if type(reply) is Failure:
        row = RUN_TABLE.get(type(command))
        return row is not None and row.deletes_run
    return type(reply) is not Forward


def put(topic: str, envelope: Envelope, reply: Any, now: float) -> Put:
    """The change that stores a command's receipt. `now` is in Unix seconds."""
    failure, result = (reply, None) if type(reply) is Failure else (None, reply)
    receipt = Receipt(digest(envelope.message), failure, Raw(wire.pack(result)))
    return Put(
        keys.RECEIPTS, keys.receipt(topic, envelope.id), wire.pack(receipt), expires_at=now + RECEIPT_S
    )
