"""The stored replies by which a repeated command is known. The order of their fields is the stored format."""

from msgspec import Raw, Struct

from runwire_protocol.commands import Accepted
from runwire_protocol.errors import Failure


class Receipt(Struct, frozen=True, array_like=True):
    """The stored reply to one command. It is kept for a day."""

    digest: bytes
    """A hash of the command. A migration empties it, and any command with the same id is then a repeat."""
    failure: Failure | None
    result: Raw


class SendReceipt(Struct, frozen=True, array_like=True):
    """The digest of a send and its first reply. It lasts as long as the run, so a repeat is always known."""

    digest: bytes
    reply: Accepted
